//! Keeps Restricted's default seccomp profile from hiding a better one.
//!
//! A container's profile overrides its Pod's. If a later webhook gives the Pod a profile of its own, the default that
//! was filled in must go again, while one that the author wrote must stay. An annotation tells the two apart.

use std::collections::BTreeSet;

use super::{
    PodSecurity,
    profiles::{DEFAULTED, SECCOMP_RESTRICTED},
};
use crate::{
    model::{
        finding::{Check, Effect},
        request::{Operation, Origin},
    },
    review::{
        report::{Issue, Report},
        scope::Scope,
    },
    schema::{CONTAINERS, INIT_CONTAINERS},
    subject::{edit::Edit, path::Path, pod::PodView},
};

/// Notes the containers that have just been given the default. Those findings come after the first `known`.
pub(super) fn record(pod: PodView<'_>, scope: &Scope<'_, PodSecurity>, known: usize, report: &mut Report) {
    if !matches!(scope.attributes.request.operation, Operation::Create) {
        return;
    }
    let mut filled = BTreeSet::new();
    for finding in &report.findings()[known..] {
        if finding.effect == Effect::Fill && finding.check == Check::Feature(SECCOMP_RESTRICTED.name) {
            filled.extend(finding.container.as_deref());
        }
    }
    if filled.is_empty() {
        return;
    }
    let mut names = Vec::from_iter(pod.annotation(DEFAULTED));
    for container in pod.containers_in(CONTAINERS).chain(pod.containers_in(INIT_CONTAINERS)) {
        if filled.contains(container.name()) {
            names.push(container.name());
        }
    }
    let names = names.join(",");
    if DEFAULTED.len() + names.len() <= pod.annotation_room() {
        report.edit(Edit::Set(Path::annotation(DEFAULTED), names.into()));
    }
}

/// Takes the default out again where the Pod now has another profile.
pub(super) fn give_way(pod: PodView<'_>, scope: &Scope<'_, PodSecurity>, report: &mut Report) {
    let request = scope.attributes.request;
    let is_new = matches!(request.operation, Operation::Create) && !matches!(request.origin, Origin::Existing);
    let of_pod = &pod.spec()["securityContext"]["seccompProfile"];
    let Some(names) = pod.annotation(DEFAULTED) else { return };
    if !is_new || of_pod.is_null() || of_pod["type"] == "RuntimeDefault" {
        return;
    }
    let names: BTreeSet<_> = names.split(',').collect();
    for container in pod.containers() {
        let has_default = container.json["securityContext"]["seccompProfile"]["type"] == "RuntimeDefault";
        if !has_default || !names.contains(container.name()) {
            continue;
        }
        let mut settings = scope.for_container(container).into_iter();
        if let Some(by) = settings.find(|setting| setting.fixes && setting.has(&SECCOMP_RESTRICTED)) {
            let problem = "has the default seccompProfile, which hides the Pod's";
            let issue = Issue::in_container("hidden profile", container, problem).remedy("remove it");
            report.fill(
                by,
                issue,
                Edit::Unset(container.path(&["securityContext", "seccompProfile"])),
            );
        }
    }
}
