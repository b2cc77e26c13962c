//! Writes the record of a review: one line in the log, and an annotation for the API server's audit log.

use jiff::Timestamp;
use podusher_api::{Record, RecordedContainer, RecordedFinding};
use podusher_engine::{ALL_CONTAINERS, Finding, Operation, evaluate::Decision, items, owner_name, printable, text};
use podusher_webhook::review::{Request, Response};
use serde_json::Value;

use super::MAX_NAME;
use crate::state::{decisions::Verdict, policies::Loaded};

/// These keep a record under about 24 KiB.
const MAX_FINDINGS: usize = 24;
const MAX_MESSAGE: usize = 400;
const MAX_REPEATS: usize = 64;

/// A finding, with the path of its template if it is about a workload.
type Found<'a> = (&'a Finding, Option<&'a str>);

/// What a record says of its object. The parsed object itself is not kept.
#[derive(Default)]
pub(super) struct Described {
    pub(super) name: String,
    pub(super) owner: String,
    containers: Vec<Place>,
}

/// Where a container is in its Pod.
struct Place {
    name: String,
    list: &'static str,
    position: usize,
}

impl Described {
    pub(super) fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let mut containers = Vec::new();
        for list in ALL_CONTAINERS {
            for (position, container) in items(&object["spec"][list]).iter().enumerate() {
                let name = printable(text(&container["name"]), MAX_NAME);
                containers.push(Place { name, list, position });
            }
        }
        Self {
            name: printable(
                metadata["name"].as_str().unwrap_or(text(&metadata["generateName"])),
                MAX_NAME,
            ),
            owner: printable(&owner_name(object), 2 * MAX_NAME),
            containers,
        }
    }

    /// For a workload, of which only the request is at hand.
    pub(super) fn named_by(request: &Request<'_>) -> Self {
        let name = printable(&request.name, MAX_NAME);
        Self {
            owner: format!("{}/{name}", printable(&request.kind.kind, MAX_NAME)),
            name,
            ..Self::default()
        }
    }

    fn path_of(&self, (finding, template): Found<'_>) -> String {
        if let Some(template) = template {
            return template.to_owned();
        }
        let mut places = self.containers.iter();
        match places.rfind(|place| Some(&place.name) == finding.container.as_ref()) {
            Some(Place { list, position, .. }) => format!("spec.{list}[{position}]"),
            None => String::new(),
        }
    }
}

/// One review, as far as its record needs it.
pub(super) struct Recorder<'a> {
    pub(super) is_on: bool,
    pub(super) request: &'a Request<'a>,
    pub(super) operation: Operation,
    pub(super) user: &'a str,
    pub(super) subject: &'a Described,
    pub(super) loaded: &'a Loaded,
    /// The key of the audit annotation.
    pub(super) key: &'static str,
}

impl Recorder<'_> {
    pub(super) fn write_decision(&self, decision: &Decision, verdict: Verdict, response: &mut Response<'_>) {
        let findings = decision.findings.iter().map(|finding| (finding, None));
        let mut exempted = Vec::new();
        for pair in &decision.exempted {
            let (policy, exemption) = pair.split_once('/').unwrap_or_default();
            let lifted = decision.lifted.iter().filter(|(own, _)| own == pair);
            let mut checks: Vec<_> = lifted.map(|(_, check)| check.as_str()).collect();
            if checks.is_empty() {
                checks.push("policy");
            }
            for check in checks {
                exempted.push(RecordedFinding {
                    check: check.into(),
                    effect: "exempt".into(),
                    exemption: Some(exemption.into()),
                    ..self.of_policy(policy)
                });
            }
        }
        self.write(findings.collect(), exempted, verdict, response);
    }

    /// Nothing is written of a review that found nothing.
    pub(super) fn write(
        &self,
        mut findings: Vec<Found<'_>>,
        mut exempted: Vec<RecordedFinding>,
        verdict: Verdict,
        response: &mut Response<'_>,
    ) {
        let count = findings.len() + exempted.len();
        if count == 0 || !self.is_on {
            return;
        }
        findings.sort_by_key(|(finding, _)| (!finding.denies(), !finding.would_deny()));
        exempted.truncate(MAX_FINDINGS / 2);
        let mut entries = self.entries_of(findings, MAX_FINDINGS - exempted.len());
        entries.append(&mut exempted);
        let recorded: usize = entries.iter().map(|entry| 1 + entry.also_in.len()).sum();
        let record = Record {
            time: Timestamp::now(),
            uid: printable(&self.request.uid, MAX_NAME),
            operation: format!("{:?}", self.operation),
            kind: printable(&self.request.kind.kind, MAX_NAME),
            namespace: printable(&self.request.namespace, MAX_NAME),
            name: self.subject.name.clone(),
            owner: self.subject.owner.clone(),
            user: printable(self.user, MAX_NAME),
            verdict: verdict.name().into(),
            dry_run: self.request.dry_run == Some(true),
            findings: entries,
            left_out: Some(count - recorded).filter(|count| *count > 0),
        };
        let json = record.to_json();
        podusher_webhook::log_object(record.time, Record::LOG_MESSAGE, &json);
        response.audit_annotations.insert(self.key, json);
    }

    /// The same finding in several containers takes one entry, so that sidecars push no other finding out.
    fn entries_of(&self, findings: Vec<Found<'_>>, room: usize) -> Vec<RecordedFinding> {
        let mut entries: Vec<(&Finding, RecordedFinding)> = Vec::new();
        let mut repeats = 0;
        for found @ (finding, _) in findings {
            let mut earlier = entries.iter_mut();
            if let Some((_, entry)) = earlier.find(|(first, _)| first.differs_only_in_container(finding)) {
                if repeats < MAX_REPEATS {
                    repeats += 1;
                    entry.also_in.push(RecordedContainer {
                        name: finding.container.clone().unwrap_or_default(),
                        path: self.subject.path_of(found),
                    });
                }
            } else if entries.len() < room {
                let entry = RecordedFinding {
                    mode: finding.mode,
                    check: finding.check_id(),
                    effect: finding.effect.name().into(),
                    path: self.subject.path_of(found),
                    message: shortened(finding.describe_discreetly()),
                    ..self.of_policy(&finding.policy)
                };
                entries.push((finding, entry));
            }
        }
        entries.into_iter().map(|(_, entry)| entry).collect()
    }

    fn of_policy(&self, policy: &str) -> RecordedFinding {
        RecordedFinding {
            policy: policy.to_owned(),
            generation: self.loaded.by_name.get(policy).map_or(0, |loaded| loaded.generation),
            ..RecordedFinding::default()
        }
    }
}

/// A finding's text is printable already.
fn shortened(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(MAX_MESSAGE));
    message
}
