//! A hook of one task, against `ansible-playbook` on the same playbook.

use std::process::Command;

use podusher_e2e::{ANSIBLE, Api, ControlPlane, NAMESPACE, repository, review, run};
use serde_json::json;

use crate::{median, milliseconds, report};

pub fn compare() {
    let (cluster, folder) = (ControlPlane::start(), repository("config/hooks-example/ansible"));
    let hooks = cluster.hooks(&folder.join("watches.yaml"), &["--workers=1"]);
    let direct = Api::at(
        &format!("https://127.0.0.1:{}", hooks.port),
        &cluster.secret(NAMESPACE, "podusher-hooks-webhook-cert", "ca.crt"),
    )
    .with_token_of("podusher-hooks", &cluster);
    let object = json!({"spec": {"size": 10}});
    let mut cold = Command::new(ANSIBLE.join("ansible-playbook"));
    cold.args([
        "validate.yml",
        "-e",
        &json!({"admission_object": object, "most": 9}).to_string(),
    ]);
    cold.current_dir(folder)
        .env("ANSIBLE_GATHERING", "explicit")
        .env("LC_ALL", "C.UTF-8");
    let round = |_| {
        let warm = milliseconds(|| assert!(direct.post("/validate", &review(&object)).text.contains("at most 9")));
        (
            warm,
            milliseconds(|| assert!(run(&mut cold, "").stdout.contains("at most 9"))),
        )
    };
    let (warm, cold): (Vec<_>, Vec<_>) = (0..21).map(round).unzip();
    let (warm, cold) = (median(warm), median(cold));
    println!(
        "hook: {warm:.0} ms; ansible-playbook: {cold:.0} ms, which is {:.1} times as long",
        cold / warm
    );
    println!(
        "MiB resident: the server {:.0}, its workers {:.0?}",
        hooks.memory("VmRSS"),
        hooks.memory_of_children("VmRSS")
    );
    report("a hook's time against ansible-playbook's", warm / cold, 0.2);
}
