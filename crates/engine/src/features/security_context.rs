//! `securityContext`: keeps containers from running privileged or gaining privileges.

use podusher_api::{self as api, Action};
use serde_json::Value;

use super::feature::{Feature, Stage};
use crate::{
    model::{json::positions, problem::Problems},
    review::{
        fill::Fill,
        needs::Needs,
        report::{Issue, Report},
        scope::{Scope, Setting, strictest},
        settled::{Clause, IS_NOT_WINDOWS, List, Settled},
    },
    subject::{
        edit::Edit,
        pod::{Container, PodView},
    },
};

const ESCALATION: &str = "allowPrivilegeEscalation";
/// The API server refuses this spelling beside escalation false, and accepts `SYS_ADMIN`.
const SYS_ADMIN: &str = "CAP_SYS_ADMIN";
/// In the API server's CEL, of the container `c`.
const IS_PRIVILEGED: &str = "c.?securityContext.?privileged.orValue(false)";

#[derive(Debug)]
pub(super) struct SecurityContext {
    privileged: Action,
    escalation: Action,
}

impl Feature for SecurityContext {
    const NAME: &'static str = "securityContext";
    const STAGE: Stage = Stage::Guard;

    type Spec = api::SecurityContext;

    fn compile(spec: Self::Spec, _: &mut Problems) -> Option<Self> {
        spec.enabled.then_some(Self {
            privileged: spec.privileged,
            escalation: spec.allow_privilege_escalation,
        })
    }

    fn needs(&self) -> Needs {
        Needs::guard()
    }

    fn settled(&self) -> Option<Settled> {
        let mut settled = Settled::default();
        if self.privileged != Action::Ignore {
            settled.require(Clause::pod(is_no_host_process("object.spec")));
            settled.require(Clause::each_container(is_no_host_process("c")));
        }
        // No valid container is privileged, or adds CAP_SYS_ADMIN, beside this.
        let cannot_escalate = format!("!c.?securityContext.?{ESCALATION}.orValue(true)");
        let test = match (self.privileged, self.escalation) {
            (Action::Ignore, Action::Ignore) => return Some(settled),
            (Action::Ignore, _) => format!("{cannot_escalate} || {IS_PRIVILEGED}"),
            (_, Action::Ignore) => format!("!{IS_PRIVILEGED}"),
            _ => cannot_escalate,
        };
        settled.require(Clause::each_container(test));
        Some(settled)
    }

    fn fills(&self) -> Option<Vec<Fill>> {
        if self.escalation == Action::Ignore {
            return Some(Vec::new());
        }
        let tests = [
            format!("!c.?securityContext.?{ESCALATION}.hasValue() && !{IS_PRIVILEGED}"),
            format!(r#"!("{SYS_ADMIN}" in {})"#, List::AddedCapabilities.cel()),
            is_no_host_process("c"),
            is_no_host_process("object.spec"),
            IS_NOT_WINDOWS.to_owned(),
        ];
        let field = &["securityContext", ESCALATION];
        Some(vec![Fill::set(field, &false.into(), tests.join(" && "))])
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let spec = scope.attributes.trusted(pod).spec();
        for container in scope.containers(pod) {
            guard(container, spec, &scope.for_container(container), report);
        }
    }
}

fn guard(container: Container<'_>, spec: &Value, settings: &[Setting<'_, SecurityContext>], report: &mut Report) {
    let Some(on_privilege) = strictest(settings, |setting| setting.privileged) else {
        return;
    };
    let Some(on_escalation) = strictest(settings, |setting| setting.escalation) else {
        return;
    };
    let ignores_privilege = on_privilege.privileged == Action::Ignore;

    let is_host_process = host_process(container.json).or(host_process(spec)) == Some(true);
    if is_host_process && !ignores_privilege {
        let issue = Issue::in_container(
            "host process",
            container,
            "sets windowsOptions.hostProcess=true, which is privileged",
        );
        report.deny(on_privilege, issue.remedy("run it as an ordinary container"));
    }
    // The API server refuses both of the other fields on Windows.
    if spec["os"]["name"] == "windows" {
        return;
    }
    let is_privileged = container.json["securityContext"]["privileged"] == true;
    if is_privileged {
        guard_privilege(container, on_privilege, report);
    }
    // A container that stays privileged escalates by definition, and the API server refuses the pair.
    let stays_privileged = ignores_privilege && (is_privileged || is_host_process);
    if !stays_privileged {
        guard_sys_admin(container, on_escalation, report);
        guard_escalation(container, on_escalation, report);
    }
}

/// What a container, or a Pod's spec, says.
fn host_process(owner: &Value) -> Option<bool> {
    owner["securityContext"]["windowsOptions"]["hostProcess"].as_bool()
}

/// The same in CEL.
fn is_no_host_process(owner: &str) -> String {
    format!("!{owner}.?securityContext.?windowsOptions.?hostProcess.orValue(false)")
}

fn guard_privilege(container: Container<'_>, by: Setting<'_, SecurityContext>, report: &mut Report) {
    let issue = Issue::in_container("privileged", container, "sets securityContext.privileged=true");
    let needs_it = container
        .items("volumeMounts")
        .iter()
        .any(|mount| mount["mountPropagation"] == "Bidirectional");
    match by.privileged {
        Action::Ignore => {}
        _ if needs_it => report.deny(
            by,
            issue.remedy("set it to false, and drop the Bidirectional mount that needs it"),
        ),
        Action::Deny => report.deny(by, issue.remedy("set it to false")),
        Action::Mutate => report.overrule(by, issue.remedy("set it to false"), turn_off(container, "privileged")),
    }
}

fn guard_sys_admin(container: Container<'_>, by: Setting<'_, SecurityContext>, report: &mut Report) {
    let entries = positions(&container.json["securityContext"]["capabilities"]["add"], |name| {
        name == SYS_ADMIN
    });
    if entries.is_empty() {
        return;
    }
    let problem = "adds the capability CAP_SYS_ADMIN, which needs escalation";
    let issue = Issue::in_container("capability", container, problem).remedy("remove it");
    match by.escalation {
        Action::Ignore => {}
        Action::Deny => report.deny(by, issue),
        Action::Mutate => {
            let list = container.path(&["securityContext", "capabilities", "add"]);
            report.overrule(by, issue, Edit::Drop(list, entries));
        }
    }
}

fn guard_escalation(container: Container<'_>, by: Setting<'_, SecurityContext>, report: &mut Report) {
    let issue = |check, problem| Issue::in_container(check, container, problem).remedy("set it to false");
    let allowed = || {
        issue(
            "escalation allowed",
            "sets securityContext.allowPrivilegeEscalation=true",
        )
    };
    let unset = || issue("escalation unset", "leaves allowPrivilegeEscalation unset");
    match (container.json["securityContext"][ESCALATION].as_bool(), by.escalation) {
        (Some(false), _) | (_, Action::Ignore) => {}
        (Some(true), Action::Deny) => report.deny(by, allowed()),
        (Some(true), Action::Mutate) => report.overrule(by, allowed(), turn_off(container, ESCALATION)),
        (None, Action::Deny | Action::Mutate) => report.fill(by, unset(), turn_off(container, ESCALATION)),
    }
}

fn turn_off(container: Container<'_>, field: &str) -> Edit {
    Edit::Set(container.path(&["securityContext", field]), false.into())
}
