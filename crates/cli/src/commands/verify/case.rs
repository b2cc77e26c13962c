//! Runs one case, and compares what happens with what it expects.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use anyhow::{Result, bail, ensure};
use podusher_engine::{Finding, Policy, Problem, Protected, Snapshot, evaluate::Review};
use serde_json::{Value, json};

use super::{
    Verified,
    format::{Case, Expectation},
};
use crate::{
    input::{self, Object, Remarks, Submission},
    offline::{Admission, Doubt, Tried, Verdict},
};

/// What a suite tests.
pub struct Subject<'a> {
    pub policies: Vec<Arc<Policy>>,
    pub beside_policies: Vec<Object>,
    /// The folder of the suite's file, from which its paths start.
    pub folder: &'a Path,
    /// For an object that names none.
    pub namespace: &'a str,
}

impl Subject<'_> {
    /// Warnings about its input go to `remarks`.
    pub fn run(&self, case: &Case, remarks: &mut Remarks) -> Result<Verified> {
        case.check()?;
        let assertion = case.expect.cel.as_deref().map(assertion).transpose()?;
        let mut admission = Admission::new(Snapshot::new(
            self.policies.clone(),
            Protected::new(Protected::DEFAULT)?,
        ));
        let objects = self.objects_besides_facts(case, &mut admission)?;
        let stored = self.stored_objects(case)?;
        let mut submissions = self.submissions(&objects, remarks)?;
        if case.old.is_some() {
            input::pair_with_stored(
                &mut submissions,
                &stored,
                self.namespace,
                case.operation.map(Into::into),
            )?;
        }
        let mut results = Vec::new();
        for submission in &submissions {
            results.push(self.submit(case, submission, &mut admission)?);
        }
        remarks.warnings.append(&mut admission.warnings);

        let mut failures = compare(&case.expect, &results);
        if let Some(assertion) = assertion {
            admission.snapshot = Snapshot::new([Arc::new(assertion)], Protected::default());
            ensure!(
                results.iter().any(|result| result.sent["kind"] == "Pod"),
                "expect.cel: there is no Pod to test"
            );
            for result in results.iter().filter(|result| result.sent["kind"] == "Pod") {
                failures.extend(test_pod(&mut admission, result));
            }
        }
        let mut notes = Vec::new();
        for assumption in &admission.assumptions {
            notes.push(format!("assumed that {assumption}"));
        }
        for result in &results {
            if let Some(Doubt::MayBeAdmitted(reason)) = &result.doubt {
                notes.push(reason.clone());
            }
        }
        let errors = findings(&results).filter(|finding| finding.effect.is_error());
        notes.extend(errors.map(Finding::to_string));
        Ok(Verified {
            name: case.name.clone(),
            failures,
            notes,
        })
    }

    fn objects_besides_facts(&self, case: &Case, admission: &mut Admission) -> Result<Vec<Object>> {
        for object in &self.beside_policies {
            admission.add_if_fact(object, self.namespace)?;
        }
        let mut objects = Vec::new();
        for object in self.objects_of(case)? {
            if !admission.add_if_fact(&object, self.namespace)? {
                objects.push(object);
            }
        }
        Ok(objects)
    }

    /// A case that left something out could pass for the wrong reason.
    fn submissions<'o>(&self, objects: &'o [Object], remarks: &mut Remarks) -> Result<Vec<Submission<'o>>> {
        let mut own = Remarks::default();
        let submissions = input::submissions(objects, self.namespace, |_, _| false, &mut own);
        if let Some(error) = own.errors.first() {
            bail!("{error}");
        }
        if let Some(skipped) = own.skipped.first() {
            bail!("{skipped}");
        }
        ensure!(!submissions.is_empty(), "there is no Pod or workload to test");
        remarks.warnings.append(&mut own.warnings);
        Ok(submissions)
    }

    fn submit<'s>(&self, case: &Case, submission: &'s Submission<'_>, admission: &mut Admission) -> Result<Tried<'s>> {
        if let Some(labels) = &case.namespace_labels {
            let namespace = Object {
                place: "namespaceLabels".into(),
                json: json!({"kind": "Namespace", "metadata": {"name": submission.namespace, "labels": labels}}),
            };
            admission.add_if_fact(&namespace, self.namespace)?;
        }
        let tried = admission.submit(submission, case.user.as_deref(), &case.groups)?;
        if let Some(Doubt::MayBeDenied(reason)) = &tried.doubt {
            bail!("cannot tell without namespaceLabels, which may be {{}}, or a Namespace: {reason}");
        }
        Ok(tried)
    }

    fn stored_objects(&self, case: &Case) -> Result<Vec<Object>> {
        match &case.old {
            None => Ok(Vec::new()),
            Some(Value::String(file)) => input::read(&[self.folder.join(file)]),
            Some(object) => input::objects_in(object.clone(), "old".into()),
        }
    }

    fn objects_of(&self, case: &Case) -> Result<Vec<Object>> {
        match (&case.file, &case.object) {
            (Some(file), None) => input::read(&[self.folder.join(file)]),
            (None, Some(object)) => input::objects_in(object.clone(), "object".into()),
            _ => bail!("needs either file or object"),
        }
    }
}

