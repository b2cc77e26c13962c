//! A real Prometheus, with our alerts and the dashboard's queries.

use std::{collections::BTreeSet, fs, process::Command};

use podusher_e2e::{Api, NAMESPACE, Process, items, repository, text, wait_for, yaml};
use serde_json::json;

use crate::cluster::{GUARDS, Node, shell};

#[test]
#[ignore = "needs the one-node cluster: make e2e"]
fn prometheus_scrapes_every_metric_that_alerts_and_dashboard_use() {
    let node = Node::deployed("");
    node.apply_policy("guards", GUARDS);
    let read = |name: &str| fs::read_to_string(repository("config/monitoring").join(name)).unwrap();
    let write = |name: &str, text: String| fs::write(node.folder.join(name), text).unwrap();
    write("rules.yaml", yaml(&read("alerts.yaml"))["spec"].to_string());
    write("alerts-test.yaml", read("alerts-test.yaml"));
    shell(&format!("promtool test rules {}/alerts-test.yaml", node.folder.display()));
    shell("kubectl kustomize config/monitoring");

    // What the Prometheus Operator makes of the ServiceMonitor.
    let monitor = yaml(&read("service-monitor.yaml"))["spec"].take();
    let labels = monitor["selector"]["matchLabels"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| format!("{key}={}", text(value)));
    let discovery = json!({
        "role": "endpoints", "kubeconfig_file": node.kubeconfig, "namespaces": {"names": [NAMESPACE]},
        "selectors": [{"role": "endpoints", "label": labels.collect::<Vec<_>>().join(",")}],
    });
    let keep = json!({"action": "keep", "source_labels": ["__meta_kubernetes_endpoint_port_name"], "regex": monitor["endpoints"][0]["port"]});
    let job = json!({"job_name": "podusher", "scrape_interval": "1s", "kubernetes_sd_configs": [discovery], "relabel_configs": [keep]});
    write("prometheus.yml", json!({"rule_files": ["rules.yaml"], "scrape_configs": [job]}).to_string());
    let flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", "--web.listen-address=127.0.0.1:9090"];
    let _prometheus = Process::spawn(
        Command::new("prometheus").args(flags).current_dir(&node.folder),
        node.folder.join("prometheus.log"),
    );
    let api = Api::at("http://127.0.0.1:9090", "");
    let query = |expression: &str| {
        let encoded = expression.bytes().fold(String::new(), |text, byte| text + &format!("%{byte:02x}"));
        api.get(&format!("/api/v1/query?query={encoded}"))
    };

    let sources = read("alerts.yaml") + &read("dashboard.json");
    let used: BTreeSet<_> = sources
        .split(|c: char| c != '_' && !c.is_ascii_alphanumeric())
        .filter(|word| word.starts_with("podusher_"))
        .collect();
    assert!(used.len() > 5);
    wait_for("every metric", &[""; 0], || {
        used.iter().copied().filter(|name| items(&query(name).json()["data"]["result"]).is_empty()).collect::<Vec<_>>()
    });
    wait_for("both replicas", &"2", || query("sum(podusher_ready)").json()["data"]["result"][0]["value"][1].clone());
    for panel in items(&yaml(&read("dashboard.json"))["panels"]) {
        query(text(&panel["targets"][0]["expr"])).ok();
    }
}
