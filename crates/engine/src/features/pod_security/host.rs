//! The checks that keep a Pod off the node's network, processes and kernel.

use super::check::{Breach, Check, Inspection, Reads};
use crate::{
    model::json::{items, text},
    subject::pod::Container,
};

pub(super) const NAMESPACES: Check = Check::baseline("hostNamespaces", Reads::Pod(namespaces));
pub(super) const PORTS: Check = Check::baseline("hostPorts", Reads::Container(ports));
pub(super) const PROBES: Check = Check::baseline("hostProbesAndHostLifecycle", Reads::Container(probes));
pub(super) const SYSCTLS: Check = Check::baseline("sysctls", Reads::Pod(sysctls));

/// Each affects only its own Pod.
const SAFE_SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];

fn namespaces(inspection: &mut Inspection<'_>) {
    for field in ["hostNetwork", "hostPID", "hostIPC"] {
        let value = &inspection.pod.spec()[field];
        if *value == true {
            inspection.report(Breach::sets(field, value, "remove it"));
        }
    }
}

fn ports(inspection: &mut Inspection<'_>, container: Container<'_>) {
    for port in container.items("ports") {
        if port["hostPort"].as_i64().is_some_and(|number| number != 0) {
            inspection.report(Breach::sets(
                "ports.hostPort",
                &port["hostPort"],
                "use a Service in its place",
            ));
        }
    }
}

/// With a host of its own, a probe has the kubelet call any address that the node can reach.
fn probes(inspection: &mut Inspection<'_>, container: Container<'_>) {
    let json = container.json;
    let handlers = [
        ("livenessProbe", &json["livenessProbe"]),
        ("readinessProbe", &json["readinessProbe"]),
        ("startupProbe", &json["startupProbe"]),
        ("lifecycle.postStart", &json["lifecycle"]["postStart"]),
        ("lifecycle.preStop", &json["lifecycle"]["preStop"]),
    ];
    for (field, handler) in handlers {
        for action in ["httpGet", "tcpSocket"] {
            let host = &handler[action]["host"];
            if !text(host).is_empty() {
                inspection.report(Breach::sets(&format!("{field}.{action}.host"), host, "remove it"));
            }
        }
    }
}

fn sysctls(inspection: &mut Inspection<'_>) {
    for sysctl in items(&inspection.context(None)["sysctls"]) {
        if !SAFE_SYSCTLS.contains(&text(&sysctl["name"])) {
            inspection.report(Breach::sets(
                "securityContext.sysctls.name",
                &sysctl["name"],
                "remove it",
            ));
        }
    }
}
