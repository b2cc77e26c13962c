//! An `envFrom` brings variables that admission cannot see. An entry in `env` overrides one of them, but for most
//! there is no value that would be safe to write.

use podusher_api::EnvFromAction;
use serde_json::Value;

use super::{
    kai,
    runtime::{Exposure, Guard},
    scheme_entries::fraction_config_map,
    schemes::Writes,
    variables::{Acts, MainVariable},
};
use crate::{
    model::{json::text, key_pattern::KeyPattern, review::Request},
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
    if container.items("envFrom").is_empty() {
        return;
    }
    let mut worst: Option<(Guard<'_>, &str)> = None;
    for (exposure, main) in runtimes {
        for &guard in &exposure.guards {
            let to_beat = worst.map_or(EnvFromAction::Ignore, |(guard, _)| guard.by.env_from);
            if guard.by.env_from <= to_beat {
                continue;
            }
            let sources = untrusted_sources(container, guard, request);
            if let Some(name) = variable_at_risk(&sources, exposure, guard, main) {
                worst = Some((guard, name));
            }
        }
    }

    let Some((guard, name)) = worst else { return };
    let issue = Issue::in_container("envFrom", container, format!("has an envFrom that could set {name}"));
    let issue = issue.about(name).remedy("give it a prefix");
    if guard.by.env_from == EnvFromAction::Deny {
        report.deny(guard.by, issue);
    } else {
        report.warn(guard.by, issue);
    }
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

fn variable_at_risk<'a>(
    sources: &[&Value],
    exposure: &Exposure<'a>,
    guard: Guard<'a>,
    main: MainVariable,
) -> Option<&'a str> {
    let has_device = exposure.has_device;
    let prefixes = || sources.iter().map(|source| text(&source["prefix"]));
    // Every other container has an entry for the main variable, or is about to.
    let is_left_to_plugin = has_device && main == MainVariable::Unset;
    if is_left_to_plugin && prefixes().any(|prefix| leads_to_name(prefix, &guard.row.variable)) {
        return Some(&guard.row.variable);
    }

    let is_runtime_on = has_device || matches!(main, MainVariable::DriverOnly | MainVariable::Allocated);
    for variable in exposure.refused_by(guard) {
        let is_allowed = !variable.name.has_wildcard() && guard.by.allows(variable.name.stem());
        let acts = is_runtime_on || variable.acts == Acts::Always;
        if acts && !is_allowed && prefixes().any(|prefix| leads_to(prefix, variable.name)) {
            return Some(variable.name.0);
        }
    }
    None
}

/// Whether some key, behind this prefix, makes the name. No key is empty.
fn leads_to_name(prefix: &str, name: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|key| !key.is_empty())
}

fn leads_to(prefix: &str, pattern: KeyPattern) -> bool {
    leads_to_name(prefix, pattern.stem()) || (pattern.has_wildcard() && pattern.matches(prefix))
}
