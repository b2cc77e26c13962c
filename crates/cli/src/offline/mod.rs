//! `test`: both webhooks' work, on files.

mod workload;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, ensure};
use podusher_engine::{
    Decision, Effect, FactKey, Facts, Missing, Operation, Policy, Protected, Request, Snapshot, User, is_dns_subdomain,
};
use serde::Serialize;
use serde_json::{Value, json};

use self::workload::Workload;
use crate::{
    args::{Global, Test},
    input,
    output::{self, Colour},
};

/// The shortest diff takes quadratic time to find. After this long, a Pod gets one that is correct but longer.
const DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Serialize)]
struct Outcome {
    object: String,
    source: String,
    verdict: &'static str,
    denial: Option<String>,
    warnings: Vec<String>,
    findings: Vec<String>,
    patch: Value,
    /// The Pod as it would be stored. It is kept only for output as data.
    pod: Option<Value>,
    /// What text output shows in its place.
    #[serde(skip)]
    diff: String,
}

pub fn test(global: &Global, test: &Test) -> Result<bool> {
    let mut objects = input::read(&test.policy)?;
    let snapshot = Snapshot::new(
        input::policies(&objects)?,
        Protected::new(test.protected_namespaces.split(','))?,
    );
    let first_file = objects.len();
    objects.extend(input::read(&test.files)?);
    let namespace = global.namespace.as_deref().unwrap_or("default");

    let mut facts = Facts::default();
    for object in &mut objects {
        if object.kind() == "NetworkAttachmentDefinition"
            && object.json["metadata"].is_object()
            && object.json["metadata"]["namespace"].is_null()
        {
            object.json["metadata"]["namespace"] = namespace.into();
        }
        if let Some(key) = FactKey::of(&object.json).filter(|_| object.known_kind().is_some()) {
            workload::check_metadata(&object.json).context(object.place.clone())?;
            ensure!(
                is_dns_subdomain(object.name()),
                "{}: metadata.name: is missing, or not a valid name",
                object.place
            );
            facts.insert(key, Ok(Some(&object.json)));
        }
    }
    let (mut outcomes, mut assumptions) = (Vec::new(), BTreeSet::new());
    for object in &objects[first_file..] {
        let Some(workload) = Workload::from(object, namespace).context(object.place.clone())? else {
            continue;
        };
        let user = test.user.clone().map(|username| User {
            username,
            groups: [test.groups.clone(), vec!["system:authenticated".into()]].concat(),
            ..User::default()
        });
        let user = user.or(workload.creator.clone()).unwrap_or_default();
        let mut by_requester = snapshot.policies().iter().flat_map(|policy| policy.exemptions());
        if user.username.is_empty()
            && by_requester.any(|exemption| exemption.users.is_some() || exemption.groups.is_some())
        {
            assumptions
                .insert("whoever creates a bare Pod has no exemption by user or group; say who with --as".to_owned());
        }
        let (decision, pod) = loop {
            match admit(&snapshot, &workload, &user, &facts) {
                Ok(admitted) => break admitted,
                Err(missing) => assume(&snapshot, missing, &mut facts, &mut assumptions),
            }
        };
        let mut outcome = Outcome::new(workload.title, object.place.clone(), &decision, pod);
        if global.output.is_none()
            && let Some(pod) = outcome.pod.take()
        {
            outcome.diff = diff(&workload.pod, &pod);
        }
        outcomes.push(outcome);
    }
    ensure!(!outcomes.is_empty(), "there is no Pod or workload in the files");
    let all_admitted = outcomes.iter().all(|outcome| outcome.denial.is_none());
    match global.output {
        Some(format) => output::data(format, &into_data(outcomes, &assumptions)),
        None => print(&outcomes, &assumptions),
    }
    Ok(all_admitted)
}