/// `expect.cel` as a policy, which denies a Pod that it is not true of.
fn assertion(expression: &str) -> Result<Policy> {
    let validation = json!({"expression": expression, "message": "it is false"});
    let policy = Policy::compile(
        "expect",
        &json!({"rules": [{"name": "cel", "validations": [validation]}]}),
    );
    // A misspelt field could make it true of any Pod.
    let problems = [policy.problems(), policy.type_errors(), policy.type_warnings()].concat();
    if let Some(Problem { message, .. }) = problems.first() {
        bail!("expect.cel: {}", without_rule(message));
    }
    Ok(policy)
}

fn without_rule(message: &str) -> &str {
    message.trim_start_matches("rule \"cel\": ")
}

fn test_pod(admission: &mut Admission, result: &Tried<'_>) -> Option<String> {
    if let Some(denial) = result.admitted.decision.denial() {
        return Some(format!("expected a Pod for expect.cel, but it is denied: {denial}"));
    }
    let Review {
        namespace,
        origin,
        time,
        ..
    } = &result.request;
    let tested = admission.admit(
        &Review::creation(namespace, origin, &Value::Null, *time),
        &result.admitted.pod,
    );
    let finding = tested.decision.findings.first()?;
    Some(format!("expect.cel: {}", without_rule(&finding.problem)))
}

fn findings<'a>(results: &'a [Tried<'_>]) -> impl Iterator<Item = &'a Finding> {
    results.iter().flat_map(|result| &result.admitted.decision.findings)
}

/// With several templates, the verdict is the worst of theirs.
fn compare(expected: &Expectation, results: &[Tried<'_>]) -> Vec<String> {
    let verdicts = results.iter().map(|result| Verdict::of(&result.admitted.decision));
    let verdict = verdicts.max().unwrap_or(Verdict::Admitted);
    let is_cause = |finding: &&Finding| match verdict {
        Verdict::Denied => finding.denies(),
        Verdict::Admitted | Verdict::Changed => finding.effect.is_change(),
    };
    let mut causes: Vec<_> = findings(results).filter(is_cause).collect();

    if let Some(expected) = expected.verdict.filter(|expected| *expected != verdict) {
        let mut failures = vec![format!("expected {expected:?}, but it is {verdict:?}")];
        failures.extend(causes.iter().map(ToString::to_string));
        return failures;
    }

    // A rule that errs has not judged the Pod, whatever its failure policy then makes of that.
    let is_stray_error =
        |finding: &Finding| finding.effect.is_error() && !expected.errors.iter().any(|name| is_of(finding, name));
    causes.retain(|finding| !is_stray_error(finding));
    let is_soundly_denied = verdict == Verdict::Denied && !causes.is_empty();
    let mut failures = Vec::new();
    if !is_soundly_denied && let Some(error) = findings(results).find(|finding| is_stray_error(finding)) {
        failures.push(format!(
            "it is {verdict:?}, but {} could not be evaluated; if that is meant, list it in expect.errors",
            part_of(error)
        ));
    }
    for name in &expected.errors {
        if !findings(results).any(|finding| finding.effect.is_error() && is_of(finding, name)) {
            failures.push(format!("expected an error in {name}, but it has none"));
        }
    }
    for name in &expected.by {
        if !causes.iter().any(|finding| is_of(finding, name)) {
            let parts: BTreeSet<_> = causes.iter().map(|finding| part_of(finding)).collect();
            failures.push(format!("expected {name} to act, but it is {verdict:?} by {parts:?}"));
        }
    }
    failures
}

/// `policy/part`, or the policy alone if the finding is about all of it.
fn part_of(finding: &Finding) -> String {
    match &*finding.feature {
        "" => finding.policy.to_string(),
        part => format!("{}/{part}", finding.policy),
    }
}

fn is_of(finding: &Finding, name: &str) -> bool {
    *finding.policy == *name || part_of(finding) == name
}
