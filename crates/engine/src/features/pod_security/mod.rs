//! `podSecurity`: the Pod Security Standards, with narrow allowances and fixes.
//!
//! The [`standards`] are a list of checks, each made of [`requirement`]s. This module runs those of each policy's level
//! and version. Unlike the other guards' settings, policies' levels and allowances are not joined: a Pod must pass each.

mod app_armor;
mod default_seccomp;
mod inspection;
mod read_only_paths;
mod requirement;
mod settings;
mod standards;
mod volumes;

use std::borrow::Cow;

use podusher_api::SecurityLevel;

use self::{
    inspection::{Breach, Inspection},
    settings::{Access, Allowed},
    standards::{CHECKS, Check, HOST_NAMESPACES, Waiver},
};
use super::feature::{Blocks, Feature, Stage};
use crate::{
    model::{problem::Problems, review::Origin},
    review::{
        fill::{Fill, NeedsWebhook},
        needs::Needs,
        report::{Issue, Report},
        scope::{Scope, Setting},
        settled::Settled,
    },
    subject::pod::{Container, PodView},
};

#[derive(Debug)]
pub(super) struct PodSecurity {
    level: SecurityLevel,
    fixes: bool,
    /// By position in [`CHECKS`], whether each runs.
    runs: Vec<bool>,
    allowed: Allowed,
}

impl PodSecurity {
    fn checks(&self) -> impl Iterator<Item = &'static Check> {
        let all = CHECKS.iter().zip(&self.runs);
        all.filter(|(_, runs)| **runs).map(|(check, _)| check)
    }

    fn limits_host_paths(&self) -> bool {
        self.checks().any(|check| check.name == standards::HOST_PATHS)
    }

    fn fills_seccomp(&self) -> bool {
        self.fixes && self.checks().any(|check| check.name == default_seccomp::CHECK)
    }

    fn waiver_of(&self, check: &Check) -> Option<Waiver> {
        let (since, waiver) = check.waiver?;
        (since <= self.allowed.version).then_some(waiver)
    }

    /// Whether it holds a Pod to the check at this position.
    fn holds(&self, pod: PodView<'_>, position: usize) -> bool {
        self.runs[position]
            && !self
                .waiver_of(&CHECKS[position])
                .is_some_and(|waiver| waiver.spares(pod))
    }
}

impl Feature for PodSecurity {
    const NAME: &'static str = "podSecurity";
    const STAGE: Stage = Stage::Guard;
    /// The checks of the standards, and then two of our own.
    const CHECKS: &'static [&'static str] = &[
        "allowPrivilegeEscalation",
        "appArmorProfile",
        "capabilities_baseline",
        "capabilities_restricted",
        "hostIPC",
        "hostNetwork",
        "hostPID",
        "hostPathVolumes",
        "hostPorts",
        "hostProbesAndHostLifecycle",
        "privileged",
        "procMount",
        "procMount_restricted",
        "restrictedVolumes",
        "runAsNonRoot",
        "runAsUser",
        "seLinuxOptions",
        "seccompProfile_baseline",
        "seccompProfile_restricted",
        "sysctls",
        "windowsHostProcess",
        "hiddenProfile",
        "recursiveReadOnly",
    ];

    fn compile(features: &Blocks<'_>, problems: &mut Problems) -> Option<Self> {
        let spec = features.pod_security.clone()?;
        let mut allowances = spec.allow.unwrap_or_default();
        let (group, members) = HOST_NAMESPACES;
        if allowances.checks.iter().any(|name| name == group) {
            allowances.checks.extend(members.map(str::to_owned));
        }
        let is_on = |check: &Check| {
            check.level <= spec.level
                && check.since <= spec.version
                && !allowances.checks.iter().any(|name| name == check.name)
        };
        let is_replaced = |check: &Check| {
            CHECKS
                .iter()
                .any(|other| is_on(other) && other.replaces == Some(check.name))
        };
        let feature = Self {
            level: spec.level,
            fixes: spec.fix,
            runs: CHECKS.iter().map(|check| is_on(check) && !is_replaced(check)).collect(),
            allowed: Allowed::compile(spec.version, allowances, problems),
        };
        spec.enabled.then_some(feature)
    }

    fn explain(&self) -> String {
        let mut words = format!("A Pod must meet the Pod Security Standard {:?}.", self.level);
        let allowed = [
            self.allowed.capabilities.clone(),
            self.allowed.paths_with(Access::Read).collect(),
        ]
        .concat();
        if !allowed.is_empty() {
            words = format!("{words} It may also have {}.", allowed.join(", "));
        }
        words
    }

    fn needs(&self) -> Needs {
        Needs::guard()
    }

    fn settled(&self) -> Option<Settled> {
        let mut settled = Settled::default();
        for check in self.checks() {
            for clause in check
                .requirements
                .iter()
                .flat_map(|requirement| requirement.clauses(&self.allowed))
            {
                settled.require(match self.waiver_of(check) {
                    Some(waiver) => clause.unless(waiver.in_cel()),
                    None => clause,
                });
            }
        }
        if self.fills_seccomp() {
            settled.require(default_seccomp::hides_nothing());
        }
        Some(settled)
    }

    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook> {
        let mut fills = Vec::new();
        if self.limits_host_paths() {
            fills.extend(read_only_paths::recursion_fill(&self.allowed));
        }
        if self.fills_seccomp() {
            fills.push(default_seccomp::record_fill());
        }
        for check in self.checks().filter(|_| self.fixes) {
            let applies = format!("!({})", self.waiver_of(check).map_or("false", Waiver::in_cel));
            fills.extend(
                check
                    .requirements
                    .iter()
                    .filter_map(|requirement| requirement.fill(&applies)),
            );
        }
        Ok(fills)
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let known = report.findings().len();
        Self::check(pod, scope, report);
        // An older API server has dropped what these would fill in, so a Pod that exists need not have it.
        if !matches!(scope.attributes.request.origin, Origin::Existing) {
            default_seccomp::record(pod, scope, known, report);
            read_only_paths::make_recursive(pod, scope, report);
        }
    }

    fn check(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        default_seccomp::give_way(pod, scope, report);
        // A container from `kubectl debug` gets all that its Pod has, so the Pod is judged then too.
        let trusted = scope.attributes.trusted(pod);
        inspect(pod, trusted, None, &scope.for_pod(pod), report);
        for container in scope.containers(pod) {
            if report.is_full() {
                return;
            }
            inspect(pod, trusted, Some(container), &scope.for_container(container), report);
        }
    }
}

