//! The checks of what lifts a container's confinement as a whole.

use super::{
    check::{Breach, Check, Inspection, Reads, of_each_context},
    settings::Allowed,
};
use crate::{
    model::json::items,
    review::{
        fill::Fill,
        settled::{Clause, IS_NOT_WINDOWS, List},
    },
    subject::{edit::Edit, pod::Container},
};

pub(super) const PRIVILEGED: Check = Check::baseline("privileged", Reads::Container(privileged), plainly_unprivileged);
pub(super) const HOST_PROCESS: Check =
    Check::baseline("windowsHostProcess", Reads::Both(host_process), plainly_no_host_process);
pub(super) const PROC_MOUNT: Check = Check::baseline("procMount", Reads::Container(proc_mount), plainly_masked);
pub(super) const ESCALATION: Check = Check::restricted(
    "allowPrivilegeEscalation",
    Reads::Container(escalation),
    plainly_cannot_escalate,
)
.filled_by(&[forbid_escalation]);

const IS_UNPRIVILEGED: &str = "!c.?securityContext.?privileged.orValue(false)";

fn privileged(inspection: &mut Inspection<'_>, container: Container<'_>) {
    let value = &container.json["securityContext"]["privileged"];
    if *value == true {
        inspection.report(Breach::sets("securityContext.privileged", value, "set it to false"));
    }
}

fn plainly_unprivileged(_: &Allowed) -> Vec<Clause> {
    vec![Clause::each_container(IS_UNPRIVILEGED)]
}

fn host_process(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    let value = &inspection.context(container)["windowsOptions"]["hostProcess"];
    if *value == true {
        inspection.report(Breach::sets(
            "securityContext.windowsOptions.hostProcess",
            value,
            "remove it",
        ));
    }
}

fn plainly_no_host_process(_: &Allowed) -> Vec<Clause> {
    of_each_context(|context| format!("!{context}.?windowsOptions.?hostProcess.orValue(false)"))
}

/// Only from v1.35 on do the standards let a Pod in a user namespace unmask it.
fn proc_mount(inspection: &mut Inspection<'_>, container: Container<'_>) {
    let value = &container.json["securityContext"]["procMount"];
    if !value.is_null() && *value != "Default" {
        inspection.report(Breach::sets("securityContext.procMount", value, "remove it"));
    }
}

fn plainly_masked(_: &Allowed) -> Vec<Clause> {
    vec![Clause::each_container(
        r#"c.?securityContext.?procMount.orValue("Default") == "Default""#,
    )]
}

fn escalation(inspection: &mut Inspection<'_>, container: Container<'_>) {
    let context = &container.json["securityContext"];
    let value = &context["allowPrivilegeEscalation"];
    if inspection.is_windows() || *value == false {
        return;
    }
    if !value.is_null() {
        return inspection.report(Breach::sets(
            "securityContext.allowPrivilegeEscalation",
            value,
            "set it to false",
        ));
    }
    // The API server refuses `false` beside either of these.
    let needs_it = context["privileged"] == true
        || items(&context["capabilities"]["add"])
            .iter()
            .any(|name| name == "CAP_SYS_ADMIN");
    let fix = Edit::Set(
        container.path(&["securityContext", "allowPrivilegeEscalation"]),
        false.into(),
    );
    let breach = Breach::new(
        "leaves securityContext.allowPrivilegeEscalation unset",
        "set it to false",
    );
    inspection.report(breach.fixed_by((!needs_it).then_some(fix)));
}

fn plainly_cannot_escalate(_: &Allowed) -> Vec<Clause> {
    vec![Clause::each_container(
        "!c.?securityContext.?allowPrivilegeEscalation.orValue(true)",
    )]
}

fn forbid_escalation() -> Fill {
    let tests = [
        "!c.?securityContext.?allowPrivilegeEscalation.hasValue()",
        IS_UNPRIVILEGED,
        &format!(r#"!("CAP_SYS_ADMIN" in {})"#, List::AddedCapabilities.cel()),
        IS_NOT_WINDOWS,
    ];
    Fill::set(
        &["securityContext", "allowPrivilegeEscalation"],
        &false.into(),
        tests.join(" && "),
    )
}
