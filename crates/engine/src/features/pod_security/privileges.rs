//! The checks of what lifts a container's confinement as a whole.

use super::check::{Breach, Check, Inspection, Reads};
use crate::{
    model::json::items,
    subject::{edit::Edit, pod::Container},
};

pub(super) const PRIVILEGED: Check = Check::baseline("privileged", Reads::Container(privileged));
pub(super) const HOST_PROCESS: Check = Check::baseline("windowsHostProcess", Reads::Both(host_process));
pub(super) const PROC_MOUNT: Check = Check::baseline("procMount", Reads::Container(proc_mount));
pub(super) const ESCALATION: Check = Check::restricted("allowPrivilegeEscalation", Reads::Container(escalation));

fn privileged(inspection: &mut Inspection<'_>, container: Container<'_>) {
    let value = &container.json["securityContext"]["privileged"];
    if *value == true {
        inspection.report(Breach::sets("securityContext.privileged", value, "set it to false"));
    }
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

/// Only from v1.35 on do the standards let a Pod in a user namespace unmask it.
fn proc_mount(inspection: &mut Inspection<'_>, container: Container<'_>) {
    let value = &container.json["securityContext"]["procMount"];
    if !value.is_null() && *value != "Default" {
        inspection.report(Breach::sets("securityContext.procMount", value, "remove it"));
    }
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
