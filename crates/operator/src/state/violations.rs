//! The violations that an audit keeps.
//!
//! Where they do not all fit, what goes is first a change rather than a denial, and then the last one of whichever
//! policy and namespace have the most. So neither a flood of fills nor one large tenant hides what is denied elsewhere.

use std::collections::BTreeMap;

use podusher_engine::{
    Finding,
    evaluate::{Examination, Verdict},
    printable, text,
};
use serde_json::Value;

const MAX_VIOLATIONS: usize = 5000;
const MAX_VIOLATIONS_PER_POLICY: usize = 1000;
const MAX_FINDINGS_IN_MESSAGE: usize = 20;
const MAX_MESSAGE: usize = 1000;

/// A Pod that one policy would change or refuse.
#[derive(Clone)]
pub struct Violation {
    pub policy: String,
    pub namespace: String,
    pub pod: String,
    pub uid: String,
    pub verdict: Verdict,
    pub message: String,
    /// An exemption that may have covered whoever created the Pod.
    pub unless_exemption: Option<String>,
}

impl Violation {
    pub fn new(pod: &Value, examination: &Examination<'_>, verdict: Verdict) -> Self {
        let metadata = &pod["metadata"];
        let findings = examination.findings.iter().take(MAX_FINDINGS_IN_MESSAGE);
        let messages: Vec<_> = findings.map(Finding::describe).collect();
        Self {
            policy: examination.policy.name().into(),
            namespace: text(&metadata["namespace"]).into(),
            pod: text(&metadata["name"]).into(),
            uid: text(&metadata["uid"]).into(),
            verdict,
            message: printable(&messages.join(". "), MAX_MESSAGE),
            unless_exemption: examination.unless_exemption().map(str::to_owned),
        }
    }
}

/// The violations of one policy that have one verdict.
#[derive(Default)]
struct Group {
    by_namespace: BTreeMap<String, Vec<Violation>>,
    count: usize,
}

#[derive(Default)]
pub struct Violations {
    /// By verdict and policy, so denials come first. None is empty.
    groups: BTreeMap<(Verdict, String), Group>,
    count: usize,
}

impl Violations {
    pub fn add(&mut self, violation: Violation) {
        let policy = violation.policy.clone();
        let group = self.groups.entry((violation.verdict, policy.clone())).or_default();
        let namespace = group.by_namespace.entry(violation.namespace.clone());
        namespace.or_default().push(violation);
        group.count += 1;
        self.count += 1;

        if let Some(key) = self.group_to_shrink(&policy) {
            self.drop_one_of(&key);
        }
    }

    /// The group that must give up a violation, now that `policy` has one more. `None` while all fit.
    fn group_to_shrink(&self, policy: &str) -> Option<(Verdict, String)> {
        let changes = (Verdict::Changed, policy.to_owned());
        let denials = (Verdict::Denied, policy.to_owned());
        let changed = self.count_of(&changes);
        if changed + self.count_of(&denials) > MAX_VIOLATIONS_PER_POLICY {
            return Some(if changed > 0 { changes } else { denials });
        }
        if self.count <= MAX_VIOLATIONS {
            return None;
        }
        // Changes sort after denials, so any group of them goes first.
        let groups = self.groups.iter();
        let (largest, _) = groups.max_by_key(|((verdict, _), group)| (*verdict, group.count))?;
        Some(largest.clone())
    }

    fn count_of(&self, key: &(Verdict, String)) -> usize {
        self.groups.get(key).map_or(0, |group| group.count)
    }

    fn drop_one_of(&mut self, key: &(Verdict, String)) {
        let Some(group) = self.groups.get_mut(key) else { return };
        let Some(largest) = group.by_namespace.values_mut().max_by_key(|kept| kept.len()) else {
            return;
        };
        let Some(dropped) = largest.pop() else { return };
        if largest.is_empty() {
            group.by_namespace.remove(&dropped.namespace);
        } else if largest.capacity() > 2 * largest.len() {
            // Each namespace in turn may once have had them all.
            largest.shrink_to_fit();
        }
        group.count -= 1;
        self.count -= 1;
        if group.count == 0 {
            self.groups.remove(key);
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Denials first.
    pub fn iter(&self) -> impl Iterator<Item = &Violation> {
        self.groups
            .values()
            .flat_map(|group| group.by_namespace.values().flatten())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(kept: &mut Violations, count: usize, verdict: Verdict, policy: &str, namespace: &str) {
        for _ in 0..count {
            kept.add(Violation {
                policy: policy.into(),
                namespace: namespace.into(),
                pod: String::new(),
                uid: String::new(),
                verdict,
                message: String::new(),
                unless_exemption: None,
            });
        }
    }

    fn count(kept: &Violations, verdict: Verdict, namespace: &str) -> usize {
        kept.iter()
            .filter(|violation| violation.verdict == verdict && violation.namespace == namespace)
            .count()
    }

    #[test]
    fn denials_are_kept_before_changes_and_each_namespace_gets_its_share() {
        let mut kept = Violations::default();
        add(&mut kept, 20_000, Verdict::Changed, "p", "a");
        add(&mut kept, 5, Verdict::Changed, "p", "b");
        add(&mut kept, 10, Verdict::Denied, "p", "z");
        assert_eq!(kept.iter().next().unwrap().verdict, Verdict::Denied);
        assert_eq!(["a", "b"].map(|name| count(&kept, Verdict::Changed, name)), [985, 5]);

        add(&mut kept, 3000, Verdict::Denied, "p", "a");
        add(&mut kept, 3000, Verdict::Denied, "p", "b");
        assert_eq!(
            ["a", "b", "z"].map(|name| count(&kept, Verdict::Denied, name)),
            [495, 495, 10]
        );
        assert_eq!((kept.count(), kept.iter().count()), (1000, 1000));
    }

    #[test]
    fn one_policys_denials_are_kept_however_many_changes_others_have() {
        let mut kept = Violations::default();
        for policy in 0..8 {
            add(&mut kept, 1000, Verdict::Changed, &policy.to_string(), "a");
        }
        add(&mut kept, 900, Verdict::Denied, "late", "z");
        assert_eq!((count(&kept, Verdict::Denied, "z"), kept.count()), (900, 5000));
    }
}
