//! The checks of Linux capabilities.

use super::check::{Breach, Check, Inspection, Reads};
use crate::{
    model::{
        json::{items, text},
        text::quoted,
    },
    subject::{edit::Edit, pod::Container},
};

pub(super) const BASELINE: Check = Check::baseline("capabilities_baseline", Reads::Container(baseline));
pub(super) const RESTRICTED: Check =
    Check::restricted("capabilities_restricted", Reads::Container(restricted)).replacing(&BASELINE);

/// What container runtimes give by default, less `NET_RAW`.
const USUAL: &[&str] = &[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

fn baseline(inspection: &mut Inspection<'_>, container: Container<'_>) {
    adds_only(USUAL, inspection, container);
}

fn restricted(inspection: &mut Inspection<'_>, container: Container<'_>) {
    if inspection.is_windows() {
        return;
    }
    adds_only(&["NET_BIND_SERVICE"], inspection, container);
    let dropped = items(&container.json["securityContext"]["capabilities"]["drop"]);
    if !dropped.iter().any(|name| name == "ALL") {
        let fix = Edit::Push(
            container.path(&["securityContext", "capabilities", "drop"]),
            "ALL".into(),
        );
        let breach = Breach::new("lacks ALL in securityContext.capabilities.drop", "add it");
        inspection.report(breach.fixed_by(Some(fix)));
    }
}

fn adds_only(permitted: &[&str], inspection: &mut Inspection<'_>, container: Container<'_>) {
    for name in items(&container.json["securityContext"]["capabilities"]["add"])
        .iter()
        .map(text)
    {
        if !permitted.contains(&name) && !inspection.allowed.has_capability(name) {
            let breach = Breach::new(
                format!("has {} in securityContext.capabilities.add", quoted(name)),
                "remove it",
            );
            inspection.report(breach.about(name).allowed_by("capabilities"));
        }
    }
}
