//! The ConfigMaps and Secrets from which an `envFrom` takes variables.
//!
//! Beside a GPU, one can bring `NVIDIA_VISIBLE_DEVICES=all`. Refusing the `envFrom` would also refuse a model's token,
//! and the source can change after the Pod is admitted. So no source may gain or change such a key. A finding names the
//! key, and never its value.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    kai,
    scheme_entries::DRIVER_ONLY,
    schemes::Writes,
    settings::{Accelerators, Row},
    variables::Variable,
};
use crate::{
    features::pipeline::{Pipeline, Resource},
    model::{
        json::{entries, text},
        key_pattern::KeyPattern,
        review::Origin,
        text::printable,
    },
    review::{
        attributes::Attributes,
        needs::Watched,
        report::{Issue, Report},
        scope::{Policies, Scope, Setting},
        settled::{cost_of, is_among},
    },
};

const CONFIG_MAP: Resource = Resource {
    group: "",
    version: "v1",
    kind: "ConfigMap",
    plural: "configmaps",
    subresources: &[],
};

pub(crate) const SOURCES: Pipeline = Pipeline {
    name: "sources",
    since: 2,
    resources: &[
        CONFIG_MAP,
        Resource {
            kind: "Secret",
            plural: "secrets",
            ..CONFIG_MAP
        },
    ],
    is_audited: false,
    check,
};

/// The API server's time for a scan of keys grows with the square of their number. Past this, it calls without one.
const MAX_SCANNED: usize = 5000;
/// One key passes a few comparisons, and at most one of them leads on to the rest of the test.
const MAX_COST_PER_KEY: usize = 70;
/// What each exact name adds to the loops over them all.
const COST_PER_NAME: usize = 50;
const MAX_KEY_SHOWN: usize = 100;

/// In CEL, the data as it is sent.
const DATA: &str = "object.?data.orValue({})";
/// In CEL, the data as it is stored.
const STORED: &str = "(oldObject == null ? {} : oldObject.?data.orValue({}))";

/// A key that sources may hold only with one of some values.
struct Guarded<'a> {
    name: &'a str,
    /// `None` if it is just that name.
    pattern: Option<KeyPattern>,
    harmless: Vec<&'a str>,
}

/// The variables besides its main one that a row keeps out of sources.
pub(super) fn guarded_variables(row: &Row) -> impl Iterator<Item = &'static Variable> {
    row.vendor
        .refused
        .iter()
        .chain(row.sharing.iter().flat_map(|sharing| sharing.scheme.limits))
}

fn guarded_keys<'a>(settings: &'a Accelerators, row: &'a Row) -> Vec<Guarded<'a>> {
    let mut harmless = vec![row.no_devices.as_str()];
    harmless.extend(settings.allows_none.then_some(DRIVER_ONLY));
    for sharing in &row.sharing {
        if let Writes::Value(value) = sharing.scheme.writes {
            harmless.push(value);
        }
    }
    let mut keys = vec![Guarded {
        name: &row.variable,
        pattern: None,
        harmless,
    }];
    for variable in guarded_variables(row) {
        let pattern = variable.name.has_wildcard().then_some(variable.name);
        if pattern.is_some() || !settings.allows(variable.name.0) {
            keys.push(Guarded {
                name: variable.name.0,
                pattern,
                harmless: variable.harmless_values.to_vec(),
            });
        }
    }
    keys
}

impl Guarded<'_> {
    /// The keys of some data that it stands for. A pattern leaves out the main variable, which has its own values.
    fn keys_in<'d>(&'d self, data: &'d Value, settings: &Accelerators, row: &Row) -> Vec<&'d str> {
        let Some(pattern) = self.pattern else {
            return Vec::from_iter(data.get(self.name).map(|_| self.name));
        };
        let keys = entries(data).map(|(key, _)| key);
        keys.filter(|key| pattern.matches(key) && *key != row.variable && !settings.allows(key))
            .collect()
    }

    /// CEL that holds if a write gives this exact key a new value that is not harmless.
    fn gains_harmful_value(&self) -> String {
        let key = json!(self.name);
        let is_new = format!("{key} in {DATA} && {DATA}[?{key}] != {STORED}[?{key}]");
        if self.harmless.is_empty() {
            return is_new;
        }
        let plain = json!(self.harmless_values(false));
        let encoded = json!(self.harmless_values(true));
        format!(r#"{is_new} && !(object.data[{key}] in (request.kind.kind == "Secret" ? {encoded} : {plain}))"#)
    }

    /// The harmless values as they stand in the data of a ConfigMap or of a Secret.
    fn harmless_values(&self, is_secret: bool) -> Vec<String> {
        let stored = |value: &&str| {
            if is_secret {
                STANDARD.encode(value)
            } else {
                (*value).to_owned()
            }
        };
        self.harmless.iter().map(stored).collect()
    }
}

