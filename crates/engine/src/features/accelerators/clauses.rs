//! The guard's plainest cases, for the API server to tell by itself: a container either has a device and none of the
//! runtime's variables, or has no device and asks for none. Whatever a sharing scheme writes is left to the engine.

use std::collections::BTreeSet;

use podusher_api::EnvFromAction;
use serde_json::json;

use super::{
    annotations::DOMAINS,
    claim_clauses, kai,
    resources::DRA_CLASSES,
    schemes::{self, Writes},
    settings::{Accelerators, Row},
    variables::Acts,
    vendors::Delivery,
};
use crate::{
    model::{key_pattern::KeyPattern, names::MAX_QUALIFIED_NAME},
    review::{
        fill::Fill,
        settled::{Clause, List, Settled, cost_of, is_among, starts_with},
    },
};

const MAX_MOUNT_PATH: usize = 256;
/// A container whose `envFrom` has a longer prefix is never settled.
const MAX_PREFIX: usize = 64;
/// How many characters of an `envFrom`'s prefix are compared.
const INITIALS: usize = 3;
/// The API server charges a search the product of two lengths: the text's, and that of what is sought.
const TEXT_CHARACTERS_PER_COST: usize = 10;
const PATTERN_CHARACTERS_PER_COST: usize = 4;

pub(super) fn settled(settings: &Accelerators) -> Option<Settled> {
    let mut settled = Settled::default();
    settled.require(Clause::each_annotation(format!(
        r#"!(k.split("/")[0] in {})"#,
        json!(DOMAINS)
    )));
    let of_schemes: BTreeSet<_> = schemes::ALL
        .iter()
        .flat_map(|scheme| scheme.allocations)
        .chain(kai::ASKS_FOR_FRACTION)
        .collect();
    let is_of_scheme = is_among("k", &[], of_schemes.into_iter().copied().map(KeyPattern));
    settled.require(Clause::each_annotation(format!("!{is_of_scheme}")));
    if settings.refuses_privileged {
        settled.require(Clause::each_container("!c.?securityContext.?privileged.orValue(false)"));
    }

    for clause in settings.claims.iter().flat_map(claim_clauses::for_pods) {
        settled.require(clause);
    }
    if settings.sharing_that_writes(Writes::VariableFromConfigMap).is_some() {
        settled.require(reads_no_fraction(List::Env, "valueFrom.?configMapKeyRef"));
        settled.require(reads_no_fraction(List::EnvFrom, "configMapRef"));
    }
    if let Some(clause) = no_share(&settings.rows) {
        settled.require(clause);
    }
    for row in &settings.rows {
        settled.require(environment(settings, row)?);
        if let Some(prefix) = row.vendor.device_mounts {
            settled.require(no_mount_under(prefix));
        }
    }
    Some(settled)
}

