//! Works out the webhook entries that the policies need, and hands them to the registration.

mod cover;

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use podusher_api::Operator as Op;
use podusher_engine::{
    Calls, DEFAULT_NETWORK, NETWORKS, Namespace, Protected, Selector, Snapshot, reviewed_annotations,
};
use podusher_webhook::{Entries, Entry};
use serde_json::json;

pub use self::cover::MAX_CALLS;
use self::cover::{Call, cover};
use crate::{
    admission::{POLICY_PATH, VALIDATE_PATH},
    operator::Operator,
    revision,
};

/// Raising the revision is a write of both configurations, so it waits for a burst of changes to end, up to this long.
const MAX_GATHERING: Duration = Duration::from_secs(10);

pub async fn publish(operator: Arc<Operator>) {
    let Operator {
        host,
        flags,
        policies,
        namespaces,
        ..
    } = &*operator;
    let (mut changed, mut stop) = (policies.changed.subscribe(), namespaces.paused.subscribe());
    let (mut crew, mut lowest_level) = (host.crew(), host.lowest_level());
    // The entries without their revision, for which version of the policies, and since when.
    let mut planned = (Entries::default(), 0, Instant::now());
    let mut published: Option<(Entries, bool, Instant)> = None;
    loop {
        changed.mark_unchanged();
        let (loaded, paused, level) = (
            policies.loaded(),
            *stop.borrow_and_update(),
            *lowest_level.borrow_and_update(),
        );
        let mut peers = crew.borrow_and_update().serving.clone();
        peers.remove(&host.replica);
        let mut is_gathering = false;
        if paused == Some(true) {
            // The emergency stop must work even when the policies cannot be read. Version zero is below every
            // policy's revision, so none counts as registered.
            let entries = Entries {
                urgent: true,
                ..plan(&Snapshot::default(), &flags.mutator_path).0
            };
            operator.widened.store(false, Ordering::Relaxed);
            if host.entries().as_deref() != Some(&entries) {
                host.set_entries(Some(entries));
            }
            (planned.1, published) = (0, None);
        } else if let (Some(false), Some(level), 1..) = (paused, level, loaded.version) {
            if planned.1 != loaded.version {
                let (entries, widened) = plan(&loaded.snapshot, &flags.mutator_path);
                operator.widened.store(widened, Ordering::Relaxed);
                planned = (entries, loaded.version, Instant::now());
            }
            let version = revision::required(&loaded, &peers, |name| policies.is_ready(name, &loaded));
            let wanted = Entries {
                version,
                ..planned.0.clone()
            };
            let with_revision = level >= revision::LEVEL;
            let quiet = Duration::from_millis(10) * u32::try_from(loaded.by_name.len().min(100)).unwrap_or(100);
            let is_due = published.as_ref().is_none_or(|(known, had_revision, at)| {
                let is_same_shape = *had_revision == with_revision
                    && Entries {
                        version,
                        ..known.clone()
                    } == wanted;
                let only_rises = is_same_shape && known.version < version;
                is_gathering = only_rises && planned.2.elapsed() < quiet && at.elapsed() < MAX_GATHERING;
                !(is_gathering || (is_same_shape && known.version == version))
            });
            if is_due {
                host.set_entries(Some(if with_revision {
                    ask_for_revision(wanted.clone())
                } else {
                    wanted.clone()
                }));
                published = Some((wanted, with_revision, Instant::now()));
            }
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
        if !is_gathering {
            tokio::select! {
                _ = changed.changed() => {}
                _ = stop.changed() => {}
                _ = crew.changed() => {}
                _ = lowest_level.changed() => {}
            }
        }
    }
}

fn ask_for_revision(mut entries: Entries) -> Entries {
    for entry in entries
        .mutating
        .iter_mut()
        .chain(&mut entries.validating)
        .filter(|entry| entry.path != POLICY_PATH)
    {
        entry.path = revision::path_with(&entry.path, entries.version);
    }
    entries
}

/// The entries for a snapshot, and whether they had to be widened.
fn plan(snapshot: &Snapshot, mutator_path: &str) -> (Entries, bool) {
    let mut widened = false;
    let mut entries = |stem: &str, needed: fn(&Calls) -> bool, template: Entry| {
        let calls = snapshot
            .policies()
            .iter()
            .filter(|policy| needed(&policy.calls()))
            .filter_map(|policy| {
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
        let narrowed = calls
            .into_iter()
            .filter_map(|call| narrow(template.clone(), call, snapshot.protected()));
        let name = |number| {
            if number == 1 {
                format!("{stem}.podusher.dev")
            } else {
                format!("{stem}-{number}.podusher.dev")
            }
        };
        narrowed
            .zip(1..)
            .map(|(entry, number)| Entry {
                name: name(number),
                ..entry
            })
            .collect::<Vec<_>>()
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
        rules: vec![Entry::rule(
            "podusher.dev",
            "v1alpha1",
            "admissionpolicies",
            &["CREATE", "UPDATE"],
        )],
        ..Entry::default()
    };
    let mutating = entries("pods", |calls| calls.mutate, new_containers(mutator_path));
    let mut validating = entries("pods", |calls| calls.validate, new_containers(VALIDATE_PATH));
    validating.extend(entries("updates", |calls| calls.update, updates));
    validating.push(policies);
    (
        Entries {
            mutating,
            validating,
            ..Entries::default()
        },
        widened,
    )
}

/// Limits an entry to one call, outside the protected namespaces.
fn narrow(mut entry: Entry, mut call: Call, protected: &Protected) -> Option<Entry> {
    if !protected.names().is_empty() {
        call.namespaces
            .require(Namespace::NAME_LABEL, Op::NotIn, protected.names());
    }
    let globs: Vec<_> = protected
        .globs()
        .map(|glob| glob.replace('*', ".*").replace('?', "."))
        .collect();
    if !globs.is_empty() {
        entry.conditions.push((
            "not-protected",
            format!("!request.namespace.matches('^({})$')", globs.join("|")),
        ));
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
    let terms = selector
        .requirements()
        .into_iter()
        .map(|term| LabelSelectorRequirement {
            key: term.key,
            operator: format!("{:?}", term.operator),
            values: Some(term.values).filter(|values| !values.is_empty()),
        });
    LabelSelector {
        match_expressions: (!selector.selects_everything()).then(|| terms.collect()),
        match_labels: None,
    }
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
        format!(
            "{annotated} || has(object.metadata.labels) && {}.exists(k, {is_true})",
            json!(labels)
        )
    }
}

/// CEL that holds when an update changes an image, or an annotation that asks for devices or networks.
///
/// The API server's time for a loop grows with the square of its length, while a comparison is linear. So only short
/// lists are looped over. Any change in a longer one causes a call, and the engine then tells whether it matters.
fn changes_what_is_guarded() -> String {
    const MAX_LOOP: usize = 64;
    let either = |new: &str, old: &str, test: &str| {
        format!("({new} != {old} && (size({new}) > {MAX_LOOP} || size({old}) > {MAX_LOOP} || {test}))")
    };
    let mut tests = Vec::new();
    for list in ["containers", "initContainers"] {
        let [new, old] = ["object", "oldObject"].map(|pod| format!("{pod}.spec.?{list}.orValue([])"));
        tests.push(either(
            &new,
            &old,
            &format!("{new}.map(c, c.image) != {old}.map(c, c.image)"),
        ));
    }
    let [new, old] = ["object", "oldObject"].map(|pod| format!("{pod}.metadata.?annotations.orValue({{}})"));
    let reviewed = json!(reviewed_annotations().collect::<Vec<_>>());
    let differs = |from: &str, to: &str| {
        format!("{from}.exists(k, {to}[?k] != {from}[?k] && (k in {reviewed} || k.split('/')[0] in {reviewed}))")
    };
    tests.push(either(
        &new,
        &old,
        &format!("{} || {}", differs(&new, &old), differs(&old, &new)),
    ));
    tests.join(" || ")
}

#[cfg(test)]
mod tests {
    use podusher_engine::Policy;
    use serde_json::Value;

    use super::*;

    /// Each Pod entry as its path, name and failure policy.
    fn outline(spec: &Value) -> Vec<String> {
        let snapshot = Snapshot::new(
            [Policy::compile("p", spec).into()],
            Protected::new(["kube-system"]).unwrap(),
        );
        let Entries {
            mutating,
            mut validating,
            ..
        } = plan(&snapshot, "/mutate").0;
        assert!(validating.pop().is_some_and(|policies| !policies.fails_closed));
        let line = |entry: &Entry| {
            format!(
                "{} {} {}",
                entry.path,
                entry.name.replace(".podusher.dev", ""),
                entry.fails_closed
            )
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
        for spec in [
            json!({}),
            selecting(json!({"a": "not valid"})),
            selecting(json!({Namespace::NAME_LABEL: "kube-system"})),
        ] {
            assert_eq!(outline(&spec), [""; 0], "{spec}");
        }
    }
}