fn writers(settings: &Accelerators) -> Vec<&str> {
    settings
        .all_sharing()
        .flat_map(|sharing| &sharing.writers)
        .map(String::as_str)
        .collect()
}

/// Were its key taken out of a fraction's ConfigMap, a container would lose its limits, or keep its image's `all`.
fn guards_removal(settings: &Accelerators) -> bool {
    settings.sharing_that_writes(Writes::VariableFromConfigMap).is_some()
}

fn check<'a>(source: &Value, attributes: &'a Attributes<'a>, policies: Policies<'a>, report: &mut Report) {
    let Some(scope) = Scope::<Accelerators>::new(attributes, policies) else {
        return;
    };
    for setting in scope.deciding().iter().filter(|setting| setting.guards_sources) {
        let is_by_writer = match attributes.request.origin {
            Origin::Requested(user) | Origin::Expected(user) => writers(setting).contains(&user.username.as_str()),
            Origin::Existing => guards_removal(setting) && kai::is_fractions_source(text(&source["metadata"]["name"])),
        };
        for row in &setting.values.rows {
            let by = setting.with_alias(row.vendor.alias);
            if !is_by_writer && by.covers_namespace() {
                check_keys(source, &attributes.old_object()["data"], by, row, report);
            }
        }
    }
}

fn check_keys(source: &Value, stored: &Value, by: Setting<'_, Accelerators>, row: &Row, report: &mut Report) {
    let (data, kind) = (&source["data"], text(&source["kind"]));
    for guarded in guarded_keys(&by, row) {
        let harmless = guarded.harmless_values(kind == "Secret");
        let is_new =
            |key: &&str| data.get(key) != stored.get(key) && !harmless.iter().any(|value| value == text(&data[key]));
        if let Some(key) = guarded.keys_in(data, &by, row).into_iter().find(is_new) {
            let problem = format!(
                "the {kind} sets {}, by which an envFrom would get round the scheduler",
                printable(key, MAX_KEY_SHOWN)
            );
            let remedy = format!("remove that key, and request {} instead", row.vendor.usual_resource);
            report.deny(by, Issue::in_pod("source", problem).about(key).remedy(remedy));
        }
        let is_gone = |key: &&str| data.get(key).is_none();
        if guards_removal(&by)
            && let Some(key) = guarded.keys_in(stored, &by, row).into_iter().find(is_gone)
        {
            let problem = format!(
                "the {kind} loses {}, which only a sharing scheme's writers may remove",
                printable(key, MAX_KEY_SHOWN)
            );
            report.deny(
                by,
                Issue::in_pod("source", problem)
                    .about(key)
                    .remedy("leave that key, or delete the whole object"),
            );
        }
    }
}

/// Holds for just the writes in which [`check`] may find something, so that no other Secret is sent to Podusher.
pub(super) fn may_break(settings: &Accelerators) -> Option<Watched> {
    let mut exact = Vec::new();
    let mut patterns = Vec::new();
    for guarded in settings.rows.iter().flat_map(|row| guarded_keys(settings, row)) {
        match guarded.pattern {
            Some(pattern) => patterns.push(pattern),
            None => exact.push(guarded),
        }
    }
    if exact.is_empty() {
        return None;
    }
    let names: Vec<_> = exact.iter().map(|guarded| guarded.name).collect();

    // Most objects have none of the keys, and are done with after this one loop.
    let has_any = format!("{}.exists(k, k in {DATA})", json!(names));
    let changes: Vec<_> = exact.iter().map(Guarded::gains_harmful_value).collect();
    let mut test = format!("{has_any} && ({})", changes.join(" || "));
    if guards_removal(settings) {
        test = format!("{test} || {}.exists(k, k in {STORED} && !(k in {DATA}))", json!(names));
    }
    let mut cost = 2 * cost_of(&test) + COST_PER_NAME * names.len();

    if !patterns.is_empty() {
        let is_guarded = format!("{} && !{}", is_among("k", &[], patterns), is_among("k", &names, []));
        let mut scans = vec![scan(DATA, STORED, &is_guarded)];
        if guards_removal(settings) {
            scans.push(scan(STORED, DATA, &is_guarded));
        }
        test = format!("{test} || {}", scans.join(" || "));
        cost += scans.len() * MAX_SCANNED * MAX_COST_PER_KEY;
    }

    let writers = writers(settings);
    if !writers.is_empty() {
        test = format!(
            r#"({test}) && !(request.userInfo.?username.orValue("") in {})"#,
            json!(writers)
        );
    }
    Some(Watched::Test(test.into(), cost))
}

/// CEL that holds if a guarded key `k` of `scanned` has another value in `other`, or if there are too many to tell.
fn scan(scanned: &str, other: &str, is_guarded: &str) -> String {
    format!("size({scanned}) > {MAX_SCANNED} || {scanned}.exists(k, {is_guarded} && {scanned}[?k] != {other}[?k])")
}
