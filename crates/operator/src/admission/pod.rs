//! Turns the review of a Pod into a question for the engine, and its decision into a response.

use jiff::Timestamp;
use podusher_api::Mode;
use podusher_engine::{
    Finding, User,
    evaluate::{self, Attempt, Decision, Effort, Evaluation, Facts, Operation, Origin},
    printable,
};
use podusher_webhook::{
    Refusal,
    review::{Request, Response},
};
use serde_json::Value;

use super::{Answer, MAX_AUDIT_ANNOTATION, MAX_LOGGED_REASON, MAX_NAME, slow_lane::SlowLane};
use crate::state::{
    decisions::{Verdict, Webhook},
    policies::{Loaded, Revision},
};

pub(super) struct PodReview<'a> {
    pub(super) webhook: Webhook,
    /// What the entry asks for. Zero if it asks for none.
    pub(super) revision: Revision,
    pub(super) request: &'a Request<'a>,
    /// The size of the call.
    pub(super) bytes: usize,
    pub(super) user: &'a User,
    pub(super) loaded: &'a Loaded,
    pub(super) slow_lane: &'a SlowLane,
}

pub(super) struct Decided {
    pub(super) decision: Decision,
    pub(super) pod_name: String,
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
        let review = self.request;
        let mut pod = review.object(self.loaded.unread_field())?;
        let mut stored = None;
        if review.operation == "UPDATE" {
            stored = Some(review.old_object(self.loaded.unread_field())?);
        }
        let operation = operation(review, stored.as_ref())?;
        let mut request = evaluate::Request::new(
            &review.namespace,
            operation,
            Origin::Requested(self.user),
            Timestamp::now(),
        );
        request.dry_run = review.dry_run == Some(true);

        let pod_name = name_of(&pod);
        let snapshot = &self.loaded.snapshot;
        let attempt = match self.webhook {
            Webhook::Early => evaluate::mutate_early(snapshot, request, &mut pod, facts, effort),
            Webhook::Mutate => evaluate::mutate(snapshot, request, &mut pod, facts, effort),
            _ => self.validate(request, &pod, facts, effort),
        };
        Ok(attempt.map(|decision| Decided { decision, pod_name }))
    }

    /// A new generation of a policy must not deny a Pod for a fix that nobody was called to make. It is not `Ready` until
    /// the entries ask for its revision, so until then a Pod passes if the generation of those entries admits it.
    fn validate(
        &self,
        request: evaluate::Request<'_>,
        pod: &Value,
        facts: &Facts,
        effort: Effort,
    ) -> Attempt<Decision> {
        let attempt = evaluate::validate(&self.loaded.snapshot, request, pod, facts, effort);
        let is_denied = matches!(&attempt, Attempt::Decided(decision) if decision.is_denied());
        let may_lack_fix = matches!(request.operation, Operation::Create | Operation::Debug(_));
        if is_denied
            && may_lack_fix
            && self.revision != Revision::default()
            && let Some(earlier) = self.loaded.as_of(self.revision)
        {
            return evaluate::validate(&earlier, request, pod, facts, effort);
        }
        attempt
    }
}

fn operation<'a>(review: &Request<'_>, stored: Option<&'a Value>) -> Result<Operation<'a>, Refusal> {
    match (&*review.operation, &*review.sub_resource, stored) {
        ("CREATE", "", _) => Ok(Operation::Create),
        ("UPDATE", "", Some(stored)) => Ok(Operation::Update(stored)),
        ("UPDATE", "ephemeralcontainers", Some(stored)) => Ok(Operation::Debug(stored)),
        ("UPDATE", "resize", Some(stored)) => Ok(Operation::Resize(stored)),
        _ => Err(Refusal::bad_request(
            "only the creation and update of Pods and ephemeral containers are reviewed",
        )),
    }
}

fn name_of(pod: &Value) -> String {
    let metadata = &pod["metadata"];
    let name = metadata["name"].as_str().or(metadata["generateName"].as_str());
    printable(name.unwrap_or_default(), MAX_NAME)
}

pub(super) fn requester(request: &Request<'_>) -> Result<User, Refusal> {
    let Some(user_info) = request.user_info else {
        return Ok(User::default());
    };
    serde_json::from_str(user_info.get())
        .map_err(|error| Refusal::bad_request(format!("cannot read request.userInfo: {error}")))
}

/// Log lines carry the UID as a field. A span would cost every review, and most log nothing.
pub(super) fn respond(request: &Request<'_>, pod: &str, decision: &Decision) -> Result<Answer, Refusal> {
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
    response.warnings = decision.warnings();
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
