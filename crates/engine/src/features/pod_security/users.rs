//! The checks that keep a container from running as root.
//!
//! Only from v1.35 on do the standards spare a Pod in a user namespace.

use super::{
    check::{Breach, Check, Inspection, Reads, of_each_context},
    settings::Allowed,
};
use crate::{
    review::{fill::Fill, settled::Clause},
    subject::{edit::Edit, pod::Container},
};

pub(super) const NON_ROOT: Check =
    Check::restricted("runAsNonRoot", Reads::Both(non_root), plainly_non_root).filled_by(&[forbid_root]);
pub(super) const USER: Check = Check::restricted("runAsUser", Reads::Both(user), plainly_other_user);

const SETS_NON_ROOT: &str =
    "(c.?securityContext.?runAsNonRoot.hasValue() || object.spec.?securityContext.?runAsNonRoot.hasValue())";

fn non_root(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    let (own, of_pod) = (inspection.context(container), inspection.context(None));
    if own["runAsNonRoot"] == false {
        return inspection.report(Breach::sets(
            "securityContext.runAsNonRoot",
            &own["runAsNonRoot"],
            "set it to true",
        ));
    }
    let Some(container) = container else { return };
    if !own["runAsNonRoot"].is_null() || !of_pod["runAsNonRoot"].is_null() {
        return;
    }
    // The kubelet would never start it.
    let is_root = own["runAsUser"].as_i64().or(of_pod["runAsUser"].as_i64()) == Some(0);
    let fix = Edit::Set(container.path(&["securityContext", "runAsNonRoot"]), true.into());
    let breach = Breach::new("leaves securityContext.runAsNonRoot unset", "set it to true");
    inspection.report(breach.fixed_by((!is_root).then_some(fix)));
}

fn plainly_non_root(_: &Allowed) -> Vec<Clause> {
    let mut clauses = of_each_context(|context| format!("{context}.?runAsNonRoot.orValue(true)"));
    clauses.push(Clause::each_container(SETS_NON_ROOT));
    clauses
}

fn forbid_root() -> Fill {
    let user = "c.?securityContext.?runAsUser.or(object.spec.?securityContext.?runAsUser)";
    let when = format!("!{SETS_NON_ROOT} && {user}.orValue(1) != 0");
    Fill::set(&["securityContext", "runAsNonRoot"], &true.into(), when)
}

fn user(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    let value = &inspection.context(container)["runAsUser"];
    if *value == 0 {
        inspection.report(Breach::sets("securityContext.runAsUser", value, "run as another user"));
    }
}

fn plainly_other_user(_: &Allowed) -> Vec<Clause> {
    of_each_context(|context| format!("{context}.?runAsUser.orValue(1) != 0"))
}
