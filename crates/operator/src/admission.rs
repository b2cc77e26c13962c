//! Answers the API server: reviews of Pods, and of policies themselves.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use podusher_api::Mode;
use podusher_engine::{Decision, FactKey, Facts, Missing, Operation, Policy, Problem, Snapshot, User, printable};
use podusher_webhook::{
    Handler, Refusal,
    review::{Request, Response},
};
use tokio::time::Instant;

use crate::{decisions::Record, metrics::Metrics, operator::Operator, policies::Loaded, revision, slow_lane::SlowLane};

pub const VALIDATE_PATH: &str = "/validate";
pub const POLICY_PATH: &str = "/validate-policy";

/// A review up to this size is quick enough to evaluate on the thread that read it.
const QUICK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Webhook {
    Mutate,
    Validate,
    Policy,
}

impl Webhook {
    pub const ALL: [Self; 3] = [Self::Mutate, Self::Validate, Self::Policy];

    pub fn name(self) -> &'static str {
        ["mutate", "validate", "policy"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    Changed,
    Denied,
    /// Answered with an HTTP error.
    Error,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Allowed, Self::Changed, Self::Denied, Self::Error];

    pub fn name(self) -> &'static str {
        ["allowed", "changed", "denied", "error"][self as usize]
    }
}

pub struct Admission {
    operator: Arc<Operator>,
    metrics: Metrics,
    slow_lane: SlowLane,
}

impl Handler for Admission {
    async fn handle(&self, path: &str, body: Bytes) -> Result<Vec<u8>, Refusal> {
        let (path, revision) = if path == self.operator.flags.mutator_path {
            (path, 0)
        } else {
            revision::split_path(path)
        };
        let webhook = match path {
            VALIDATE_PATH => Webhook::Validate,
            POLICY_PATH => Webhook::Policy,
            _ if path == self.operator.flags.mutator_path => Webhook::Mutate,
            _ => return Err(Refusal::not_found()),
        };
        let started = Instant::now();
        let answer = match webhook {
            Webhook::Policy => {
                let review = || review_policy(&Request::parse(&body)?, &self.operator.policies.loaded());
                self.slow_lane.run("", body.len(), review).await.flatten()
            }
            Webhook::Mutate | Webhook::Validate => self.review_pod(webhook, revision, &body, started).await,
        };
        self.metrics.record(
            webhook,
            answer.as_ref().map_or(Verdict::Error, |(verdict, _)| *verdict),
            started.elapsed(),
        );
        answer.map(|(_, body)| body)
    }
}

impl Admission {
    pub fn new(operator: Arc<Operator>, metrics: Metrics) -> Self {
        Self {
            operator,
            metrics,
            slow_lane: SlowLane::default(),
        }
    }

    async fn review_pod(
        &self,
        webhook: Webhook,
        revision: u64,
        body: &[u8],
        started: Instant,
    ) -> Result<(Verdict, Vec<u8>), Refusal> {
        let operator = &*self.operator;
        let request = Request::parse(body)?;
        request.expect_kind("", "Pod")?;
        operator.host.freshness()?;
        if !operator
            .policies
            .reaches(revision, operator.host.options.webhook_timeout / 5)
            .await
        {
            return Err(Refusal::unavailable("this replica has not loaded the latest policies"));
        }
        let loaded = operator.policies.loaded();
        // Leaves time to answer, so that each policy's own failure policy decides.
        let deadline = started + operator.host.options.webhook_timeout * 3 / 5;
        let mut facts = Facts {
            hurry: body.len() <= QUICK_BYTES,
            ..Facts::default()
        };
        operator.recall(&loaded, &FactKey::Namespace(request.namespace.to_string()), &mut facts);
        let user = request
            .user_info
            .map(|raw| serde_json::from_str::<User>(raw.get()))
            .transpose();
        let user = user
            .map_err(|error| Refusal::bad_request(format!("cannot read request.userInfo: {error}")))?
            .unwrap_or_default();
        let (decision, pod) = loop {
            let attempt = || evaluate(&loaded.snapshot, webhook, &request, &user, &facts);
            let outcome = if facts.hurry {
                attempt()
            } else {
                self.slow_lane.run(&request.namespace, body.len(), attempt).await?
            };
            match outcome? {
                Ok((decision, _)) if decision.unfinished => facts.hurry = false,
                Ok(decided) => break decided,
                Err(missing) => operator.supply(&loaded, missing, &mut facts, deadline).await,
            }
        };
        decision.findings.iter().for_each(|finding| loaded.count(finding));
        let (verdict, body) = respond(&request, &pod, &decision)?;
        if webhook == Webhook::Mutate || !decision.findings.is_empty() {
            operator.decisions.push(Record {
                time: Timestamp::now(),
                webhook,
                verdict,
                namespace: printable(&request.namespace, 63),
                pod,
                user: printable(&user.username, 253),
                dry_run: request.dry_run == Some(true),
                findings: decision.findings,
            });
        }
        Ok((verdict, body))
    }
}

