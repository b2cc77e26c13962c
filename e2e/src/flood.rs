//! Many Pods that need only a fill, and after them a few that would be denied. A test and a benchmark share this.

use serde_json::{Value, json};

use crate::{ControlPlane, Replica, items, pod, policy, privileged_pod, text, wait_for, yaml};

pub const POLICY: &str = "{mode: Audit, features: {securityContext: {}}}";
/// Lists come in the order of namespaces.
const LAST_NAMESPACE: &str = "zz-last";
const DENIED: usize = 10;

/// Half of the Pods go before the privileged ones in their own namespace.
pub fn create(cluster: &ControlPlane, fills: usize) {
    cluster.install_kind("openreports.io", "v1alpha1", "Report");
    cluster.namespace(LAST_NAMESPACE, &Value::Null);
    let create = |namespace: &str, name: String, mut pod: Value| {
        pod["metadata"]["name"] = name.into();
        cluster.create_pod(namespace, &pod).assert_ok();
    };
    std::thread::scope(|scope| {
        for first in 0..8 {
            let namespace = ["default", LAST_NAMESPACE][first % 2];
            scope.spawn(move || {
                for number in (first..fills).step_by(8) {
                    create(namespace, format!("pod{number}"), pod("{}"));
                }
            });
        }
    });
    for number in 0..DENIED {
        create(LAST_NAMESPACE, format!("privileged{number}"), privileged_pod());
    }
}

/// Applies [`POLICY`], and waits for its audit.
pub fn audit(cluster: &ControlPlane, fills: usize) {
    cluster.store_policy("flood", &yaml(POLICY));
    wait_for("the audit", &json!([DENIED, fills]), || {
        let audit = cluster.status("flood")["audit"].clone();
        json!([audit["denied"], audit["changed"]])
    });
}

/// Asserts that every view of the audit has just the denied Pods.
pub fn assert_denials_are_listed(cluster: &ControlPlane, operator: &Replica) {
    let expected: Vec<_> = (0..DENIED).map(|number| format!("privileged{number}")).collect();
    let plugin = |words: &str| {
        let draft = policy("flood", &yaml(POLICY)).to_string();
        let output = cluster.plugin(&format!("--inspect={} -o json {words}", operator.inspection()), &draft);
        assert_eq!(output.stderr, "", "{words}");
        yaml(&output.assert_ok())
    };
    let names = |list: &Value, pointer: &str| -> Vec<String> {
        let names = items(list).iter().map(|item| text(item.pointer(pointer).unwrap()));
        names.map(str::to_owned).collect()
    };

    assert_eq!(names(&plugin("query /policy:flood/denied@all/pod/name"), ""), expected);
    assert_eq!(
        names(&plugin("preview -f - --only denied")["violations"], "/pod"),
        expected
    );
    assert_eq!(names(&plugin("report")["denials"], "/pod"), expected);

    let path = format!("/apis/openreports.io/v1alpha1/namespaces/{LAST_NAMESPACE}/reports/podusher");
    let report = cluster.get(&path).assert_ok();
    let failures = items(&report["results"])
        .iter()
        .filter(|result| result["result"] == "fail");
    assert_eq!(names(&failures.cloned().collect(), "/resources/0/name"), expected);

    let table = cluster.kubectl("get admissionpolicy flood").assert_ok();
    let columns = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let [header, row] = [0, 1].map(|number| columns(table.lines().nth(number).unwrap()));
    let position = header.iter().position(|name| name == "DENIED").unwrap();
    assert_eq!(row[position], DENIED.to_string());
}
