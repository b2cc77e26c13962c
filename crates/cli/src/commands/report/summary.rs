//! Adds up what the policies make of each Pod.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use podusher_api::{ExemptionState, Mode};
use podusher_engine::{self as engine, Namespace, evaluate::Verdict, owner_name, text};
use serde::Serialize;
use serde_json::Value;

use crate::cluster::{Examiner, PolicyResult, Referred};

/// How a Pod stands with a policy that matches it. Later variants are graver.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Compliance {
    Pass,
    Changed,
    /// It is admitted only thanks to an exemption, with or without changes.
    Exempt,
    /// The policy could not be evaluated.
    Error,
    Denied,
}

/// One Pod under one policy.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub namespace: String,
    pub pod: String,
    pub owner: String,
    pub policy: String,
    #[serde(skip)]
    pub compliance: Compliance,
    /// The exemptions that the Pod needs.
    #[serde(skip)]
    pub exemptions: Vec<Arc<engine::Exemption>>,
    pub unless_exemption: Option<String>,
    pub findings: Vec<String>,
}

/// Numbers of Pods.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub pods: usize,
    pub pass: usize,
    pub changed: usize,
    pub denied: usize,
    pub exempt: usize,
    pub errors: usize,
}

#[derive(Serialize)]
pub struct NamespaceRow {
    pub name: String,
    /// Each Pod counts once, by its gravest result.
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Serialize)]
pub struct Row {
    pub namespace: String,
    pub policy: String,
    pub mode: Mode,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Serialize)]
pub struct Exemption {
    pub policy: String,
    pub name: String,
    /// For an Exemption object, the one in which it holds.
    pub namespace: Option<String>,
    /// Why an object gives nothing.
    pub void: Option<String>,
    pub reason: Option<String>,
    pub expires: Option<Timestamp>,
    pub expired: bool,
    /// How many need it. Absent if it depends on who created a Pod, which nothing records.
    pub pods: Option<usize>,
}

#[derive(Serialize)]
pub struct Report {
    pub time: Timestamp,
    /// The only one that was read, if not all were.
    pub namespace: Option<String>,
    /// Over the Pods that some policy matches, each by its gravest result.
    pub totals: Counts,
    /// Those with the most denials first.
    pub namespaces: Vec<NamespaceRow>,
    pub rows: Vec<Row>,
    pub denials: Vec<Record>,
    pub errors: Vec<Record>,
    pub referred: Referred,
    /// The namespaces that have Pods, none of which is under a policy.
    pub unguarded: Vec<String>,
    /// The first to expire come first.
    pub exemptions: Vec<Exemption>,
}

pub struct Summary {
    report: Report,
    modes: BTreeMap<String, Mode>,
    by_namespace_and_policy: BTreeMap<(String, String), Counts>,
    /// By namespace and Pod.
    gravest: BTreeMap<String, BTreeMap<String, Compliance>>,
    /// By policy, name, and whether it is an object.
    exemptions: BTreeMap<(String, String, bool), Exemption>,
}

impl Compliance {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Exempt => "exempt",
            Self::Error => "error",
            Self::Changed => "changed",
            Self::Denied => "denied",
        }
    }
}

impl Record {
    pub fn new(pod: &Value, result: &PolicyResult<'_>) -> Self {
        let compliance = match result.violation() {
            Some(Verdict::Denied) => Compliance::Denied,
            _ if result.has_error() => Compliance::Error,
            _ if !result.needed_exemptions().is_empty() => Compliance::Exempt,
            Some(Verdict::Changed) => Compliance::Changed,
            None => Compliance::Pass,
        };
        Self {
            namespace: text(&pod["metadata"]["namespace"]).to_owned(),
            pod: text(&pod["metadata"]["name"]).to_owned(),
            owner: owner_name(pod),
            policy: result.policy().name().to_owned(),
            compliance,
            exemptions: result.needed_exemptions().to_vec(),
            unless_exemption: result.unless_exemption().map(str::to_owned),
            findings: result.findings(),
        }
    }
}

fn key_of(policy: &str, exemption: &engine::Exemption) -> (String, String, bool) {
    (
        policy.to_owned(),
        exemption.name().to_owned(),
        exemption.policy().is_some(),
    )
}

