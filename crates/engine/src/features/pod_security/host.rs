//! The checks that keep a Pod off the node's network, processes and kernel.

use serde_json::json;

use super::{
    check::{Breach, Check, Inspection, Reads},
    settings::Allowed,
};
use crate::{
    model::json::{items, text},
    review::settled::{Clause, List},
    subject::pod::Container,
};

pub(super) const NAMESPACES: Check = Check::baseline("hostNamespaces", Reads::Pod(namespaces), plainly_own_namespaces);
pub(super) const PORTS: Check = Check::baseline("hostPorts", Reads::Container(ports), plainly_no_ports);
pub(super) const PROBES: Check =
    Check::baseline("hostProbesAndHostLifecycle", Reads::Container(probes), plainly_no_hosts);
pub(super) const SYSCTLS: Check = Check::baseline("sysctls", Reads::Pod(sysctls), plainly_safe_sysctls);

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

const HOST_NAMESPACES: [&str; 3] = ["hostNetwork", "hostPID", "hostIPC"];
const HANDLERS: [&str; 5] = [
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "lifecycle.postStart",
    "lifecycle.preStop",
];
const ACTIONS_WITH_HOST: [&str; 2] = ["httpGet", "tcpSocket"];

fn namespaces(inspection: &mut Inspection<'_>) {
    for field in HOST_NAMESPACES {
        let value = &inspection.pod.spec()[field];
        if *value == true {
            inspection.report(Breach::sets(field, value, "remove it"));
        }
    }
}

fn plainly_own_namespaces(_: &Allowed) -> Vec<Clause> {
    let is_unset = |field| Clause::pod(format!("!object.spec.?{field}.orValue(false)"));
    HOST_NAMESPACES.map(is_unset).into()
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

fn plainly_no_ports(_: &Allowed) -> Vec<Clause> {
    vec![Clause::each_item(List::Ports, "x.?hostPort.orValue(0) == 0")]
}

/// With a host of its own, a probe has the kubelet call any address that the node can reach.
fn probes(inspection: &mut Inspection<'_>, container: Container<'_>) {
    for field in HANDLERS {
        let handler = field.split('.').fold(container.json, |owner, field| &owner[field]);
        for action in ACTIONS_WITH_HOST {
            let host = &handler[action]["host"];
            if !text(host).is_empty() {
                inspection.report(Breach::sets(&format!("{field}.{action}.host"), host, "remove it"));
            }
        }
    }
}

fn plainly_no_hosts(_: &Allowed) -> Vec<Clause> {
    let mut clauses = Vec::new();
    for field in HANDLERS {
        let handler = format!("c.?{}", field.replace('.', ".?"));
        for action in ACTIONS_WITH_HOST {
            clauses.push(Clause::each_container(format!("!{handler}.?{action}.?host.hasValue()")));
        }
    }
    clauses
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

fn plainly_safe_sysctls(_: &Allowed) -> Vec<Clause> {
    let (sysctls, most) = ("object.spec.?securityContext.?sysctls.orValue([])", SAFE_SYSCTLS.len());
    let safe = json!(SAFE_SYSCTLS);
    vec![Clause::pod(format!(
        "size({sysctls}) <= {most} && {sysctls}.all(x, x.name in {safe})"
    ))]
}
