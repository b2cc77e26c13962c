//! The cluster in which the manual's examples run.

use std::path::PathBuf;

use serde_json::json;

use crate::{ControlPlane, Replica, binary, tool};

const NAMESPACE: &str = "team-a";

/// Starts Podusher with the policy `tenants`. Returns it, and the lines that a shell needs.
pub fn furnish(cluster: &ControlPlane) -> (Replica, String) {
    cluster.install_multus_crd();
    cluster.install_kind("openreports.io", "v1alpha1", "Report");
    cluster.namespace(NAMESPACE, &json!({"tenant": "true"}));
    let operator = cluster.operator(&[]);
    cluster.kubectl("apply -f config/samples/tenants.yaml").assert_ok();
    cluster.await_all_ready();

    let kubeconfig = cluster.file("playground.kubeconfig");
    let view = cluster.kubectl("config view --flatten --minify -o json").assert_ok();
    let mut config = crate::yaml(&view);
    config["contexts"][0]["context"]["namespace"] = NAMESPACE.into();
    std::fs::write(&kubeconfig, podusher_yaml::to_string(&config)).unwrap();

    let folder_of = |program: PathBuf| program.parent().unwrap().display().to_string();
    let path = [
        folder_of(tool("kubectl")),
        folder_of(binary("podusher")),
        "$PATH".into(),
    ];
    let variables = [
        ("KUBECONFIG", kubeconfig.display().to_string()),
        ("PATH", path.join(":")),
        ("KUBECTL_PODUSHER_INSPECT", operator.inspection()),
    ];
    let exports = variables.map(|(name, value)| format!("export {name}=\"{value}\"\n"));
    (operator, exports.concat())
}