pub(super) fn fills(settings: &Accelerators) -> Vec<Fill> {
    let mut fills = Vec::new();
    for row in &settings.rows {
        let may_have_device = match DeviceTest::of(row) {
            _ if row.vendor.delivery != Delivery::Variable => "false".to_owned(),
            Some(DeviceTest::Never) => "false".to_owned(),
            Some(DeviceTest::ByLimits { may_have_device, .. }) => may_have_device,
            // Such a policy has no standby of its own, but the others must heed it.
            None => format!(r#"{}.exists(x, x.contains("/"))"#, List::Limits.cel()),
        };
        let is_set = format!("{}.exists(x, x.name == {})", List::Env.cel(), json!(row.variable));
        let entry = json!({"name": row.variable, "value": row.no_devices});
        // Patterns are pooled. One policy's `void` would otherwise take away the device that another knows.
        fills.push(Fill::push(&["env"], &entry, format!("!{may_have_device} && !{is_set}")).by_consent());
    }
    fills
}

/// Whether the container `c` has a limit on one of a row's devices.
enum DeviceTest {
    Never,
    ByLimits {
        /// If false, it has none. If true, it has one unless its limits hold a share or a class of DRA's.
        may_have_device: String,
        cost_per_limit: usize,
    },
}

impl DeviceTest {
    /// `None` if the API server might read one of the row's patterns in another way.
    fn of(row: &Row) -> Option<Self> {
        let mut tests = Vec::new();
        for sharing in row.sharing.iter().filter(|sharing| !sharing.scheme.devices.is_empty()) {
            tests.push(is_among(
                "x",
                &[],
                sharing.scheme.devices.iter().copied().map(KeyPattern),
            ));
        }
        let mut search_cost = 0;
        for pattern in &row.patterns {
            let text = pattern.portable_text()?;
            tests.push(format!("x.matches({})", json!(text)));
            search_cost += cost_to_read(MAX_QUALIFIED_NAME) * text.len().div_ceil(PATTERN_CHARACTERS_PER_COST);
        }
        if tests.is_empty() {
            return Some(Self::Never);
        }
        // The API server has written each quantity in its shortest form.
        let is_device = format!(
            r#"x.contains("/") && ({}) && c.resources.limits[x] != "0""#,
            tests.join(" || ")
        );
        Some(Self::ByLimits {
            may_have_device: format!("{}.exists(x, {is_device})", List::Limits.cel()),
            cost_per_limit: cost_of(&is_device) + cost_to_read(MAX_QUALIFIED_NAME) + search_cost,
        })
    }
}

fn cost_to_read(characters: usize) -> usize {
    characters.div_ceil(TEXT_CHARACTERS_PER_COST)
}

fn environment(settings: &Accelerators, row: &Row) -> Option<Clause> {
    let refused = row.refused().map(|variable| variable.name);
    let refused = refused.filter(|name| name.has_wildcard() || !settings.allows(name.stem()));
    let is_read = is_among("x.name", &[&row.variable], refused);
    let asks_for_none = format!(
        r#"x.name == {} && x.?value.orValue("") == {} && !has(x.valueFrom)"#,
        json!(row.variable),
        json!(row.no_devices)
    );
    // One item for each entry that the runtime reads, so that a single loop serves both cases.
    let entries = format!("{}.map(x, {is_read}, {asks_for_none})", List::Env.cel());
    let cost_per_entry = cost_of(&is_read) + cost_of(&asks_for_none);

    let mut without_device = format!("{entries} == [true]");
    // A Pod that names its node skips the scheduler, so only that Node tells whether the device is real.
    let mut with_device = match row.vendor.delivery {
        Delivery::Variable => format!("{entries} == [] && !has(object.spec.nodeName)"),
        Delivery::DeviceNodes => without_device.clone(),
    };
    let mut cost_per_source = None;
    if settings.env_from == EnvFromAction::Deny || settings.guards_sources {
        let mut is_harmless = has_harmless_prefix(row);
        if settings.env_from != EnvFromAction::Deny {
            is_harmless = format!(r#"x.?prefix.orValue("") == "" || {is_harmless}"#);
        }
        let are_harmless = format!(" && {}.all(x, {is_harmless})", List::EnvFrom.cel());
        with_device += &are_harmless;
        if row.refused().any(|variable| variable.acts == Acts::Always) {
            without_device += &are_harmless;
        }
        cost_per_source = Some(cost_of(&is_harmless));
    }

    let mut clause = match DeviceTest::of(row)? {
        // The engine counts the limits all the same.
        DeviceTest::Never => Clause::each_container(without_device).with_loop(List::Limits, 0),
        DeviceTest::ByLimits {
            may_have_device,
            cost_per_limit,
        } => {
            let is_plain = carries_whole_devices();
            let are_plain = format!("{}.all(x, {is_plain})", List::Limits.cel());
            Clause::each_container(format!(
                "{may_have_device} ? ({with_device} && {are_plain}) : ({without_device})"
            ))
            .with_loop(
                List::Limits,
                cost_per_limit + cost_of(&is_plain) + cost_to_read(MAX_QUALIFIED_NAME),
            )
        }
    };
    if let Some(cost) = cost_per_source {
        clause = clause.with_loop(List::EnvFrom, cost);
    }
    Some(clause.with_loop(List::Env, cost_per_entry))
}

/// Holds if the limit `x` is a small whole number, and is on no resource that a pattern can match in vain.
fn carries_whole_devices() -> String {
    let amount = "c.resources.limits[x]";
    let is_count = format!(r#"size({amount}) <= 6 && {amount}.matches("^([0-9]+|[0-9][0-9]?[0-9]?k)$")"#);
    let shares = schemes::ALL.iter().flat_map(|scheme| scheme.shares);
    let is_share = is_among("x", &[], shares.copied().map(KeyPattern));
    format!(
        r#"!x.contains("/") || {is_count} && !{is_share} && !{}"#,
        starts_with("x", DRA_CLASSES)
    )
}

/// What stands beside a share, or a device of a scheme that the row does not name, is left to the engine.
fn no_share(rows: &[Row]) -> Option<Clause> {
    let mut resources = BTreeSet::new();
    for row in rows {
        for scheme in schemes::serving(row.vendor) {
            resources.extend(scheme.shares);
            if row.sharing_by(scheme).is_none() {
                resources.extend(scheme.devices);
            }
        }
    }
    if resources.is_empty() {
        return None;
    }
    let is_among_them = is_among("x", &[], resources.into_iter().copied().map(KeyPattern));
    Some(Clause::each_item(List::Limits, &format!("!{is_among_them}")))
}

/// Holds if no variable from the source `x` can start as one of the runtime's does.
fn has_harmless_prefix(row: &Row) -> String {
    let names = row.refused().map(|variable| variable.name.stem());
    let mut initials: Vec<String> = names
        .chain([row.variable.as_str()])
        .map(|name| name.chars().take(INITIALS).collect())
        .collect();
    initials.sort();
    initials.dedup();
    format!(
        "has(x.prefix) && size(x.prefix) >= {INITIALS} && size(x.prefix) <= {MAX_PREFIX} \
         && !(x.prefix.substring(0, {INITIALS}) in {})",
        json!(initials)
    )
}

fn reads_no_fraction(list: List, reference: &str) -> Clause {
    const MAX_NAME: usize = 253;
    let name = format!(r#"x.?{reference}.?name.orValue("")"#);
    let test = format!(
        "size({name}) <= {MAX_NAME} && !{name}.contains({})",
        json!(kai::IN_NAME_OF_SOURCE)
    );
    Clause::each_item(list, &test).with_loop(
        list,
        cost_to_read(MAX_NAME) * cost_to_read(kai::IN_NAME_OF_SOURCE.len()),
    )
}

/// However a path is spelt, it must name the last folder to lead there.
fn no_mount_under(prefix: &str) -> Clause {
    let folder = prefix.rsplit('/').next().unwrap_or(prefix);
    let test = format!(
        "size(x.mountPath) <= {MAX_MOUNT_PATH} && !x.mountPath.contains({})",
        json!(folder)
    );
    let search_cost = cost_to_read(MAX_MOUNT_PATH) * cost_to_read(folder.len());
    Clause::each_item(List::Mounts, &test).with_loop(List::Mounts, search_cost)
}
