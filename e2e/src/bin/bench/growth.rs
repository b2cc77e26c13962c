//! How costs grow: each input at a usual size, and at ten times that.

use std::{io::Write, net::TcpStream, process::Command, time::Duration};

use podusher_e2e::{ControlPlane, MUTATING, NAMESPACE, Process, Replica, binary, flood, heavy, items, says, wait};
use serde_json::{Value, json};

use crate::{milliseconds, report, work};

/// Ten times the work, with room for noise.
const LINEAR: f64 = 12.0;

/// The seconds of a replica's CPU that `work` takes.
fn cpu_seconds(operator: &Replica, work: impl FnOnce()) -> f64 {
    let before = operator.cpu_microseconds();
    work();
    (operator.cpu_microseconds() - before) / 1e6
}

fn mutating_entries(cluster: &ControlPlane) -> Value {
    cluster.get(&format!("{MUTATING}/podusher")).json()["webhooks"].take()
}

fn of_team(team: usize, exemptions: usize) -> Value {
    let exemption = |number: usize| {
        let selector = json!({"matchLabels": {format!("allow{number}"): "true"}});
        json!({"name": format!("e{number}"), "from": ["*"], "groups": [format!("t{team}-{number}")], "namespaceSelector": selector})
    };
    json!({
        "match": {"namespaceSelector": {"matchLabels": {"team": format!("t{team}")}}},
        "features": {"securityContext": {}, "accelerators": {}, "podSecurity": {}},
        "exemptions": (0..exemptions).map(exemption).collect::<Value>(),
    })
}

/// The seconds that a replica's latest plan took, from its log.
fn latest_plan(operator: &Replica) -> f64 {
    let log = operator.log();
    let line = log.lines().rfind(|line| line.contains("the webhook entries")).unwrap();
    let seconds = line.split_whitespace().find_map(|word| word.strip_prefix("seconds="));
    seconds.unwrap().parse().unwrap()
}

pub fn planning() {
    for (count, exemptions, most_seconds) in [(2000, 0, 2.0), (235, 6, 1.0)] {
        let [small, large] = [count / 10, count].map(|count| {
            let cluster = ControlPlane::start();
            work::many(count, |team| cluster.store_policy(&format!("p{team}"), &of_team(team, exemptions)));
            let operator = cluster.operator(&["--audit-interval=0s", "--log-level=debug"]);
            wait("the first entry", || !items(&mutating_entries(&cluster)).is_empty());
            let start = operator.cpu_microseconds() / 1e6;

            cluster.store_policy("p0", &of_team(count, exemptions));
            wait("the edit", || mutating_entries(&cluster).to_string().contains(&format!("\"t{count}\"")));
            let edit = latest_plan(&operator);

            let pause = json!({"metadata": {"annotations": {"podusher.dev/paused": "true"}}});
            let stop = milliseconds(|| {
                cluster.store_policy("p0", &of_team(0, exemptions));
                cluster.patch(&format!("/api/v1/namespaces/{NAMESPACE}"), &pause).assert_ok();
                wait("the emergency stop", || mutating_entries(&cluster).is_null());
            });
            println!("{count} policies with {exemptions} exemptions: {start:.2} s of CPU to the first entry, {edit:.3} s to plan an edit, {stop:.0} ms to stop");
            (start, edit)
        });
        report("seconds of CPU to the first entry", large.0, most_seconds);
        report("that against a tenth of the policies", large.0 / small.0, LINEAR);
        report("seconds to plan an edit", large.1, 0.2);
    }

    for values in [25, 256] {
        let cluster = ControlPlane::start();
        let operator = cluster.operator(&[]);
        cluster.apply_policy("p", &heavy::policy_in_pieces(values).to_string());
        report(
            &format!("MiB for one policy with {values} values in each of 32 terms, and seven exemptions"),
            operator.memory("VmHWM"),
            64.0,
        );
    }
}