impl Allowed {
    /// With what exemptions add. A volume is the whole Pod's, so a path counts only if all of its containers are covered.
    fn by<'a>(setting: &Setting<'a, PodSecurity>, pod: PodView<'_>, container: Option<Container<'_>>) -> Cow<'a, Self> {
        let mut allowed = Cow::Borrowed(&setting.values.allowed);
        for widening in setting.widenings(pod, container) {
            allowed.to_mut().capabilities.extend_from_slice(&widening.capabilities);
        }
        for path in setting
            .widenings(pod, None)
            .into_iter()
            .flat_map(|widening| &widening.host_paths)
        {
            allowed.to_mut().add_path(path);
        }
        allowed
    }
}

/// Runs every check on one container, or else on the Pod's own fields.
///
/// Those are read from `pod`, which under `kubectl debug` is the stored Pod. Exemptions go by the images of `sent`.
fn inspect(
    sent: PodView<'_>,
    pod: PodView<'_>,
    container: Option<Container<'_>>,
    settings: &[Setting<'_, PodSecurity>],
    report: &mut Report,
) {
    let allowed: Vec<_> = settings
        .iter()
        .map(|setting| Allowed::by(setting, sent, container))
        .collect();
    for (position, check) in CHECKS.iter().enumerate() {
        // What one policy fills in, the others need not refuse.
        let fixer = settings
            .iter()
            .position(|setting| setting.holds(pod, position) && setting.fixes);
        for (index, &setting) in settings.iter().enumerate() {
            if !setting.holds(pod, position) {
                continue;
            }
            let mut inspection = Inspection {
                pod,
                container,
                allowed: &allowed[index],
                breaches: Vec::new(),
            };
            for requirement in check.requirements {
                requirement.find_breaches(&mut inspection);
            }
            for mut breach in inspection.breaches {
                match (breach.fix.take(), fixer) {
                    (Some(_), _) if container.is_some_and(|own| setting.lifts(check.name, own)) => {}
                    (Some(edit), Some(fixer)) if fixer == index => {
                        report.fill(setting, issue(check, container, breach), edit)
                    }
                    (Some(_), Some(_)) => {}
                    _ => report.deny(setting, denial(check, container, breach, setting.level)),
                }
            }
        }
    }
}

fn issue(check: &Check, container: Option<Container<'_>>, breach: Breach) -> Issue {
    let issue = match container {
        Some(container) => Issue::in_container(check.name, container, breach.problem),
        None => Issue::in_pod(check.name, format!("the Pod {}", breach.problem)),
    };
    issue
        .about(breach.about)
        .remedy(breach.remedy)
        .widened_by(breach.widening)
}

fn denial(check: &Check, container: Option<Container<'_>>, mut breach: Breach, level: SecurityLevel) -> Issue {
    let allowance = match breach.allowance {
        Some(narrow) => format!("allow.{narrow}"),
        None => format!("{} under allow.checks", check.name),
    };
    breach.problem = format!("{}, which {level:?} forbids", breach.problem).into();
    breach.remedy = format!("{}, or ask for {allowance}", breach.remedy).into();
    issue(check, container, breach)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_holds_exactly_the_checks_of_the_crd() {
        let mut names: Vec<_> = CHECKS
            .iter()
            .map(|check| check.name)
            .chain([HOST_NAMESPACES.0])
            .collect();
        names.sort_unstable();
        let settings = &podusher_api::spec_schema()["properties"]["features"]["properties"]["podSecurity"];
        let in_crd = &settings["properties"]["allow"]["properties"]["checks"]["items"]["enum"];
        assert_eq!(serde_json::json!(names), *in_crd);
    }
}
