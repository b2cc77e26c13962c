//! `demo` shows Podusher at work on a throwaway control plane. `demo up` leaves that running, and `demo down` stops it.

use std::{error::Error, fs, process::Command};

use podusher_e2e::{ControlPlane, deployment, playground, pod, repository, run, wait};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    match std::env::args().nth(1).as_deref() {
        None => demo(),
        Some("up") => up()?,
        Some("down") => down()?,
        Some(other) => return Err(format!("expected up, down or nothing, not {other:?}").into()),
    }
    Ok(())
}

fn show(cluster: &ControlPlane, words: &str) {
    println!("$ kubectl {words}\n{}", cluster.kubectl(words).assert_ok());
}

fn demo() {
    println!("Starting etcd, kube-apiserver and Podusher on loopback.\n");
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    cluster.namespace("team-a", &json!({"tenant": "true"}));
    show(&cluster, "apply -f config/samples/tenants.yaml");
    cluster.await_all_ready();
    show(&cluster, "get admissionpolicies");

    let mut notebook = pod("{name: notebook, image: pytorch/pytorch}");
    notebook["spec"]["automountServiceAccountToken"] = false.into();
    let outline = |pod: Value| {
        podusher_yaml::to_string(
            &json!({"annotations": pod["metadata"]["annotations"], "containers": pod["spec"]["containers"]}),
        )
    };
    let [before, after] = ["default", "team-a"]
        .map(|namespace| outline(cluster.try_pod(namespace, &notebook).assert_ok()).replace("annotations: null\n", ""));
    println!("# A Pod that asks for no GPU is fixed, so that it sees none:");
    println!(
        "{}",
        similar::TextDiff::from_lines(&before, &after)
            .unified_diff()
            .context_radius(1)
    );

    println!("# A Pod that helps itself to every GPU is refused:");
    let words = "-n team-a run train --image=pytorch/pytorch --env=NVIDIA_VISIBLE_DEVICES=all";
    print!("$ kubectl {words}\n{}", cluster.kubectl(words).assert_failed());

    println!("\n# Whoever applies a workload hears at once what will become of its Pods:");
    let greedy = pod("{name: train, image: pytorch/pytorch, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}");
    let words = "-n team-a apply -f -";
    let applied = cluster.kubectl_with(words, &deployment("train", &greedy).to_string());
    let warning = applied.stderr.clone();
    print!("$ kubectl {words} <train.yaml\n{warning}{}", applied.assert_ok());
}

fn up() -> Result<(), Box<dyn Error>> {
    down()?;
    let home = tempfile::Builder::new()
        .prefix(".playground")
        .rand_bytes(0)
        .tempdir_in(repository(""))?;
    let cluster = ControlPlane::start_in(home);
    let (operator, exports) = playground::furnish(&cluster);
    let ids: Vec<_> = cluster
        .process_ids()
        .chain([operator.id()])
        .map(|id| id.to_string())
        .collect();
    fs::write(cluster.file("pids"), ids.join(" "))?;
    println!(
        "The playground is up; `make playground-down` stops it. The policy tenants guards your namespace, team-a.\n"
    );
    print!("{exports}");
    std::mem::forget((operator, cluster));
    Ok(())
}

fn down() -> Result<(), Box<dyn Error>> {
    let Ok(home) = repository(".playground").canonicalize() else {
        return Ok(());
    };
    for id in fs::read_to_string(home.join("pids"))
        .unwrap_or_default()
        .split_whitespace()
    {
        // After a reboot the number may belong to another process.
        let is_ours = || fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|folder| folder == home);
        if is_ours() {
            run(Command::new("sh").args(["-c", "kill -s KILL $0", id]), "").assert_ok();
            wait("a process to end", || !is_ours());
        }
    }
    Ok(fs::remove_dir_all(home)?)
}
