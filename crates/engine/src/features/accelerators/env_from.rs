//! An `envFrom` brings variables that admission cannot see. An entry in `env` overrides one of them, but for most
//! there is no value that would be safe to write.
//!
//! Where the [sources](super::sources) are guarded, none holds such a variable by its own name, and only a prefix can
//! lead to one.

use podusher_api::EnvFromAction;
use serde_json::Value;

use super::{
    kai,
    runtime::{Exposure, Guard},
    scheme_entries::fraction_config_map,
    schemes::Writes,
    sources::guarded_variables,
    variables::{Acts, MainVariable},
};
use crate::{
    model::{json::text, key_pattern::KeyPattern, review::Request, text::quoted},
    review::report::{Issue, Report},
    subject::pod::Container,
};

/// Reports once for a container, by the strictest guard that has cause to. One prefix mends every variable.
pub(super) fn check<'a>(
    container: Container<'_>,
    runtimes: impl Iterator<Item = (&'a Exposure<'a>, MainVariable)>,
    request: Request<'_>,
    report: &mut Report,
) {
    let mut worst: Option<(EnvFromAction, Guard<'_>, &str)> = None;
    let mut is_source_reported = false;
    for (exposure, main) in runtimes {
        for &guard in &exposure.guards {
            if !is_source_reported {
                is_source_reported = check_fractions_sources(container, guard, request, report);
            }
            if let Some((action, name)) = judge(container, exposure, guard, main, request)
                && worst.is_none_or(|(known, ..)| action > known)
            {
                worst = Some((action, guard, name));
            }
        }
    }

    let Some((action, guard, name)) = worst else { return };
    let issue = Issue::in_container("envFrom", container, format!("has an envFrom that could set {name}")).about(name);
    match (action, guard.by.env_from) {
        (EnvFromAction::Deny, EnvFromAction::Deny) => report.deny(guard.by, issue.remedy("give it a prefix")),
        (EnvFromAction::Deny, _) => report.deny(guard.by, issue.remedy("give it another prefix, or none")),
        _ => report.warn(guard.by, issue.remedy("give it a prefix")),
    }
}

/// What one guard does about a container's `envFrom`, and for the sake of which variable.
fn judge<'a>(
    container: Container<'_>,
    exposure: &Exposure<'a>,
    guard: Guard<'a>,
    main: MainVariable,
    request: Request<'_>,
) -> Option<(EnvFromAction, &'a str)> {
    let action = guard.by.env_from;
    if action == EnvFromAction::Ignore || container.items("envFrom").is_empty() {
        return None;
    }
    let sources = untrusted_sources(container, guard, request);
    let at_risk = |sources: &[&Value]| variables_at_risk(sources, exposure, guard, main);
    if action == EnvFromAction::Deny || !guard.by.guards_sources {
        return Some((action, *at_risk(&sources).first()?));
    }
    let (plain, prefixed): (Vec<_>, Vec<_>) = sources
        .into_iter()
        .partition(|source| text(&source["prefix"]).is_empty());
    if let Some(name) = at_risk(&prefixed).first() {
        return Some((EnvFromAction::Deny, name));
    }
    // The limits of a scheme that the policy does not name are not kept out of sources.
    let is_guarded =
        |name: &str| name == guard.row.variable || guarded_variables(guard.row).any(|known| known.name.0 == name);
    let name = at_risk(&plain).into_iter().find(|name| !is_guarded(name))?;
    Some((EnvFromAction::Warn, name))
}

/// A fraction's ConfigMap names a GPU, and so is for that fraction's container alone. Returns whether it reported one.
fn check_fractions_sources(
    container: Container<'_>,
    guard: Guard<'_>,
    request: Request<'_>,
    report: &mut Report,
) -> bool {
    let Some(sharing) = guard
        .row
        .sharing
        .iter()
        .find(|sharing| sharing.scheme.writes == Writes::VariableFromConfigMap)
    else {
        return false;
    };
    let own = fraction_config_map(container, request, sharing).map(|name| [kai::env_from_config_map(&name), name]);
    let whole = container.items("envFrom").iter().map(|source| &source["configMapRef"]);
    // An entry for the main variable has a check of its own.
    let others = container
        .items("env")
        .iter()
        .filter(|entry| entry["name"] != *guard.row.variable);
    let mut names = whole
        .chain(others.map(|entry| &entry["valueFrom"]["configMapKeyRef"]))
        .map(|reference| text(&reference["name"]));
    let is_own = |name: &str| own.as_ref().is_ok_and(|own| own.iter().any(|own| own == name));
    let Some(name) = names.find(|name| kai::is_fractions_source(name) && !is_own(name)) else {
        return false;
    };
    let problem = format!(
        "reads the ConfigMap {}, which belongs to another container's fraction",
        quoted(name)
    );
    report.deny(
        guard.by,
        Issue::in_container("sharedSource", container, problem)
            .about(name)
            .remedy("remove that reference"),
    );
    true
}

/// All but the ConfigMap that KAI adds to a fraction, which only its binder can write.
fn untrusted_sources<'c>(container: Container<'c>, guard: Guard<'_>, request: Request<'_>) -> Vec<&'c Value> {
    let mut sources: Vec<_> = container.items("envFrom").iter().collect();
    if let Some(sharing) = guard.by.sharing_that_writes(Writes::VariableFromConfigMap)
        && let Ok(config_map) = fraction_config_map(container, request, sharing)
    {
        let trusted = kai::env_from_config_map(&config_map);
        sources.retain(|source| source["configMapRef"]["name"] != *trusted);
    }
    sources
}

fn variables_at_risk<'a>(
    sources: &[&Value],
    exposure: &Exposure<'a>,
    guard: Guard<'a>,
    main: MainVariable,
) -> Vec<&'a str> {
    let mut names = Vec::new();
    let has_device = exposure.has_device;
    let prefixes = || sources.iter().map(|source| text(&source["prefix"]));
    // Every other container has an entry for the main variable, or is about to.
    let is_left_to_plugin = has_device && main == MainVariable::Unset;
    if is_left_to_plugin && prefixes().any(|prefix| leads_to_name(prefix, &guard.row.variable)) {
        names.push(guard.row.variable.as_str());
    }

    let is_runtime_on = has_device || matches!(main, MainVariable::DriverOnly | MainVariable::Allocated);
    for variable in exposure.refused_by(guard) {
        let is_allowed = !variable.name.has_wildcard() && guard.by.allows(variable.name.stem());
        let acts = is_runtime_on || variable.acts == Acts::Always;
        if acts && !is_allowed && prefixes().any(|prefix| leads_to(prefix, variable.name)) {
            names.push(variable.name.0);
        }
    }
    names
}

/// Whether some key, behind this prefix, makes the name. No key is empty.
fn leads_to_name(prefix: &str, name: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|key| !key.is_empty())
}

fn leads_to(prefix: &str, pattern: KeyPattern) -> bool {
    leads_to_name(prefix, pattern.stem()) || (pattern.has_wildcard() && pattern.matches(prefix))
}
