//! Restricted's default seccomp profile, which must not hide a better one.
//!
//! A container's profile overrides its Pod's. If a later webhook gives the Pod a profile of its own, the default that
//! was filled in must go again, while one that the author wrote must stay. An annotation tells the two apart.

use std::collections::BTreeSet;

use serde_json::json;

use super::{PodSecurity, requirement::Setting};
use crate::{
    model::{
        finding::{Check, Effect},
        review::{Change, Origin},
    },
    review::{
        fill::Fill,
        report::{Issue, Report},
        scope::Scope,
        settled::{self, ANNOTATIONS, Clause, IS_NOT_WINDOWS},
    },
    schema::{CONTAINERS, INIT_CONTAINERS},
    subject::{
        edit::Edit,
        path::Path,
        pod::{Container, PodView},
    },
};

pub(super) const CHECK: &str = "seccompProfile_restricted";
/// Lists, with commas, the containers whose profile was filled in.
const DEFAULTED: &str = "podusher.dev/default-seccomp";

pub(super) const PROFILE: Setting = Setting {
    fields: &["securityContext", "seccompProfile"],
    is_inherited: true,
    value: || json!({"type": "RuntimeDefault"}),
    remedy: "set its type to RuntimeDefault",
    is_ruled_out: has_other_annotation,
    may_be_ruled_out: r#""container.seccomp.security.alpha.kubernetes.io/" + c.name in object.metadata.?annotations.orValue({})"#,
};

/// The API server refuses a field that contradicts the older annotation.
fn has_other_annotation(container: Container<'_>) -> bool {
    let key = format!("container.seccomp.security.alpha.kubernetes.io/{}", container.name());
    container
        .pod()
        .annotation(&key)
        .is_some_and(|profile| !["runtime/default", "docker/default"].contains(&profile))
}

/// Holds for a Pod in which [`give_way`] has nothing to do.
pub(super) fn hides_nothing() -> Clause {
    Clause::pod(format!(
        r#"!("{DEFAULTED}" in {ANNOTATIONS} && object.spec.?securityContext.?seccompProfile.hasValue())"#
    ))
}

/// What the standby does in the place of [`record`].
pub(super) fn record_fill() -> Fill {
    /// Even at four bytes each, these leave room for the record within the API server's limit.
    const MAX_CHARACTERS: usize = 60_000;
    let names = format!(
        "{}.map(c, {IS_NOT_WINDOWS} && {}, c.name)",
        settled::CONTAINERS,
        PROFILE.is_due()
    );
    let sizes = format!("{ANNOTATIONS}.map(k, size(k) + size(object.metadata.annotations[k]))");
    let has_room = format!(
        "size({ANNOTATIONS}) <= {} && {sizes}.sum() <= {MAX_CHARACTERS}",
        settled::MAX_PER_POD
    );
    let earlier =
        format!(r#"("{DEFAULTED}" in {ANNOTATIONS} ? object.metadata.annotations["{DEFAULTED}"] + "," : "")"#);
    Fill::annotation(
        &[DEFAULTED],
        format!(r#"{earlier} + {names}.join(",")"#),
        format!("{names} != [] && {has_room}"),
    )
}

/// Notes the containers that have just been given the default. Those findings come after the first `known`.
pub(super) fn record(pod: PodView<'_>, scope: &Scope<'_, PodSecurity>, known: usize, report: &mut Report) {
    if !matches!(scope.attributes.request.change, Change::Create) {
        return;
    }
    let mut filled = BTreeSet::new();
    for finding in &report.findings()[known..] {
        if finding.effect == Effect::Fill && matches!(finding.check, Check::Feature(id) if id.name == CHECK) {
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
    let is_new = matches!(request.change, Change::Create) && !matches!(request.origin, Origin::Existing);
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
        if let Some(by) = settings.find(|setting| setting.fills_seccomp()) {
            let problem = "has the default seccompProfile, which hides the Pod's";
            let issue = Issue::in_container("hiddenProfile", container, problem).remedy("remove it");
            report.fill(
                by,
                issue,
                Edit::Unset(container.path(&["securityContext", "seccompProfile"])),
            );
        }
    }
}