pub fn templates() {
    let cluster = ControlPlane::start();
    cluster.install_ray_crd();
    let operator = cluster.operator(&["--audit-interval=0s"]);
    cluster.apply_policy(
        "p",
        "{features: {securityContext: {}, accelerators: {}}, workloads: {action: Deny}}",
    );
    let checked_whole = |count| {
        let workload = heavy::ray_cluster(count, 40);
        let path = format!("{}?dryRun=All", heavy::RAY_CLUSTERS);
        let last = format!("workerGroupSpecs[{}]", count - 1);
        cpu_seconds(&operator, || {
            (0..10).for_each(|_| says(&cluster.post(&path, &workload).denial(), &[&last]))
        }) / 10.0
    };
    let [small, large] = [25, 250].map(checked_whole);
    println!("25 templates: {small:.3} s of CPU; 250: {large:.3} s");
    report("ten times the templates", large / small, LINEAR);

    for number in 0..5 {
        cluster.apply_policy(&format!("trial{number}"), &heavy::costly_trial().to_string());
    }
    println!(
        "250 templates beside five costly Audit policies, still checked whole: {:.3} s",
        checked_whole(250)
    );
}

pub fn metrics() {
    let cluster = ControlPlane::start();
    let exemption = |number: usize| json!({"name": format!("ticket-{number}"), "from": ["*"], "namespaces": ["a"], "expires": "2099-01-01T00:00:00Z"});
    work::many(400, |team| {
        let mut spec = of_team(team, 0);
        spec["exemptions"] = (0..64).map(exemption).collect();
        cluster.store_policy(&format!("p{team}"), &spec);
    });
    let operator = cluster.operator(&[]);
    wait("the audit", || {
        operator
            .probes
            .get("/metrics")
            .text
            .contains("podusher_audit_exempt_pods{")
    });
    let [few, many] = [6, 60].map(|count| {
        let mut readers = Vec::new();
        for _ in 0..count {
            let mut reader = TcpStream::connect(("127.0.0.1", operator.probes_port)).unwrap();
            reader.write_all(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
            reader.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
            reader.peek(&mut [0]).unwrap();
            readers.push(reader);
        }
        operator.memory("VmHWM")
    });
    println!("6 readers that stall: {few:.1} MiB; 60: {many:.1} MiB");
    report("ten times the readers", many / few, 1.25);
}

/// The seconds of CPU that one run of the plugin takes.
fn plugin_seconds(arguments: &[&str], kubeconfig: &std::path::Path) -> f64 {
    let mut command = Command::new("bash");
    command.args(["-c", r#"TIMEFORMAT='%U %S'; time "$@" >/dev/null"#, "bash"]);
    command
        .arg(binary("kubectl-podusher"))
        .args(arguments)
        .env("KUBECONFIG", kubeconfig);
    let output = podusher_e2e::run(&mut command, "");
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    let times = output.stderr.lines().last().unwrap().split(' ');
    times.map(|seconds| seconds.parse::<f64>().unwrap()).sum()
}

pub fn bystanders() {
    const PODS: usize = 10_000;
    let cluster = ControlPlane::start();
    flood::create(&cluster, PODS);
    cluster.store_policy("one", &json!({"features": {"securityContext": {}}}));
    let costs = [0, 200, 2000].map(|others| {
        work::many(others, |team| {
            cluster.store_policy(&format!("p{team}"), &of_team(team, 0))
        });
        let operator = cluster.operator(&["--log-level=debug"]);
        cluster.await_all_ready();
        let audits = || operator.log().matches("audited").count();
        wait("the first audit", || audits() > 0);
        cluster.await_all_ready();
        let known = audits();
        let audit = cpu_seconds(&operator, || {
            cluster.store_policy(
                "one",
                &json!({"priority": others + 1, "features": {"securityContext": {}}}),
            );
            wait("the next audit", || audits() > known);
        });
        let report = plugin_seconds(&["report"], &cluster.kubeconfig);
        println!(
            "{PODS} Pods beside {others} other policies: the audit takes {audit:.2} s of CPU, and report {report:.2} s"
        );
        (audit, report)
    });
    report(
        "the audit beside 2,000 other policies against none",
        costs[2].0 / costs[0].0,
        1.5,
    );
    report("report, likewise", costs[2].1 / costs[0].1, 1.5);
}

pub fn import() {
    let folder = tempfile::tempdir().unwrap();
    let [small, large] = [500, 5000].map(|count| {
        let mut objects = Vec::new();
        for number in 0..count {
            let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
            let name = format!("v{number}");
            for (kind, spec) in [
                ("ValidatingAdmissionPolicy", json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]})),
                ("ValidatingAdmissionPolicyBinding", json!({"policyName": name, "validationActions": ["Deny"]})),
            ] {
                objects.push(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}));
            }
        }
        let file = folder.path().join("policies.json");
        std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
        plugin_seconds(&["import", "-f", file.to_str().unwrap()], "/dev/null".as_ref())
    });
    println!("500 policies: {small:.2} s of CPU; 5,000: {large:.2} s");
    report("ten times the policies", large / small, LINEAR);
}

