//! A real Prometheus, with our alerts and the dashboard's queries.

use std::{collections::BTreeSet, fs, process::Command};

use podusher_e2e::{Api, NAMESPACE, Process, items, repository, text, wait_for, yaml};
use serde_json::{Value, json};

use crate::cluster::{GUARDS, Node, shell};

/// The addresses that a `ServiceMonitor` selects. Debian's Prometheus is built without Kubernetes discovery.
fn targets(node: &Node, monitor: &Value) -> Vec<String> {
    let labels = monitor["selector"]["matchLabels"].as_object().unwrap();
    let selector = labels
        .iter()
        .map(|(key, value)| format!("{key}%3D{}", text(value)))
        .collect::<Vec<_>>()
        .join(",");
    let list = node
        .get(&format!(
            "/api/v1/namespaces/{NAMESPACE}/endpoints?labelSelector={selector}"
        ))
        .assert_ok();
    let mut targets = Vec::new();
    for subset in items(&list["items"])
        .iter()
        .flat_map(|endpoints| items(&endpoints["subsets"]))
    {
        for port in items(&subset["ports"])
            .iter()
            .filter(|port| port["name"] == monitor["endpoints"][0]["port"])
        {
            targets.extend(
                items(&subset["addresses"])
                    .iter()
                    .map(|at| format!("{}:{}", text(&at["ip"]), port["port"])),
            );
        }
    }
    targets
}

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn prometheus_scrapes_every_metric_that_alerts_and_dashboard_use() {
    let node = Node::deployed("");
    let exemption = "{name: e, from: ['*'], namespaces: [agents], expires: '2099-01-01T00:00:00Z'}";
    node.apply_policy("guards", &format!("{{exemptions: [{exemption}], {GUARDS}}}"));
    let read = |name: &str| fs::read_to_string(repository("config/monitoring").join(name)).unwrap();
    let write = |name: &str, text: String| fs::write(node.folder.join(name), text).unwrap();
    write("rules.yaml", yaml(&read("alerts.yaml"))["spec"].to_string());
    write("alerts-test.yaml", read("alerts-test.yaml"));
    shell(&format!(
        "promtool test rules {}/alerts-test.yaml",
        node.folder.display()
    ));
    shell("kubectl kustomize config/monitoring");

    let monitor = yaml(&read("service-monitor.yaml"))["spec"].take();
    wait_for("both targets", &2, || targets(&node, &monitor).len());
    let job = json!({"job_name": "podusher", "scrape_interval": "1s", "static_configs": [{"targets": targets(&node, &monitor)}]});
    write(
        "prometheus.yml",
        json!({"rule_files": ["rules.yaml"], "scrape_configs": [job]}).to_string(),
    );
    shell(&format!(
        "promtool check config {}/prometheus.yml",
        node.folder.display()
    ));
    let flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        "--web.listen-address=127.0.0.1:9090",
    ];
    let _prometheus = Process::spawn(
        Command::new("prometheus").args(flags).current_dir(&node.folder),
        node.folder.join("prometheus.log"),
    );
    let api = Api::at("http://127.0.0.1:9090", "");
    let query = |expression: &str| {
        let encoded = expression
            .bytes()
            .fold(String::new(), |text, byte| text + &format!("%{byte:02x}"));
        api.get(&format!("/api/v1/query?query={encoded}"))
    };

    let sources = read("alerts.yaml") + &read("dashboard.json");
    let used: BTreeSet<_> = sources
        .split(|c: char| c != '_' && !c.is_ascii_alphanumeric())
        .filter(|word| word.starts_with("podusher_"))
        .collect();
    assert!(used.len() > 5);
    wait_for("every metric", &[""; 0], || {
        used.iter()
            .copied()
            .filter(|name| items(&query(name).json()["data"]["result"]).is_empty())
            .collect::<Vec<_>>()
    });
    wait_for("both replicas", &"2", || {
        query("sum(podusher_ready)").json()["data"]["result"][0]["value"][1].clone()
    });
    for panel in items(&yaml(&read("dashboard.json"))["panels"]) {
        query(text(&panel["targets"][0]["expr"])).assert_ok();
    }
}
