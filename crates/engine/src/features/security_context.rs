//! `securityContext`: keeps containers from running privileged or gaining privileges.

use std::collections::BTreeSet;

use podusher_api::{Action, Widening};
use serde_json::{Value, json};

use super::feature::{Blocks, Feature, Stage};
use crate::{
    model::{
        json::{items, text},
        problem::Problems,
    },
    review::{
        fill::{Fill, NeedsWebhook},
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
/// Runtimes read these in any case of letters. containerd grants the first, CRI-O the second too, and both the last.
const GIVE_SYS_ADMIN: [&str; 3] = ["SYS_ADMIN", REFUSED_BY_API_SERVER, "ALL"];
/// The one spelling that the API server refuses beside escalation false.
const REFUSED_BY_API_SERVER: &str = "CAP_SYS_ADMIN";
/// In the API server's CEL, of the container `c`.
const IS_PRIVILEGED: &str = "c.?securityContext.?privileged.orValue(false)";

#[derive(Debug)]
pub(super) struct SecurityContext {
    privileged: Action,
    escalation: Action,
    /// The capabilities that the policy's `podSecurity` allows.
    allowed_capabilities: Vec<String>,
}

impl SecurityContext {
    fn refuses_capability(&self, name: &str) -> bool {
        // Go's upper case is Unicode's too, so that a long s counts as an S.
        let gives_sys_admin = GIVE_SYS_ADMIN.contains(&name.to_uppercase().as_str());
        let is_allowed = name != REFUSED_BY_API_SERVER && self.allowed_capabilities.iter().any(|own| own == name);
        gives_sys_admin && !is_allowed
    }

    fn plainly_adds_no_sys_admin(&self) -> Clause {
        const MAX_NAME: usize = 32;
        let mut refused = GIVE_SYS_ADMIN.to_vec();
        refused.retain(|name| self.refuses_capability(name));
        let mut test = format!(
            r#"size(x) <= {MAX_NAME} && x.matches("^[A-Z_]+$") && !(x in {})"#,
            json!(refused)
        );
        if self.privileged == Action::Ignore {
            test = format!("{IS_PRIVILEGED} || {test}");
        }
        Clause::each_item(List::AddedCapabilities, &test)
    }
}

impl Feature for SecurityContext {
    const NAME: &'static str = "securityContext";
    const STAGE: Stage = Stage::Guard;
    const CHECKS: &'static [&'static str] = &[
        "capability",
        "escalationAllowed",
        "escalationUnset",
        "hostProcess",
        "privileged",
    ];

    fn compile(features: &Blocks<'_>, _: &mut Problems) -> Option<Self> {
        let spec = features.security_context.as_ref().filter(|spec| spec.enabled)?;
        let pod_security = features.pod_security.as_ref().filter(|spec| spec.enabled);
        let allowances = pod_security.and_then(|spec| spec.allow.clone()).unwrap_or_default();
        Some(Self {
            privileged: spec.privileged,
            escalation: spec.allow_privilege_escalation,
            allowed_capabilities: allowances.capabilities,
        })
    }

    fn explain(&self) -> String {
        let fate = |action| match action {
            Action::Ignore => "is allowed",
            Action::Mutate => "is turned off for you",
            Action::Deny => "is refused",
        };
        format!(
            "A privileged container {}. Gaining privileges {}.",
            fate(self.privileged),
            fate(self.escalation)
        )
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
        if self.escalation != Action::Ignore {
            settled.require(self.plainly_adds_no_sys_admin());
        }
        // No valid container is privileged beside this.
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

    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook> {
        if self.escalation == Action::Ignore {
            return Ok(Vec::new());
        }
        let tests = [
            format!("!c.?securityContext.?{ESCALATION}.hasValue() && !{IS_PRIVILEGED}"),
            format!(r#"!("{REFUSED_BY_API_SERVER}" in {})"#, List::AddedCapabilities.cel()),
            is_no_host_process("c"),
            is_no_host_process("object.spec"),
            IS_NOT_WINDOWS.to_owned(),
        ];
        let field = &["securityContext", ESCALATION];
        Ok(vec![Fill::set(field, &false.into(), tests.join(" && "))])
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let spec = scope.attributes.trusted(pod).spec();
        for container in scope.containers(pod) {
            check_container(container, spec, &scope.for_container(container), report);
        }
    }
}

fn check_container(
    container: Container<'_>,
    spec: &Value,
    settings: &[Setting<'_, SecurityContext>],
    report: &mut Report,
) {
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
            "hostProcess",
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
        check_privilege(container, on_privilege, report);
    }
    // A container that stays privileged escalates by definition, and the API server refuses the pair.
    let stays = |check| ignores_privilege || on_privilege.lifts(check, container);
    let stays_privileged = (is_privileged && stays("privileged")) || (is_host_process && stays("hostProcess"));
    if !stays_privileged {
        check_sys_admin(container, settings, report);
        let mut added = items(&container.json["securityContext"]["capabilities"]["add"]).iter();
        if !(on_escalation.lifts("capability", container) && added.any(|name| name == REFUSED_BY_API_SERVER)) {
            check_escalation(container, on_escalation, report);
        }
    }
}

/// What a container, or a Pod's spec, says.
fn host_process(owner: &Value) -> Option<bool> {
    owner["securityContext"]["windowsOptions"]["hostProcess"].as_bool()
}

/// In the API server's CEL, of a container or a Pod's spec.
fn is_no_host_process(owner: &str) -> String {
    format!("!{owner}.?securityContext.?windowsOptions.?hostProcess.orValue(false)")
}

fn check_privilege(container: Container<'_>, by: Setting<'_, SecurityContext>, report: &mut Report) {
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

/// `SYS_ADMIN` lets a container mount the node's devices, and to NVIDIA's runtime it is what privileged means.
fn check_sys_admin(container: Container<'_>, settings: &[Setting<'_, SecurityContext>], report: &mut Report) {
    let mut unwanted = Vec::new();
    let mut reported = BTreeSet::new();
    for (position, name) in items(&container.json["securityContext"]["capabilities"]["add"])
        .iter()
        .map(text)
        .enumerate()
    {
        let mut refusing = settings.to_vec();
        refusing.retain(|setting| setting.escalation != Action::Ignore && setting.refuses_capability(name));
        if name != REFUSED_BY_API_SERVER {
            let has_it = |widening: &&Widening| widening.capabilities.iter().any(|own| own == name);
            refusing.retain(|setting| !setting.widenings(container.pod(), Some(container)).iter().any(has_it));
        }
        let Some(by) = strictest(&refusing, |setting| setting.escalation) else {
            continue;
        };
        if by.escalation == Action::Mutate {
            unwanted.push(position);
        }
        if !reported.insert(name) {
            continue;
        }
        let problem = format!("adds the capability {name}, which is an escalation");
        let widening = Widening {
            capabilities: vec![name.to_owned()],
            ..Widening::default()
        };
        let issue = Issue::in_container("capability", container, problem)
            .about(name)
            .widened_by(Some(widening))
            .remedy("remove it");
        if by.escalation == Action::Deny {
            report.deny(by, issue);
        } else {
            report.note_override(by, issue);
        }
    }
    if !unwanted.is_empty() {
        report.edit(Edit::Drop(
            container.path(&["securityContext", "capabilities", "add"]),
            unwanted,
        ));
    }
}

fn check_escalation(container: Container<'_>, by: Setting<'_, SecurityContext>, report: &mut Report) {
    let issue = |check, problem| Issue::in_container(check, container, problem).remedy("set it to false");
    let allowed = || {
        issue(
            "escalationAllowed",
            "sets securityContext.allowPrivilegeEscalation=true",
        )
    };
    let unset = || issue("escalationUnset", "leaves allowPrivilegeEscalation unset");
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
