//! The checks of Linux capabilities.

use serde_json::json;

use super::{
    check::{Breach, Check, Inspection, Reads},
    settings::Allowed,
};
use crate::{
    model::{
        json::{items, text},
        text::quoted,
    },
    review::{
        fill::Fill,
        settled::{Clause, IS_NOT_WINDOWS, List},
    },
    subject::{edit::Edit, pod::Container},
};

pub(super) const BASELINE: Check =
    Check::baseline("capabilities_baseline", Reads::Container(baseline), plainly_baseline);
pub(super) const RESTRICTED: Check = Check::restricted(
    "capabilities_restricted",
    Reads::Container(restricted),
    plainly_restricted,
)
.replacing(&BASELINE)
.filled_by(&[drop_all]);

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
const LEAST: &[&str] = &["NET_BIND_SERVICE"];

fn baseline(inspection: &mut Inspection<'_>, container: Container<'_>) {
    adds_only(USUAL, inspection, container);
}

fn plainly_baseline(allowed: &Allowed) -> Vec<Clause> {
    vec![plainly_adds_only(USUAL, allowed)]
}

fn restricted(inspection: &mut Inspection<'_>, container: Container<'_>) {
    if inspection.is_windows() {
        return;
    }
    adds_only(LEAST, inspection, container);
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

fn plainly_restricted(allowed: &Allowed) -> Vec<Clause> {
    let drops_all = Clause::each_container(drops_all()).with_loop(List::DroppedCapabilities, 1);
    vec![plainly_adds_only(LEAST, allowed), drops_all]
}

fn drop_all() -> Fill {
    let when = format!("!({}) && {IS_NOT_WINDOWS}", drops_all());
    Fill::push(&["securityContext", "capabilities", "drop"], &"ALL".into(), when)
}

fn drops_all() -> String {
    format!(r#""ALL" in {}"#, List::DroppedCapabilities.cel())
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

fn plainly_adds_only(permitted: &[&str], allowed: &Allowed) -> Clause {
    let mut names = permitted.to_vec();
    names.extend(allowed.capabilities.iter().map(String::as_str));
    Clause::each_item(List::AddedCapabilities, &format!("x in {}", json!(names)))
}
