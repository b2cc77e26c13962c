//! Selectors and exemptions as CEL that the API server runs. Names are written as JSON, so they stay data.

use std::collections::BTreeMap;

use podusher_api::Operator;
use serde_json::json;

use crate::{model::exemption::Exemption, model::selector::Selector, review::settled::CONTAINERS};

/// A member of more groups is not taken for exempt, which bounds the loop.
const MAX_GROUPS: usize = 256;

/// Whoever adds an ephemeral container can forge the rest of the request, so a stored Pod speaks for itself.
const SERVICE_ACCOUNT: &str = r#"(oldObject == null ? object : oldObject).spec.?serviceAccountName.orValue("default")"#;
const GROUPS: &str = "request.userInfo.?groups.orValue([])";

pub(super) fn all_of(tests: &[String]) -> String {
    if tests.is_empty() {
        "true".into()
    } else {
        format!("({})", tests.join(" && "))
    }
}

pub(super) fn any_of(tests: &[String]) -> String {
    if tests.is_empty() {
        "false".into()
    } else {
        format!("({})", tests.join(" || "))
    }
}

/// Holds if the map `labels` passes the selector.
pub(super) fn passes(selector: &Selector, labels: &str) -> String {
    let mut tests = Vec::new();
    for term in selector.requirements() {
        let (key, values) = (json!(term.key), json!(term.values));
        tests.push(match term.operator {
            Operator::In => format!("{key} in {labels} && {labels}[{key}] in {values}"),
            Operator::NotIn => format!("!({key} in {labels} && {labels}[{key}] in {values})"),
            Operator::Exists => format!("{key} in {labels}"),
            Operator::DoesNotExist => format!("!({key} in {labels})"),
        });
    }
    all_of(&tests)
}

/// Holds if an exemption's ServiceAccounts, users and groups fit, and its list of namespaces. `None` if it has none of
/// the first three.
pub(super) fn fits_requester(exemption: &Exemption) -> Option<String> {
    let source = &exemption.source;
    let mut tests = Vec::new();
    if let Some(accounts) = &source.service_accounts {
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for (namespace, name) in accounts.iter().filter_map(|account| account.split_once('/')) {
            by_namespace.entry(namespace).or_default().push(name);
        }
        let accounts = json!(by_namespace);
        tests.push(format!(
            "{SERVICE_ACCOUNT} in {accounts}[?request.namespace].orValue([])"
        ));
    }
    if let Some(users) = &source.users {
        tests.push(format!(r#"request.userInfo.?username.orValue("") in {}"#, json!(users)));
    }
    if let Some(groups) = &source.groups {
        // A map, since looking through a list costs its length.
        let groups: BTreeMap<_, _> = groups.iter().map(|group| (group, true)).collect();
        let groups = json!(groups);
        tests.push(format!(
            "size({GROUPS}) <= {MAX_GROUPS} && {GROUPS}.exists(g, g in {groups})"
        ));
    }
    if tests.is_empty() {
        return None;
    }
    tests.extend(fits_namespace_list(exemption));
    Some(all_of(&tests))
}

fn fits_namespace_list(exemption: &Exemption) -> Option<String> {
    let names = exemption.source.namespaces.as_ref()?;
    Some(format!("request.namespace in {}", json!(names)))
}

/// Holds if an exemption could lift anything from a new Pod, at any time. The two are maps of labels.
pub(super) fn may_fit(exemption: &Exemption, namespace_labels: &str, pod_labels: &str) -> String {
    let mut tests = vec![
        passes(&exemption.namespace_selector, namespace_labels),
        passes(&exemption.pod_selector, pod_labels),
    ];
    tests.extend(fits_requester(exemption).or_else(|| fits_namespace_list(exemption)));
    if let Some(globs) = &exemption.source.images {
        let starts: Vec<_> = globs.iter().filter_map(|glob| glob.split(['*', '?']).next()).collect();
        tests.push(format!(
            r#"{CONTAINERS}.exists(c, {}.exists(start, c.?image.orValue("").startsWith(start)))"#,
            json!(starts)
        ));
    }
    let fits = all_of(&tests);
    match exemption.source.groups {
        Some(_) => format!("({fits} || size({GROUPS}) > {MAX_GROUPS})"),
        None => fits,
    }
}
