//! Refuses an Exemption that would be void, or a request for one, and answers the plugin's `explain`.
//!
//! Nothing rests on this. Its entry fails open, and the engine judges each Exemption at every review.

use std::sync::Arc;

use jiff::Timestamp;
use kube::core::response::StatusCause;
use podusher_api::{EXPLAIN_ANNOTATION, cause, exemption_schema};
use podusher_engine::{Exemption, Exemptions, Finding, Namespace, Problem, Relief, Snapshot, quoted, text};
use podusher_webhook::{
    Refusal,
    review::{Request, Response},
};
use serde_json::{Value, json};

use super::{Answer, policy::nulls_dropped_by_kubectl};

/// Of the reasons of one denial that no terms lift. Those that terms do lift are never left out.
const MAX_OTHER_CAUSES: usize = 20;

pub(super) struct ExemptionReview<'a> {
    pub(super) request: &'a Request<'a>,
    pub(super) namespace_name: String,
    pub(super) namespace: Option<Arc<Namespace>>,
    pub(super) snapshot: &'a Snapshot,
    pub(super) objects: &'a Exemptions,
    pub(super) now: Timestamp,
}

/// The namespace that an Exemption or a request is for. `None` for any other kind.
pub(super) fn namespace_of(request: &Request<'_>) -> Option<String> {
    match &*request.kind.kind {
        "ExemptionRequest" => Some(request.namespace.to_string()),
        "Exemption" => Some(text(&request.object(&[]).ok()?["spec"]["namespace"]).to_owned()),
        _ => None,
    }
}

impl ExemptionReview<'_> {
    pub(super) fn answer(&self) -> Result<Answer, Refusal> {
        let mut object = self.request.object(&[])?;
        let is_request = self.request.kind.kind == "ExemptionRequest";
        let is_marked = !object["metadata"]["annotations"][EXPLAIN_ANNOTATION].is_null();
        if is_request && is_marked && self.request.dry_run == Some(true) {
            return self.explain();
        }
        let stored = self.request.old_object(&[]).unwrap_or_default();
        let nulls = nulls_dropped_by_kubectl(&object, &stored, exemption_schema());
        if !nulls.is_empty() {
            return Answer::of(&Response::new(self.request, Some(Problem::summary(&nulls))));
        }
        // The labels and finalizers of one that is void can still be edited.
        if stored["spec"] == object["spec"] {
            return Answer::of(&Response::new(self.request, None));
        }
        if is_request && let Some(spec) = object["spec"].as_object_mut() {
            // It is judged as the Exemption that its approval would create now.
            spec.insert("namespace".into(), json!(self.namespace_name));
            object["metadata"] = Value::Null;
        }
        self.judge(&Exemption::of_object(&object, self.now), is_request)
    }

    fn judge(&self, exemption: &Exemption, is_request: bool) -> Result<Answer, Refusal> {
        let (name, namespace) = (exemption.policy().unwrap_or_default(), quoted(&self.namespace_name));
        let policy = self.snapshot.named(name);
        let applies = policy
            .zip(self.namespace.as_deref())
            .is_some_and(|(policy, namespace)| policy.selects(namespace));
        let denial = match policy {
            // A tenant learns nothing of a policy that is not its own.
            Some(policy) if applies || !is_request => policy.voids(exemption),
            _ => exemption.flaw().map(str::to_owned),
        };
        let mut response = Response::new(self.request, denial);
        if self.namespace.is_none() {
            response.warnings.push(format!("there is no namespace {namespace}"));
        }
        if policy.is_none() || (self.namespace.is_some() && !applies) {
            let warning = format!("there is no policy {} for the namespace {namespace}", quoted(name));
            response.warnings.push(warning);
        }
        if exemption.has_expired(self.now) {
            response
                .warnings
                .push("spec.expires has passed, so it gives nothing".into());
        }
        Answer::of(&response)
    }

    fn explain(&self) -> Result<Answer, Refusal> {
        let Some(namespace) = &self.namespace else {
            return Err(Refusal::unavailable("cannot read the namespace"));
        };
        let mut causes = Vec::new();
        for explanation in self.snapshot.explain(namespace, self.objects, self.now) {
            causes.push(StatusCause {
                reason: cause::EXPLANATION.into(),
                message: json!(explanation).to_string(),
                field: explanation.policy,
            });
        }
        let mut response = Response::new(self.request, Some(EXPLAIN_ANNOTATION.into()));
        response.add_causes(&causes);
        Answer::of(&response)
    }
}

/// What the plugin's `request` reads in a denial. There is nothing unless something can be granted.
pub(super) fn causes_of(findings: &[Finding], snapshot: &Snapshot) -> Vec<StatusCause> {
    let (mut grantable, mut by_params, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for denial in findings.iter().filter(|finding| finding.denies()) {
        let policy = snapshot.named(&denial.policy);
        let (causes, reason, message) = match policy.map_or(Relief::None, |policy| policy.relief_from(denial)) {
            Relief::Terms(terms) => (&mut grantable, cause::GRANTABLE, json!(terms).to_string()),
            Relief::Params => (&mut by_params, cause::DEPENDS_ON_PARAMS, denial.to_string()),
            Relief::None => (&mut others, cause::NOT_GRANTABLE, denial.to_string()),
        };
        let cause = StatusCause {
            reason: reason.into(),
            message,
            field: denial.policy.to_string(),
        };
        if !causes.contains(&cause) && (reason == cause::GRANTABLE || causes.len() < MAX_OTHER_CAUSES) {
            causes.push(cause);
        }
    }
    if grantable.is_empty() && by_params.is_empty() {
        return Vec::new();
    }
    [grantable, by_params, others].concat()
}
