//! Writes the record of a review: one line in the log, and an annotation for the API server's audit log.

use std::{borrow::Cow, cell::OnceCell};

use jiff::Timestamp;
use podusher_api::{Record, RecordedFinding};
use podusher_engine::{ALL_CONTAINERS, Finding, Operation, evaluate::Decision, items, owner_name, printable, text};
use podusher_webhook::review::{Request, Response};
use serde_json::Value;

use super::MAX_NAME;
use crate::state::{decisions::Verdict, policies::Loaded};

/// These keep a record under about 16 KiB.
const MAX_FINDINGS: usize = 24;
const MAX_MESSAGE: usize = 400;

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
    /// Written out when a finding first needs it.
    path: OnceCell<String>,
}

impl Described {
    pub(super) fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let mut containers = Vec::new();
        for list in ALL_CONTAINERS {
            for (position, container) in items(&object["spec"][list]).iter().enumerate() {
                let name = printable(text(&container["name"]), MAX_NAME);
                containers.push(Place {
                    name,
                    list,
                    position,
                    path: OnceCell::new(),
                });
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

    fn path_of(&self, finding: &Finding) -> &str {
        let mut places = self.containers.iter();
        match places.rfind(|place| Some(&place.name) == finding.container.as_ref()) {
            Some(Place {
                list, position, path, ..
            }) => path.get_or_init(|| format!("spec.{list}[{position}]")),
            None => "",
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
        self.write(findings.collect(), &exempted, verdict, response);
    }

    /// A finding about a workload comes with the path of its template. Nothing is written of a review that found nothing.
    pub(super) fn write(
        &self,
        mut findings: Vec<(&Finding, Option<&str>)>,
        exempted: &[RecordedFinding<'_>],
        verdict: Verdict,
        response: &mut Response<'_>,
    ) {
        let count = findings.len() + exempted.len();
        if count == 0 || !self.is_on {
            return;
        }
        findings.sort_by_key(|(finding, _)| (!finding.denies(), !finding.would_deny()));
        let exempted = &exempted[..exempted.len().min(MAX_FINDINGS / 2)];
        let mut recorded = Vec::with_capacity(count.min(MAX_FINDINGS));
        for (finding, template) in findings.into_iter().take(MAX_FINDINGS - exempted.len()) {
            recorded.push(RecordedFinding {
                mode: finding.mode,
                check: finding.check_id().into(),
                effect: finding.effect.name().into(),
                path: template.unwrap_or_else(|| self.subject.path_of(finding)).into(),
                message: shortened(finding.describe_discreetly()).into(),
                ..self.of_policy(&finding.policy)
            });
        }
        recorded.extend_from_slice(exempted);
        let record = Record {
            time: Timestamp::now(),
            uid: printable(&self.request.uid, MAX_NAME).into(),
            operation: format!("{:?}", self.operation).into(),
            kind: printable(&self.request.kind.kind, MAX_NAME).into(),
            namespace: printable(&self.request.namespace, MAX_NAME).into(),
            name: Cow::Borrowed(&self.subject.name),
            owner: Cow::Borrowed(&self.subject.owner),
            user: printable(self.user, MAX_NAME).into(),
            verdict: verdict.name().into(),
            dry_run: self.request.dry_run == Some(true),
            left_out: Some(count - recorded.len()).filter(|count| *count > 0),
            findings: recorded,
        };
        let json = record.to_json();
        podusher_webhook::log_object(record.time, Record::LOG_MESSAGE, &json);
        response.audit_annotations.insert(self.key, json);
    }

    fn of_policy<'p>(&self, policy: &'p str) -> RecordedFinding<'p> {
        RecordedFinding {
            policy: policy.into(),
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