impl Counts {
    fn add(&mut self, compliance: Compliance) {
        self.pods += 1;
        match compliance {
            Compliance::Pass => self.pass += 1,
            Compliance::Exempt => self.exempt += 1,
            Compliance::Error => self.errors += 1,
            Compliance::Changed => self.changed += 1,
            Compliance::Denied => self.denied += 1,
        }
    }
}

impl Summary {
    /// A report for one team shows no other's exemptions.
    pub fn new(examiner: &Examiner<'_>, team: Option<(&str, &Namespace)>, now: Timestamp) -> Self {
        let mut modes = BTreeMap::new();
        let mut all = Vec::new();
        for policy in examiner.policies() {
            modes.insert(policy.name().to_owned(), policy.mode());
            if team.is_none_or(|(_, namespace)| policy.selects(namespace)) {
                all.extend(policy.exemptions().map(|own| (policy.name(), own, None)));
            }
        }
        for object in examiner.exemptions().iter() {
            let (state, message) = examiner.exemptions().state_of(object, examiner.snapshot(), now);
            let void = message.filter(|_| state == ExemptionState::Void);
            all.push((object.policy().unwrap_or_default(), object, void));
        }
        let mut exemptions = BTreeMap::new();
        for (policy, exemption, void) in all {
            if team.is_some_and(|(_, namespace)| !exemption.reaches(namespace)) {
                continue;
            }
            let row = Exemption {
                policy: policy.to_owned(),
                name: exemption.name().to_owned(),
                namespace: exemption.policy().map(|_| exemption.namespace().to_owned()),
                void,
                reason: exemption.source.reason.clone(),
                expires: exemption.source.expires,
                expired: exemption.has_expired(now),
                pods: (!exemption.depends_on_requester()).then_some(0),
            };
            exemptions.insert(key_of(policy, exemption), row);
        }
        let report = Report {
            time: Timestamp::from_second(now.as_second()).unwrap_or(now),
            namespace: team.map(|(name, _)| name.to_owned()),
            totals: Counts::default(),
            namespaces: Vec::new(),
            rows: Vec::new(),
            denials: Vec::new(),
            errors: Vec::new(),
            referred: Referred::default(),
            unguarded: Vec::new(),
            exemptions: Vec::new(),
        };
        Self {
            report,
            modes,
            by_namespace_and_policy: BTreeMap::new(),
            gravest: BTreeMap::new(),
            exemptions,
        }
    }

    pub fn add(&mut self, record: Record) {
        let key = (record.namespace.clone(), record.policy.clone());
        self.by_namespace_and_policy
            .entry(key)
            .or_default()
            .add(record.compliance);
        let pods = self.gravest.entry(record.namespace.clone()).or_default();
        let gravest = pods.entry(record.pod.clone()).or_insert(record.compliance);
        *gravest = record.compliance.max(*gravest);
        for exemption in &record.exemptions {
            if let Some(Exemption { pods: Some(pods), .. }) =
                self.exemptions.get_mut(&key_of(&record.policy, exemption))
            {
                *pods += 1;
            }
        }
        match record.compliance {
            Compliance::Denied => self.report.denials.push(record),
            Compliance::Error => self.report.errors.push(record),
            Compliance::Pass | Compliance::Exempt | Compliance::Changed => {}
        }
    }

    pub fn finish(self) -> Report {
        let mut report = self.report;
        for (name, pods) in self.gravest {
            let mut counts = Counts::default();
            for compliance in pods.into_values() {
                counts.add(compliance);
                report.totals.add(compliance);
            }
            report.namespaces.push(NamespaceRow { name, counts });
        }
        let most_denials_first = |row: &NamespaceRow| std::cmp::Reverse((row.counts.denied, row.counts.pods));
        report.namespaces.sort_by_key(most_denials_first);
        for ((namespace, policy), counts) in self.by_namespace_and_policy {
            report.rows.push(Row {
                mode: self.modes.get(&policy).copied().unwrap_or_default(),
                namespace,
                policy,
                counts,
            });
        }
        report.exemptions = self.exemptions.into_values().collect();
        report
            .exemptions
            .sort_by_key(|exemption| exemption.expires.unwrap_or(Timestamp::MAX));
        report
    }
}