/// A real audit log, repeated with other Pods' names.
pub fn logs() {
    let mut cluster = ControlPlane::start();
    cluster.log_pods();
    let _operator = cluster.operator(&["--audit-interval=0s"]);
    cluster.apply_policy("one", &work::policy(&json!({})).to_string());
    let mut pod = work::pod(3);
    pod["metadata"]["name"] = "the-name".into();
    cluster.create_pod("default", &pod).assert_ok();
    let event = std::fs::read_to_string(cluster.file("audit.log")).unwrap();
    let event = event.lines().rfind(|line| line.contains("the-name")).unwrap();

    let log = cluster.file("large.log");
    let commands = [
        "preview -f config/samples/strict.yaml --audit-log",
        "history --from",
        "report --from",
    ];
    let [small, large] = [100, 1000].map(|megabytes| {
        let mut file = std::io::BufWriter::new(std::fs::File::create(&log).unwrap());
        for number in 0..megabytes * 1_000_000 / event.len() {
            let own = event
                .replace("the-name", &format!("pod{number}"))
                .replace(r#"uid\":\""#, &format!(r#"uid\":\"{number}"#));
            writeln!(file, "{own}").unwrap();
        }
        drop(file);
        commands.map(|words| {
            let mut command = cluster.plugin_command(&format!("{words} {}", log.display()));
            let mut plugin = Process::spawn(&mut command, cluster.file("plugin.log"));
            let mut peak = 0.0;
            let time = milliseconds(|| {
                while let Some(memory) = plugin.peak_memory_while_running() {
                    peak = memory;
                    std::thread::sleep(Duration::from_millis(10));
                }
            });
            assert_eq!(plugin.finish(), Some(0));
            println!("{words} {megabytes} MB: {:.1} s, {peak:.1} MiB", time / 1000.0);
            (time, peak)
        })
    });
    for ((words, small), large) in commands.iter().zip(small).zip(large) {
        report(&format!("{words}: ten times the log"), large.0 / small.0, LINEAR);
        report(&format!("{words}: MiB for 1 GB"), large.1, 64.0);
    }
}

/// Policies come and go, each with regular expressions of its own.
pub fn regexes() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&["--audit-interval=0s"]);
    cluster.apply_policy("one", &work::policy(&json!({})).to_string());
    let mut tried = 0;
    let [early, late] = [20, 200].map(|generations| {
        while tried < generations {
            tried += 1;
            let test = |number: usize| json!({"expression": format!("!object.metadata.name.matches('^(a{tried}|b{number})-[a-z]+$')")});
            let rule = |rule: usize| json!({"name": format!("r{rule}"), "validations": (rule * 16..rule * 16 + 16).map(test).collect::<Value>()});
            cluster.try_policy(&json!({"rules": (0..16).map(rule).collect::<Value>()})).assert_ok();
        }
        operator.memory("VmRSS")
    });
    println!("after 5,120 regular expressions: {early:.1} MiB; after 51,200: {late:.1} MiB");
    report("ten times the regular expressions", late / early, 1.1);
}
