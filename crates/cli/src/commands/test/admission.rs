//! Calls the engine as the API server would call the webhooks, with the input in place of the cluster.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use podusher_engine::{
    Effect, FactKey, Finding, Missing, Snapshot, User,
    evaluate::{
        Attempt, Decision, Effort, FactSource, Facts, Operation, Origin, Purpose, Request, decide, mutate,
        mutate_early, validate,
    },
    fill_defaults, is_dns_subdomain,
};
use serde_json::Value;

use super::workload::{Workload, check_metadata};
use crate::input::Object;

type Mutator = fn(&Snapshot, Request<'_>, &mut Value, &Facts, Effort) -> Attempt<Decision>;

pub struct Admission {
    snapshot: Snapshot,
    facts: Facts,
    /// What the input left open, and a policy depends on.
    assumptions: BTreeSet<String>,
}

impl Admission {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            facts: Facts::default(),
            assumptions: BTreeSet::new(),
        }
    }

    pub fn into_assumptions(self) -> BTreeSet<String> {
        self.assumptions
    }

    /// Takes a Namespace, a Node or a network for the cluster's. A network that names no namespace gets `namespace`.
    pub fn add_if_fact(&mut self, object: &mut Object, namespace: &str) -> Result<()> {
        let metadata = &object.json["metadata"];
        if object.kind() == "NetworkAttachmentDefinition" && metadata.is_object() && metadata["namespace"].is_null() {
            object.json["metadata"]["namespace"] = namespace.into();
        }
        let Some(key) = FactKey::of(&object.json) else {
            return Ok(());
        };
        // Another group may have a kind of the same name.
        if object.known_kind().is_none() {
            return Ok(());
        }
        check_metadata(&object.json).context(object.place.clone())?;
        ensure!(
            is_dns_subdomain(object.name()),
            "{}: metadata.name: is missing, or not a valid name",
            object.place
        );
        self.facts.assume(key, Some(&object.json));
        Ok(())
    }

    /// The decision of all the webhooks, and the Pod as it would be stored.
    pub fn admit(&mut self, workload: &Workload, user: &User) -> (Decision, Value) {
        if user.username.is_empty() && self.exempts_by_requester() {
            let assumption = "whoever creates a bare Pod has no exemption by user or group; say who with --as";
            self.assumptions.insert(assumption.to_owned());
        }
        let now = jiff::Timestamp::now();
        let request = Request::new(&workload.namespace, Operation::Create, Origin::Requested(user), now);
        let (early, mut pod) = self.call_mutating(mutate_early, request, &workload.pod);
        if early.is_denied() {
            return (early, pod);
        }
        for scheme in self.snapshot.imitate_sharing_webhooks(&mut pod) {
            self.assumptions.insert(format!(
                "{scheme}'s webhook has given each share of a GPU what it usually does"
            ));
        }
        fill_defaults(&mut pod);

        let (mut decision, mut pod) = self.call_mutating(mutate, request, &pod);
        add_early_findings(early, &mut decision);
        if decision.is_denied() {
            return (decision, pod);
        }
        // The API server fills defaults into what a webhook has added.
        fill_defaults(&mut pod);

        // The API server calls again when another webhook has changed the Pod, so that should change nothing.
        let (second, mut again) = self.call_mutating(mutate, request, &pod);
        fill_defaults(&mut again);
        if again != pod {
            decision.findings.extend(changes_as_warnings(second.findings));
        }

        let validation = self.call(|snapshot, facts| validate(snapshot, request, &pod, facts, Effort::Full));
        decision.findings.extend(validation.findings);
        (decision, pod)
    }

    fn call_mutating(&mut self, webhook: Mutator, request: Request<'_>, sent: &Value) -> (Decision, Value) {
        self.call(|snapshot, facts| {
            let mut pod = sent.clone();
            webhook(snapshot, request, &mut pod, facts, Effort::Full).map(|decision| (decision, pod))
        })
    }

    fn call<T>(&mut self, webhook: impl Fn(&Snapshot, &Facts) -> Attempt<T>) -> T {
        let mut source = NotInInput {
            snapshot: &self.snapshot,
            assumptions: &mut self.assumptions,
        };
        let evaluation = |facts: &Facts, _| webhook(&self.snapshot, facts);
        let answer = decide(evaluation, Effort::Full, &mut source, &mut self.facts).now_or_never();
        answer.unwrap_or_else(|| unreachable!("with the input for a cluster, nothing is waited for"))
    }

    fn exempts_by_requester(&self) -> bool {
        for policy in self.snapshot.policies() {
            for exemption in policy.exemptions() {
                if exemption.users.is_some() || exemption.groups.is_some() {
                    return true;
                }
            }
        }
        false
    }
}

/// Takes whatever the input lacks to be absent from the cluster, and notes that.
struct NotInInput<'a> {
    snapshot: &'a Snapshot,
    assumptions: &'a mut BTreeSet<String>,
}

impl FactSource for NotInInput<'_> {
    async fn supply(&mut self, missing: Missing, _: Purpose, facts: &mut Facts) {
        for key in missing.0 {
            if !matches!(key, FactKey::Namespace(_)) {
                self.assumptions
                    .insert(format!("{key} does not exist, since it is not in the input"));
            } else if self.snapshot.policies().iter().any(|policy| policy.reads_namespace()) {
                self.assumptions
                    .insert(format!("{key} has no labels, since it is not in the input"));
            }
            facts.assume(key, None);
        }
    }
}

/// As the API server does, it says once what both calls say. A denied Pod has no changes.
fn add_early_findings(mut early: Decision, decision: &mut Decision) {
    let is_denied = decision.is_denied();
    early.findings.retain(|finding| {
        let is_moot = is_denied && finding.effect.is_change();
        !is_moot && !decision.findings.contains(finding)
    });
    decision.findings.splice(..0, early.findings);
}

fn changes_as_warnings(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.retain(|finding| finding.effect.is_change());
    for finding in &mut findings {
        finding.effect = Effect::Warn;
        finding.remedy = "that happens only on a second call, so reorder the rules".into();
    }
    findings
}
