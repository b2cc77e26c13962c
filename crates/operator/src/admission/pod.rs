//! Turns the review of a Pod, or of an object that Pods refer to, into a question for the engine, and its decision into a response.

use std::borrow::Cow;

use jiff::Timestamp;
use podusher_api::Mode;
use podusher_engine::{
    Finding, Pipeline, User,
    evaluate::{self, Attempt, Decision, Effort, Evaluation, Facts, Operation, Origin, Review},
    printable,
};
use podusher_webhook::{
    Refusal,
    review::{Request, Response},
};
use serde_json::Value;

use super::{
    Answer, MAX_AUDIT_ANNOTATION, MAX_LOGGED_REASON,
    exemption::causes_of,
    record::{Described, Recorder},
    slow_lane::SlowLane,
};
use crate::state::{
    decisions::{Verdict, Webhook},
    policies::{Loaded, Revision},
};

pub(super) struct PodReview<'a> {
    pub(super) webhook: Webhook,
    /// `None` for a Pod.
    pub(super) pipeline: Option<&'static Pipeline>,
    /// What the entry asks for. Zero if it asks for none.
    pub(super) revision: Revision,
    pub(super) request: &'a Request<'a>,
    /// The size of the call.
    pub(super) bytes: usize,
    pub(super) origin: &'a Origin,
    pub(super) loaded: &'a Loaded,
    pub(super) slow_lane: &'a SlowLane,
}

pub(super) struct Decided {
    pub(super) decision: Decision,
    pub(super) subject: Described,
    pub(super) operation: Operation,
}

impl Evaluation for PodReview<'_> {
    type Answer = Result<Decided, Refusal>;

    async fn attempt(&mut self, facts: &Facts, effort: Effort) -> Attempt<Self::Answer> {
        let evaluate = || self.evaluate(facts, effort);
        let outcome = self
            .slow_lane
            .run_unless_quick(effort, &self.request.namespace, self.bytes, evaluate);
        match outcome.await.flatten() {
            Ok(attempt) => attempt.map(Ok),
            Err(refusal) => Attempt::Decided(Err(refusal)),
        }
    }
}

impl PodReview<'_> {
    /// Parses the Pod anew for each attempt, so that no parsed Pod waits in memory for facts.
    fn evaluate(&self, facts: &Facts, effort: Effort) -> Result<Attempt<Decided>, Refusal> {
        let request = self.request;
        let pod = request.object(self.loaded.unread_field())?;
        let subject = Described::of(&pod);
        let operation = operation(request, self.pipeline)?;
        let mut review = Review {
            namespace: Cow::Borrowed(&request.namespace),
            operation,
            field_manager: field_manager(request).map(Cow::Owned),
            origin: Cow::Borrowed(self.origin),
            dry_run: request.dry_run == Some(true),
            time: Timestamp::now(),
            object: Cow::Owned(pod),
            stored: Cow::default(),
            partial_template: None,
            facts: Cow::Borrowed(facts),
        };
        if review.operation != Operation::Create {
            review.stored = Cow::Owned(request.old_object(self.loaded.unread_field())?);
        }
        let snapshot = &self.loaded.snapshot;
        let attempt = match self.webhook {
            _ if let Some(pipeline) = self.pipeline => evaluate::judge_referred(snapshot, pipeline, &review),
            Webhook::Early => evaluate::mutate_early(snapshot, review, effort).map(|mutated| mutated.decision),
            Webhook::Mutate => evaluate::mutate(snapshot, review, effort).map(|mutated| mutated.decision),
            _ => self.validate(&review, effort),
        };
        Ok(attempt.map(|decision| Decided {
            decision,
            subject,
            operation,
        }))
    }

    /// A new generation of a policy must not deny a Pod for a fix that nobody was called to make. It is not `Ready` until
    /// the entries ask for its revision, so until then a Pod passes if the generation of those entries admits it.
    fn validate(&self, review: &Review<'_>, effort: Effort) -> Attempt<Decision> {
        let attempt = evaluate::validate(&self.loaded.snapshot, review, effort);
        let is_denied = matches!(&attempt, Attempt::Decided(decision) if decision.is_denied());
        let may_lack_fix = matches!(review.operation, Operation::Create | Operation::Debug);
        if is_denied
            && may_lack_fix
            && self.revision != Revision::default()
            && let Some(earlier) = self.loaded.as_of(self.revision)
        {
            return evaluate::validate(&earlier, review, effort);
        }
        attempt
    }
}

fn field_manager(request: &Request<'_>) -> Option<String> {
    let options: Value = serde_json::from_str(request.options?.get()).ok()?;
    options["fieldManager"].as_str().map(str::to_owned)
}

fn operation(request: &Request<'_>, pipeline: Option<&Pipeline>) -> Result<Operation, Refusal> {
    match (&*request.operation, &*request.sub_resource) {
        ("CREATE", "") => Ok(Operation::Create),
        ("UPDATE", _) if pipeline.is_some() => Ok(Operation::Update),
        ("UPDATE", "") => Ok(Operation::Update),
        ("UPDATE", "ephemeralcontainers") => Ok(Operation::Debug),
        ("UPDATE", "resize") => Ok(Operation::Resize),
        _ => Err(Refusal::bad_request(
            "only the creation and update of Pods and ephemeral containers are reviewed",
        )),
    }
}

pub(super) fn requester(request: &Request<'_>) -> Result<User, Refusal> {
    let Some(user_info) = request.user_info else {
        return Ok(User::default());
    };
    serde_json::from_str(user_info.get())
        .map_err(|error| Refusal::bad_request(format!("cannot read request.userInfo: {error}")))
}

/// Log lines carry the UID as a field. A span would cost every review, and most log nothing.
pub(super) fn respond(recorder: &Recorder<'_>, pod: &str, decision: &Decision) -> Result<Answer, Refusal> {
    let request = recorder.request;
    let (uid, namespace) = (&*request.uid, &*request.namespace);
    let denial = decision.denial();
    let verdict = if let Some(reason) = &denial {
        tracing::info!(
            uid,
            namespace,
            pod,
            reason = printable(reason, MAX_LOGGED_REASON),
            "denied"
        );
        Verdict::Denied
    } else if decision.patch.is_empty() {
        Verdict::Allowed
    } else {
        tracing::debug!(uid, namespace, pod, operations = decision.patch.len(), "changed");
        Verdict::Changed
    };
    let mut response = Response::new(request, denial);
    response.patch(&decision.patch)?;
    response.add_causes(&causes_of(&decision.findings, &recorder.loaded.snapshot));
    response.warnings = decision.warnings();
    recorder.write_decision(decision, verdict, &mut response);
    let not_enforced = decision.listed(is_not_enforced);
    if !not_enforced.is_empty() {
        let findings = printable(&not_enforced.join(" | "), MAX_AUDIT_ANNOTATION);
        tracing::info!(uid, namespace, pod, findings, "not enforced");
        response.audit_annotations.insert("not-enforced", findings);
    }
    if !decision.exempted.is_empty() {
        let exempted = printable(&decision.exempted.join(","), MAX_AUDIT_ANNOTATION);
        tracing::info!(uid, namespace, pod, exempted, "exempted");
        response.audit_annotations.insert("exempted", exempted);
    }
    Ok(Answer {
        verdict,
        body: response.encode()?,
    })
}

fn is_not_enforced(finding: &Finding) -> bool {
    let failed_open = finding.effect.is_error() && !finding.denies();
    finding.mode != Mode::Enforce || failed_open
}
