//! The checks of AppArmor, SELinux and seccomp.

use serde_json::json;

use super::{
    check::{Breach, Check, Inspection, Reads, of_each_context},
    settings::Allowed,
};
use crate::{
    model::{json::text, text::quoted},
    review::{
        fill::Fill,
        settled::{ANNOTATIONS, CONTAINERS, Clause, IS_NOT_WINDOWS, starts_with},
    },
    subject::{edit::Edit, pod::Container},
};

pub(super) const APP_ARMOR: Check = Check::baseline("appArmorProfile", Reads::Both(app_armor), plainly_app_armor);
pub(super) const SE_LINUX: Check = Check::baseline("seLinuxOptions", Reads::Both(se_linux), plainly_se_linux);
pub(super) const SECCOMP_BASELINE: Check = Check::baseline(
    "seccompProfile_baseline",
    Reads::Both(seccomp_baseline),
    plainly_seccomp_baseline,
);
pub(super) const SECCOMP_RESTRICTED: Check = Check::restricted(
    "seccompProfile_restricted",
    Reads::Both(seccomp_restricted),
    plainly_seccomp_restricted,
)
.replacing(&SECCOMP_BASELINE)
.filled_by(&[default_seccomp, record_of_default_seccomp]);

/// Each is followed by a container's name. They are older than the fields.
const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
const SECCOMP_ANNOTATION: &str = "container.seccomp.security.alpha.kubernetes.io/";

/// Lists, with commas, the containers whose seccomp profile was filled in.
pub(super) const DEFAULTED: &str = "podusher.dev/default-seccomp";

const CONFINING: [&str; 2] = ["RuntimeDefault", "Localhost"];
const HAS_SECCOMP: &str =
    "(c.?securityContext.?seccompProfile.hasValue() || object.spec.?securityContext.?seccompProfile.hasValue())";

const SE_LINUX_TYPES: [&str; 5] = [
    "",
    "container_t",
    "container_init_t",
    "container_kvm_t",
    "container_engine_t",
];

fn confines(field: &str, inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    let profile = &inspection.context(container)[field];
    if !profile.is_null() && !CONFINING.contains(&text(&profile["type"])) {
        let field = format!("securityContext.{field}.type");
        inspection.report(Breach::sets(
            &field,
            &profile["type"],
            "use RuntimeDefault or Localhost",
        ));
    }
}

fn plainly_confines(field: &str) -> Vec<Clause> {
    of_each_context(|context| {
        format!(
            r#"{context}.?{field}.?type.orValue("Localhost") in {}"#,
            json!(CONFINING)
        )
    })
}

fn app_armor(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    confines("appArmorProfile", inspection, container);
    if container.is_some() {
        return;
    }
    for (key, profile) in inspection.pod.annotations() {
        let is_confined = ["", "runtime/default"].contains(&profile) || profile.starts_with("localhost/");
        if key.starts_with(APP_ARMOR_ANNOTATION) && !is_confined {
            let problem = format!("has the annotation {}={}", quoted(key), quoted(profile));
            inspection.report(Breach::new(problem, "remove it").about(key));
        }
    }
}

fn plainly_app_armor(_: &Allowed) -> Vec<Clause> {
    let mut clauses = plainly_confines("appArmorProfile");
    clauses.push(Clause::each_annotation(format!(
        r#"!{} || object.metadata.annotations[k] == "runtime/default""#,
        starts_with("k", APP_ARMOR_ANNOTATION)
    )));
    clauses
}

fn se_linux(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    let options = &inspection.context(container)["seLinuxOptions"];
    for (field, permitted) in [("type", &SE_LINUX_TYPES[..]), ("user", &[""]), ("role", &[""])] {
        if !permitted.contains(&text(&options[field])) {
            let path = format!("securityContext.seLinuxOptions.{field}");
            inspection.report(Breach::sets(&path, &options[field], "remove it"));
        }
    }
}

fn plainly_se_linux(_: &Allowed) -> Vec<Clause> {
    of_each_context(|context| {
        let options = format!("{context}.?seLinuxOptions");
        let has_usual_type = format!(r#"{options}.?type.orValue("") in {}"#, json!(SE_LINUX_TYPES));
        format!(
            "!{options}.hasValue() || {has_usual_type} && !{options}.?user.hasValue() && !{options}.?role.hasValue()"
        )
    })
}

fn seccomp_baseline(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    confines("seccompProfile", inspection, container);
}

fn plainly_seccomp_baseline(_: &Allowed) -> Vec<Clause> {
    plainly_confines("seccompProfile")
}

fn seccomp_restricted(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    if inspection.is_windows() {
        return;
    }
    seccomp_baseline(inspection, container);
    let Some(container) = container else { return };
    if [None, Some(container)]
        .into_iter()
        .any(|owner| !inspection.context(owner)["seccompProfile"].is_null())
    {
        return;
    }
    // The API server refuses a field that contradicts the annotation.
    let annotated = inspection
        .pod
        .annotation(&format!("{SECCOMP_ANNOTATION}{}", container.name()));
    let is_compatible = annotated.is_none_or(|profile| ["runtime/default", "docker/default"].contains(&profile));
    let fix = Edit::Set(
        container.path(&["securityContext", "seccompProfile"]),
        json!({"type": "RuntimeDefault"}),
    );
    let breach = Breach::new(
        "leaves securityContext.seccompProfile unset",
        "set its type to RuntimeDefault",
    );
    inspection.report(breach.fixed_by(is_compatible.then_some(fix)));
}

fn plainly_seccomp_restricted(allowed: &Allowed) -> Vec<Clause> {
    let mut clauses = plainly_seccomp_baseline(allowed);
    clauses.push(Clause::each_container(HAS_SECCOMP));
    clauses.push(Clause::pod(format!(
        r#"!("{DEFAULTED}" in {ANNOTATIONS} && object.spec.?securityContext.?seccompProfile.hasValue())"#
    )));
    clauses
}

/// Of the container `c`.
fn lacks_seccomp() -> String {
    format!(r#"!{HAS_SECCOMP} && !("{SECCOMP_ANNOTATION}" + c.name in {ANNOTATIONS}) && {IS_NOT_WINDOWS}"#)
}

fn default_seccomp() -> Fill {
    let profile = json!({"type": "RuntimeDefault"});
    Fill::set(&["securityContext", "seccompProfile"], &profile, lacks_seccomp())
}

fn record_of_default_seccomp() -> Fill {
    /// Even at four bytes each, these leave room for the record within the API server's limit.
    const MAX_CHARACTERS: usize = 60_000;
    let names = format!("{CONTAINERS}.map(c, {}, c.name)", lacks_seccomp());
    let has_room = format!(
        "size({ANNOTATIONS}) <= 256 && {ANNOTATIONS}.map(k, size(k) + size(object.metadata.annotations[k])).sum() <= {MAX_CHARACTERS}"
    );
    let earlier =
        format!(r#"("{DEFAULTED}" in {ANNOTATIONS} ? object.metadata.annotations["{DEFAULTED}"] + "," : "")"#);
    Fill::annotation(
        &[DEFAULTED],
        format!(r#"{earlier} + {names}.join(",")"#),
        format!("{names} != [] && {has_room}"),
    )
}
