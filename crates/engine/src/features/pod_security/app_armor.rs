//! AppArmor's annotations, which are older than its field.

use super::{
    inspection::{Breach, Inspection},
    requirement::Requirement,
    settings::Allowed,
};
use crate::{
    model::text::quoted,
    review::settled::{Clause, starts_with},
};

/// A container's name follows.
const PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";

pub(super) const CONFINING_ANNOTATIONS: Requirement = Requirement::Special { find, clauses };

fn find(inspection: &mut Inspection<'_>) {
    if inspection.container.is_some() {
        return;
    }
    for (key, profile) in inspection.pod.annotations() {
        let is_confined = ["", "runtime/default"].contains(&profile) || profile.starts_with("localhost/");
        if key.starts_with(PREFIX) && !is_confined {
            let problem = format!("has the annotation {}={}", quoted(key), quoted(profile));
            inspection.report(Breach::new(problem, "remove it").about(key));
        }
    }
}

fn clauses(_: &Allowed) -> Vec<Clause> {
    let is_its = starts_with("k", PREFIX);
    vec![Clause::each_annotation(format!(
        r#"!{is_its} || object.metadata.annotations[k] == "runtime/default""#
    ))]
}
