//! `securityContext`: keeps containers from running privileged or gaining privileges.

use podusher_api::Action;

use super::Feature;
use crate::{
    Policy,
    edit::Edit,
    pod::{self, Container},
    review::{Issue, Report, Review, strictest},
};

pub(super) const FEATURE: Feature =
    Feature::new_guard("securityContext", |settings| settings.security_context.is_some(), apply);

/// The API server refuses this spelling beside escalation false, and accepts `SYS_ADMIN`.
const SYS_ADMIN: &str = "CAP_SYS_ADMIN";

fn apply(review: Review<'_>, report: &mut Report) {
    for container in review.containers() {
        let settings = review.for_container(container, |settings| settings.security_context.as_ref());
        let Some(privileged) = strictest(&settings, |setting| setting.privileged) else {
            continue;
        };
        let Some(escalation) = strictest(&settings, |setting| setting.allow_privilege_escalation) else {
            continue;
        };

        let host_process = [container.json, review.spec()]
            .iter()
            .find_map(|owner| owner["securityContext"]["windowsOptions"]["hostProcess"].as_bool());
        if host_process == Some(true) && privileged.1 != Action::Ignore {
            let problem = "sets windowsOptions.hostProcess=true, which is privileged";
            report.deny(
                privileged.0,
                Issue::new(container, problem, "run it as an ordinary container"),
            );
        }
        // The API server refuses both fields on Windows.
        if review.spec()["os"]["name"] == "windows" {
            continue;
        }
        let is_privileged = container.json["securityContext"]["privileged"] == true;
        if is_privileged {
            guard_privilege(container, privileged, report);
        }
        // A container that stays privileged escalates by definition, and the API server refuses the pair.
        if privileged.1 != Action::Ignore || !(is_privileged || host_process == Some(true)) {
            guard_escalation(container, escalation, report);
        }
    }
}

fn guard_privilege(container: Container<'_>, (policy, action): (&Policy, Action), report: &mut Report) {
    let issue = |remedy| Issue::new(container, "sets securityContext.privileged=true", remedy);
    let mounts = pod::items(&container.json["volumeMounts"]);
    match (
        action,
        mounts.iter().any(|mount| mount["mountPropagation"] == "Bidirectional"),
    ) {
        (Action::Ignore, _) => {}
        (_, true) => report.deny(
            policy,
            issue("set it to false, and drop the Bidirectional mount that needs it"),
        ),
        (Action::Deny, false) => report.deny(policy, issue("set it to false")),
        (Action::Mutate, false) => report.overrule(policy, issue("set it to false"), turn_off(container, "privileged")),
    }
}

fn guard_escalation(container: Container<'_>, (policy, action): (&Policy, Action), report: &mut Report) {
    const FIELD: &str = "allowPrivilegeEscalation";
    let context = &container.json["securityContext"];
    let added = pod::items(&context["capabilities"]["add"]).iter().enumerate();
    let sys_admin: Vec<_> = added
        .filter(|(_, name)| *name == SYS_ADMIN)
        .map(|(index, _)| index)
        .collect();
    let capability = || {
        Issue::new(
            container,
            "adds the capability CAP_SYS_ADMIN, which needs escalation",
            "remove it",
        )
    };
    match (sys_admin.is_empty(), action) {
        (true, _) | (_, Action::Ignore) => {}
        (false, Action::Deny) => report.deny(policy, capability()),
        (false, Action::Mutate) => {
            let list = container.path(&["securityContext", "capabilities", "add"]);
            report.overrule(policy, capability(), Edit::Drop(list, sys_admin));
        }
    }

    let allowed = || {
        Issue::new(
            container,
            "sets securityContext.allowPrivilegeEscalation=true",
            "set it to false",
        )
    };
    let unset = || Issue::new(container, "leaves allowPrivilegeEscalation unset", "set it to false");
    match (context[FIELD].as_bool(), action) {
        (Some(false), _) | (_, Action::Ignore) => {}
        (Some(true), Action::Deny) => report.deny(policy, allowed()),
        (Some(true), Action::Mutate) => report.overrule(policy, allowed(), turn_off(container, FIELD)),
        (None, Action::Deny | Action::Mutate) => report.fill(policy, unset(), turn_off(container, FIELD)),
    }
}

fn turn_off(container: Container<'_>, field: &str) -> Edit {
    Edit::Set(container.path(&["securityContext", field]), false.into())
}
