//! The checks of AppArmor, SELinux and seccomp.

use serde_json::json;

use super::check::{Breach, Check, Inspection, Reads};
use crate::{
    model::{json::text, text::quoted},
    subject::{edit::Edit, pod::Container},
};

pub(super) const APP_ARMOR: Check = Check::baseline("appArmorProfile", Reads::Both(app_armor));
pub(super) const SE_LINUX: Check = Check::baseline("seLinuxOptions", Reads::Both(se_linux));
pub(super) const SECCOMP_BASELINE: Check = Check::baseline("seccompProfile_baseline", Reads::Both(seccomp_baseline));
pub(super) const SECCOMP_RESTRICTED: Check =
    Check::restricted("seccompProfile_restricted", Reads::Both(seccomp_restricted)).replacing(&SECCOMP_BASELINE);

/// Each is followed by a container's name. They are older than the fields.
const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
const SECCOMP_ANNOTATION: &str = "container.seccomp.security.alpha.kubernetes.io/";

const SE_LINUX_TYPES: [&str; 5] = [
    "",
    "container_t",
    "container_init_t",
    "container_kvm_t",
    "container_engine_t",
];

fn confines(field: &str, inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    let profile = &inspection.context(container)[field];
    if !profile.is_null() && !["RuntimeDefault", "Localhost"].contains(&text(&profile["type"])) {
        let field = format!("securityContext.{field}.type");
        inspection.report(Breach::sets(
            &field,
            &profile["type"],
            "use RuntimeDefault or Localhost",
        ));
    }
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

fn se_linux(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    let options = &inspection.context(container)["seLinuxOptions"];
    for (field, permitted) in [("type", &SE_LINUX_TYPES[..]), ("user", &[""]), ("role", &[""])] {
        if !permitted.contains(&text(&options[field])) {
            let path = format!("securityContext.seLinuxOptions.{field}");
            inspection.report(Breach::sets(&path, &options[field], "remove it"));
        }
    }
}

fn seccomp_baseline(inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
    confines("seccompProfile", inspection, container);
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