fn admit(snapshot: &Snapshot, workload: &Workload, user: &User, facts: &Facts) -> Result<(Decision, Value), Missing> {
    let request = Request {
        namespace: &workload.namespace,
        operation: Operation::Create,
        user: Some(user),
        dry_run: false,
        now: jiff::Timestamp::now(),
    };
    let mut pod = workload.pod.clone();
    let mut decision = snapshot.mutate(request, &mut pod, facts)?;
    if !decision.is_denied() {
        // The API server fills defaults into what a webhook has added.
        podusher_engine::fill_defaults(&mut pod);
        // The API server calls again when another webhook has changed the Pod, so the result should be at rest.
        let mut again = pod.clone();
        let second = snapshot.mutate(request, &mut again, facts)?;
        podusher_engine::fill_defaults(&mut again);
        for mut finding in second
            .findings
            .into_iter()
            .filter(|finding| again != pod && finding.effect.is_change())
        {
            (finding.effect, finding.remedy) = (
                Effect::Warn,
                "that happens only on a second call, so reorder the rules".into(),
            );
            decision.findings.push(finding);
        }
        decision
            .findings
            .extend(snapshot.validate(request, &pod, facts)?.findings);
    }
    Ok((decision, pod))
}

fn assume(snapshot: &Snapshot, missing: Missing, facts: &mut Facts, assumptions: &mut BTreeSet<String>) {
    for key in missing.0 {
        let assumed = match key {
            FactKey::Namespace(_)
                if !snapshot
                    .policies()
                    .iter()
                    .map(AsRef::as_ref)
                    .any(Policy::reads_namespace) =>
            {
                None
            }
            FactKey::Namespace(_) => Some("has no labels"),
            _ => Some("does not exist"),
        };
        assumptions.extend(assumed.map(|assumed| format!("{key} {assumed}, since it is not in the input")));
        facts.insert(key, Ok(None));
    }
}

impl Outcome {
    fn new(object: String, source: String, decision: &Decision, pod: Value) -> Self {
        let denial = decision.denial();
        let (verdict, patch, pod) = match (&denial, decision.patch.is_empty()) {
            (Some(_), _) => ("denied", json!([]), None),
            (None, unchanged) => (
                if unchanged { "admitted" } else { "changed" },
                json!(decision.patch),
                Some(pod),
            ),
        };
        let findings = decision.listed(|_| true);
        Self {
            object,
            source,
            verdict,
            denial,
            warnings: decision.warnings(),
            findings,
            patch,
            pod,
            diff: String::new(),
        }
    }
}

fn diff(before: &Value, after: &Value) -> String {
    if before == after {
        return String::new();
    }
    let (before, after) = (podusher_yaml::to_string(before), podusher_yaml::to_string(after));
    let diff = similar::TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(&before, &after);
    diff.unified_diff().context_radius(2).to_string()
}

/// Converts one outcome at a time, so that the Pods are never all held twice.
fn into_data(outcomes: Vec<Outcome>, assumptions: &BTreeSet<String>) -> Value {
    let mut data = json!({"assumptions": assumptions});
    data["results"] = outcomes.into_iter().map(|outcome| json!(outcome)).collect();
    data
}

fn print(outcomes: &[Outcome], assumptions: &BTreeSet<String>) {
    for outcome in outcomes {
        let colour = if outcome.denial.is_some() {
            Colour::Red
        } else {
            Colour::Green
        };
        output::coloured(
            colour,
            &format!("{}: {} ({})", outcome.object, outcome.verdict, outcome.source),
        );
        for finding in &outcome.findings {
            output::line(&format!("  {finding}"));
        }
        for line in outcome.diff.lines() {
            let indented = format!("    {line}");
            match line.chars().next() {
                Some('+') => output::coloured(Colour::Green, &indented),
                Some('-') => output::coloured(Colour::Red, &indented),
                _ => output::line(&indented),
            };
        }
    }
    for assumption in assumptions {
        output::coloured(Colour::Yellow, &format!("Assumed that {assumption}."));
    }
    let count = |verdict| outcomes.iter().filter(|outcome| outcome.verdict == verdict).count();
    output::line(&format!(
        "{} admitted as written, {} changed, {} denied",
        count("admitted"),
        count("changed"),
        count("denied")
    ));
}