/// Returns the decision and the Pod's name. Parses the Pod anew
/// for each attempt, so that no parsed Pod waits in memory for facts.
fn evaluate(
    snapshot: &Snapshot,
    webhook: Webhook,
    review: &Request<'_>,
    user: &User,
    facts: &Facts,
) -> Result<Result<(Decision, String), Missing>, Refusal> {
    // They take half of the time to parse a Pod, and only CEL can read them.
    let omit: &[_] = if snapshot.has_expressions() {
        &[]
    } else {
        &["metadata", "managedFields"]
    };
    let mut pod = review.object(omit)?;
    let stored = (review.operation == "UPDATE")
        .then(|| review.old_object(omit))
        .transpose()?;
    let operation = match (&*review.operation, &*review.sub_resource, &stored) {
        ("CREATE", "", _) => Operation::Create,
        (_, "", Some(stored)) => Operation::Update(stored),
        (_, "ephemeralcontainers", Some(stored)) => Operation::Debug(stored),
        _ => {
            return Err(Refusal::bad_request(
                "only the creation and update of Pods and ephemeral containers are reviewed",
            ));
        }
    };
    let request = podusher_engine::Request {
        namespace: &review.namespace,
        operation,
        user: Some(user),
        dry_run: review.dry_run == Some(true),
        now: Timestamp::now(),
    };
    let name = ["name", "generateName"]
        .iter()
        .find_map(|field| pod["metadata"][field].as_str());
    let name = printable(name.unwrap_or_default(), 253);
    let decision = if webhook == Webhook::Mutate {
        snapshot.mutate(request, &mut pod, facts)
    } else {
        snapshot.validate(request, &pod, facts)
    };
    Ok(decision.map(|decision| (decision, name)))
}

fn respond(request: &Request<'_>, pod: &str, decision: &Decision) -> Result<(Verdict, Vec<u8>), Refusal> {
    let namespace = &request.namespace;
    let denial = decision.denial();
    let verdict = match (&denial, decision.patch.len()) {
        (Some(reason), _) => {
            tracing::info!(?namespace, ?pod, reason = printable(reason, 2048), "denied");
            Verdict::Denied
        }
        (None, 0) => Verdict::Allowed,
        (None, operations) => {
            tracing::debug!(?namespace, ?pod, operations, "changed");
            Verdict::Changed
        }
    };
    let mut response = Response::new(request, denial);
    response.patch(&decision.patch)?;
    response.warnings = decision.warnings();
    let unenforced =
        decision.listed(|finding| finding.mode != Mode::Enforce || finding.effect.is_error() && !finding.denies());
    if !unenforced.is_empty() {
        let findings = printable(&unenforced.join(" | "), 4096);
        tracing::info!(?namespace, ?pod, findings, "not enforced");
        response.audit_annotations.insert("not-enforced", findings);
    }
    Ok((verdict, response.encode()?))
}

fn review_policy(request: &Request<'_>, loaded: &Loaded) -> Result<(Verdict, Vec<u8>), Refusal> {
    request.expect_kind("podusher.dev", "AdmissionPolicy")?;
    let object = request.object(&[])?;
    let policy = Policy::compile(object["metadata"]["name"].as_str().unwrap_or_default(), &object["spec"]);
    let policy = crate::policies::fit(policy, &loaded.by_name);
    // The labels and finalizers of a policy that is already broken can still be edited.
    let untouched = request.old_object(&[]).is_ok_and(|old| old["spec"] == object["spec"]);
    let denied = !policy.problems().is_empty() && !untouched;
    let mut response = Response::new(request, denied.then(|| Problem::summary(policy.problems())));
    if let Some(message) = crate::status::not_understood(&policy) {
        response.warnings.push(message);
    } else if policy.calls() == podusher_engine::Calls::default() {
        response
            .warnings
            .push("the policy turns nothing on, so it has no effect".into());
    }
    Ok((
        if denied { Verdict::Denied } else { Verdict::Allowed },
        response.encode()?,
    ))
}
