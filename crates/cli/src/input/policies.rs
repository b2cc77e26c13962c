//! Compiles the policies and Exemptions of the input, and refuses any that the API server would refuse.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use podusher_api::ExemptionState;
use podusher_engine::{Exemption, Exemptions, Policy, Problem, Snapshot, is_dns_subdomain, quoted, unknown_fields};

use super::{object::Object, shape::check_shape};
use crate::{options::Mode, output};

const TOP_LEVEL_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// The policies among `objects`, by name. A file that is given twice does no harm.
///
/// `mode` takes the place of each one's own.
pub fn policies(objects: &[Object], mode: Option<Mode>) -> Result<Vec<Arc<Policy>>> {
    let mut sources = BTreeMap::new();
    let mut compiled = BTreeMap::new();
    for object in objects {
        if object.kind() != "AdmissionPolicy" {
            continue;
        }
        compiled.insert(object.name(), Arc::new(compile(object, mode)?));
        if let Some(other) = sources.insert(object.name(), object) {
            ensure!(
                other.json["spec"] == object.json["spec"],
                "{}: another policy has the same name, in {}",
                object.place,
                other.place
            );
        }
    }
    ensure!(!compiled.is_empty(), "there is no AdmissionPolicy in the policy files");
    // Only now, so that an error is never buried under them.
    for (name, policy) in &compiled {
        for warning in [policy.warnings(), policy.expired_exemptions(jiff::Timestamp::now())].concat() {
            output::note(&format!("warning: {}: {warning}", sources[name].place));
        }
    }
    Ok(compiled.into_values().collect())
}

/// One that is not stored yet counts as created now.
pub fn exemption(object: &Object) -> Result<Arc<Exemption>> {
    check_all_but_spec(object)?;
    let exemption = Exemption::of_object(&object.json, jiff::Timestamp::now());
    if let Some(flaw) = exemption.flaw() {
        // The API server would hold one that is being deleted, so that is merely void.
        ensure!(
            !object.json["metadata"]["deletionTimestamp"].is_null(),
            "{}: {flaw}",
            object.place
        );
    }
    Ok(Arc::new(exemption))
}

/// Why an Exemption of the input gives nothing, if it does not.
pub fn warning_on(exemption: &Exemption, snapshot: &Snapshot) -> Option<String> {
    let name = quoted(exemption.name());
    match Exemptions::default().state_of(exemption, snapshot, jiff::Timestamp::now()) {
        (ExemptionState::InForce, _) => None,
        (ExemptionState::Expired, _) => Some(format!("the Exemption {name} has expired")),
        (ExemptionState::Void, cause) => Some(format!("the Exemption {name} is void: {}", cause?)),
    }
}

fn check_all_but_spec(object: &Object) -> Result<()> {
    let Object { place, json } = object;
    ensure!(
        json["apiVersion"] == "podusher.dev/v1alpha1",
        "{place}: apiVersion: must be podusher.dev/v1alpha1"
    );
    for (key, _) in json.as_object().into_iter().flatten() {
        ensure!(
            TOP_LEVEL_FIELDS.contains(&key.as_str()),
            "{place}: {key}: unknown field; is it meant to be under spec?"
        );
    }
    check_shape(object).context(place.clone())?;
    ensure!(
        is_dns_subdomain(object.name()),
        "{place}: metadata.name: is missing, or not a valid name"
    );
    Ok(())
}

fn compile(object: &Object, mode: Option<Mode>) -> Result<Policy> {
    check_all_but_spec(object)?;
    let Object { place, json } = object;
    let mut spec = json["spec"].clone();
    if let Some(mode) = mode
        && spec.is_object()
    {
        spec["mode"] = format!("{mode:?}").into();
    }
    let policy = Policy::compile(object.name(), &spec);
    let mut problems = unknown_fields(&json["spec"]);
    problems.extend_from_slice(policy.problems());
    problems.extend_from_slice(policy.type_errors());
    ensure!(problems.is_empty(), "{place}: {}", Problem::summary(&problems));
    Ok(policy)
}
