//! Works out the webhook entries that the policies need, and hands them to the registration.

mod cover;

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use podusher_api::Operator as Op;
use podusher_engine::{Calls, DEFAULT_NETWORK, NETWORKS, Namespace, Protected, Selector, Snapshot};
use podusher_webhook::{Entries, Entry};
use serde_json::json;

pub use self::cover::MAX_CALLS;
use self::cover::{Call, cover};
use crate::{
    admission::{POLICY_PATH, VALIDATE_PATH},
    operator::Operator,
};

pub async fn publish(operator: Arc<Operator>) {
    let Operator { host, flags, policies, namespaces, .. } = &*operator;
    let (mut changed, mut stop) = (policies.changed.subscribe(), namespaces.paused.subscribe());
    loop {
        changed.mark_unchanged();
        let (loaded, paused) = (policies.loaded(), *stop.borrow_and_update());
        // The emergency stop must work even when the policies cannot be read.
        if paused == Some(true) || (paused.is_some() && loaded.version > 0) {
            // Version zero is below that of every policy, so none counts as registered.
            let nothing = Snapshot::default();
            let (snapshot, version) =
                if paused == Some(true) { (&nothing, 0) } else { (&loaded.snapshot, loaded.version) };
            let (entries, widened) = plan(snapshot, &flags.mutator_path);
            operator.widened.store(widened, Ordering::Relaxed);
            host.set_entries(Some(Entries { version, urgent: paused == Some(true), ..entries }));
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        tokio::select! {
            _ = changed.changed() => {}
            _ = stop.changed() => {}
        }
    }
}

/// The entries for a snapshot, and whether they had to be widened.
fn plan(snapshot: &Snapshot, mutator_path: &str) -> (Entries, bool) {
    let mut widened = false;
    let mut entries = |stem: &str, needed: fn(&Calls) -> bool, template: Entry| {
        let calls = snapshot.policies().iter().filter(|policy| needed(&policy.calls())).filter_map(|policy| {
            let (namespaces, pods) = policy.selectors()?;
            // An entry with a condition of its own is narrow enough.
            let only_networks = policy.calls().only_networks.filter(|_| template.conditions.is_empty());
            Some(Call {
                fails_closed: policy.fails_closed(),
                namespaces: namespaces.clone(),
                pods: pods.clone(),
                only_networks,
            })
        });
        let (calls, wide) = cover(calls.collect());
        widened |= wide;
        let narrowed = calls.into_iter().filter_map(|call| narrow(template.clone(), call, snapshot.protected()));
        let name =
            |number| if number == 1 { format!("{stem}.podusher.dev") } else { format!("{stem}-{number}.podusher.dev") };
        narrowed.zip(1..).map(|(entry, number)| Entry { name: name(number), ..entry }).collect::<Vec<_>>()
    };
    let rule = |resource, operation| Entry::rule("", "v1", resource, &[operation]);
    let new_containers = |path: &str| Entry {
        path: path.into(),
        rules: vec![rule("pods", "CREATE"), rule("pods/ephemeralcontainers", "UPDATE")],
        ..Entry::default()
    };
    // An entry of its own, so that creations do not pay for the condition.
    let updates = Entry {
        path: VALIDATE_PATH.into(),
        rules: vec![rule("pods", "UPDATE")],
        conditions: vec![("changes-what-is-guarded", changes_what_is_guarded())],
        ..Entry::default()
    };
    let policies = Entry {
        name: "policies.podusher.dev".into(),
        path: POLICY_PATH.into(),
        rules: vec![Entry::rule("podusher.dev", "v1alpha1", "admissionpolicies", &["CREATE", "UPDATE"])],
        ..Entry::default()
    };
    let mutating = entries("pods", |calls| calls.mutate, new_containers(mutator_path));
    let mut validating = entries("pods", |calls| calls.validate, new_containers(VALIDATE_PATH));
    validating.extend(entries("updates", |calls| calls.update, updates));
    validating.push(policies);
    (Entries { mutating, validating, ..Entries::default() }, widened)
}

/// Limits an entry to one call, outside the protected namespaces.
fn narrow(mut entry: Entry, mut call: Call, protected: &Protected) -> Option<Entry> {
    if !protected.names().is_empty() {
        call.namespaces.require(Namespace::NAME_LABEL, Op::NotIn, protected.names());
    }
    let globs: Vec<_> = protected.globs().map(|glob| glob.replace('*', ".*").replace('?', ".")).collect();
    if !globs.is_empty() {
        entry.conditions.push(("not-protected", format!("!request.namespace.matches('^({})$')", globs.join("|"))));
    }
    if let Some(labels) = &call.only_networks {
        entry.rules.truncate(1);
        entry.conditions.push(("has-networks", has_networks(labels)));
    }
    (!call.namespaces.selects_nothing()).then(|| Entry {
        namespace_selector: label_selector(&call.namespaces),
        object_selector: label_selector(&call.pods),
        fails_closed: call.fails_closed,
        ..entry
    })
}

fn label_selector(selector: &Selector) -> LabelSelector {
    let terms = selector.requirements().into_iter().map(|term| LabelSelectorRequirement {
        key: term.key,
        operator: format!("{:?}", term.operator),
        values: Some(term.values).filter(|values| !values.is_empty()),
    });
    LabelSelector { match_expressions: (!selector.selects_everything()).then(|| terms.collect()), match_labels: None }
}

/// CEL that holds for a Pod with a network annotation, or with one of some labels set to true.
fn has_networks(labels: &BTreeSet<String>) -> String {
    let annotated = format!(
        "has(object.metadata.annotations) && {}.exists(k, k in object.metadata.annotations)",
        json!([NETWORKS, DEFAULT_NETWORK])
    );
    let is_true = "k in object.metadata.labels && object.metadata.labels[k].matches('^(?i)true$')";
    if labels.is_empty() {
        annotated
    } else {
        format!("{annotated} || has(object.metadata.labels) && {}.exists(k, {is_true})", json!(labels))
    }
}

/// CEL that holds when an update changes an image, or an annotation that asks for devices or networks.
fn changes_what_is_guarded() -> String {
    let images = |pod: &str, list: &str| format!("(has({pod}.spec.{list}) ? {pod}.spec.{list}.map(c, c.image) : [])");
    let swapped = ["containers", "initContainers"]
        .map(|list| format!("{} != {}", images("object", list), images("oldObject", list)));
    let annotations = |pod| format!("(has({pod}.metadata.annotations) ? {pod}.metadata.annotations : {{}})");
    let (new, old) = (annotations("object"), annotations("oldObject"));
    let guarded = format!(
        "k.startsWith('cdi.k8s.io') || k.startsWith('nvidia.cdi.k8s.io') || k in ['{NETWORKS}', '{DEFAULT_NETWORK}']"
    );
    let differs =
        |from: &str, to: &str| format!("{from}.exists(k, ({guarded}) && !(k in {to} && {to}[k] == {from}[k]))");
    format!("{} || ({new} != {old} && ({} || {}))", swapped.join(" || "), differs(&new, &old), differs(&old, &new))
}

#[cfg(test)]
mod tests {
    use podusher_engine::Policy;
    use serde_json::Value;

    use super::*;

    /// Each Pod entry as its path, name and failure policy.
    fn outline(spec: &Value) -> Vec<String> {
        let snapshot = Snapshot::new([Policy::compile("p", spec).into()], Protected::new(["kube-system"]).unwrap());
        let Entries { mutating, mut validating, .. } = plan(&snapshot, "/mutate").0;
        assert!(validating.pop().is_some_and(|policies| !policies.fails_closed));
        let line = |entry: &Entry| {
            format!("{} {} {}", entry.path, entry.name.replace(".podusher.dev", ""), entry.fails_closed)
        };
        mutating.iter().chain(&validating).map(line).collect()
    }

    #[test]
    fn a_policy_gets_only_the_calls_that_it_needs() {
        let guard = json!({"securityContext": {}});
        assert_eq!(
            outline(&json!({"features": guard})),
            ["/mutate pods true", "/validate pods true", "/validate updates true"]
        );
        assert_eq!(
            outline(&json!({"mode": "Warn", "features": guard})),
            ["/validate pods false", "/validate updates false"]
        );
        assert_eq!(
            outline(&json!({"failurePolicy": "Ignore", "features": {"defaultScheduler": {}}})),
            ["/mutate pods false"]
        );
    }

    #[test]
    fn a_policy_that_can_match_nothing_gets_none() {
        let selecting = |labels| json!({"features": {"securityContext": {}}, "match": {"namespaceSelector": {"matchLabels": labels}}});
        for spec in
            [json!({}), selecting(json!({"a": "not valid"})), selecting(json!({Namespace::NAME_LABEL: "kube-system"}))]
        {
            assert_eq!(outline(&spec), [""; 0], "{spec}");
        }
    }
}
