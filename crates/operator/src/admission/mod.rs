//! Answers the API server: reviews of Pods and what they refer to, of workloads, and of our own kinds.

mod exemption;
mod metrics;
mod pod;
mod policy;
mod record;
mod slow_lane;
mod traces;
mod workload;

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use jiff::Timestamp;
use podusher_api as api;
use podusher_engine::{
    Operation, Pipeline,
    evaluate::{Effort, Origin, decide},
    printable,
};
use podusher_webhook::{
    Handler, Health, Members, Refusal,
    review::{Request, Response},
};
use tokio::{
    sync::watch::Receiver,
    time::{Instant, timeout},
};

use self::{
    exemption::ExemptionReview,
    pod::{Decided, PodReview},
    record::{Described, Recorder},
    traces::ReviewSpan,
    workload::WorkloadReview,
};
pub use self::{metrics::ReviewMetrics, slow_lane::SlowLane, traces::Traces};
use crate::{
    sources::facts::FactSupplier,
    state::{
        decisions::{Decisions, RecentDecision, Verdict, Webhook},
        entries::WORKLOAD_TIMEOUT,
        exemptions::ExemptionStore,
        policies::{self, PolicyReceiver, Revision},
        routes::{self, POLICY_PATH, REFERRED_PATH, VALIDATE_PATH, WORKLOAD_PATH},
    },
};

/// A review up to this size is quick enough to evaluate on the thread that read it.
const QUICK_BYTES: usize = 64 << 10;
/// Names in records and logs are cut to the longest that Kubernetes allows.
const MAX_NAME: usize = 253;
const MAX_LOGGED_REASON: usize = 2048;
const MAX_AUDIT_ANNOTATION: usize = 4096;

pub struct Admission {
    pub mutator_path: String,
    /// How long the API server waits for an answer.
    pub timeout: Duration,
    pub keeps_record: bool,
    pub health: Health,
    pub policies: PolicyReceiver,
    pub revision: Receiver<Revision>,
    pub members: Receiver<Members>,
    pub facts: FactSupplier,
    pub exemptions: ExemptionStore,
    pub decisions: Decisions,
    pub metrics: ReviewMetrics,
    pub traces: Traces,
    pub slow_lane: SlowLane,
}

struct Answer {
    verdict: Verdict,
    body: Vec<u8>,
}

impl Answer {
    /// For one of our own kinds, which is never changed.
    fn of(response: &Response<'_>) -> Result<Self, Refusal> {
        Ok(Self {
            verdict: if response.is_allowed() {
                Verdict::Allowed
            } else {
                Verdict::Denied
            },
            body: response.encode()?,
        })
    }
}

fn effort_for(body: &[u8]) -> Effort {
    if body.len() <= QUICK_BYTES {
        Effort::Quick
    } else {
        Effort::Full
    }
}

/// Leaves time to answer before the API server gives up, so that each policy's own failure policy decides.
fn deadline_for_facts(started: Instant, timeout: Duration) -> Instant {
    started + timeout * 3 / 5
}

impl Handler for Admission {
    async fn handle(&self, path: &str, headers: &HeaderMap, body: Bytes) -> Result<Vec<u8>, Refusal> {
        let (webhook, revision) = self.route(path)?;
        let mut span = self.traces.start(webhook, headers);
        let started = Instant::now();
        let answer = match webhook {
            Webhook::Policy => self.review_our_kind(&body, started).await,
            Webhook::Workload => self.review_workload(&body, started, &mut span).await,
            Webhook::Early | Webhook::Mutate | Webhook::Validate | Webhook::Referred => {
                self.review_object(webhook, revision, &body, started, &mut span).await
            }
        };
        let verdict = answer.as_ref().map_or(Verdict::Error, |answer| answer.verdict);
        self.metrics.record(webhook, verdict, started.elapsed());
        span.end(verdict);
        Ok(answer?.body)
    }
}

impl Admission {
    fn route(&self, path: &str) -> Result<(Webhook, Revision), Refusal> {
        // The flag's own value may end as if it had a revision.
        if path == self.mutator_path {
            return Ok((Webhook::Mutate, Revision::default()));
        }
        let (path, revision) = routes::split_revision(path);
        let webhook = match path {
            VALIDATE_PATH => Webhook::Validate,
            REFERRED_PATH => Webhook::Referred,
            POLICY_PATH => Webhook::Policy,
            _ if path == self.mutator_path => Webhook::Mutate,
            WORKLOAD_PATH => Webhook::Workload,
            _ if routes::is_early_path(path, &self.mutator_path) => Webhook::Early,
            _ => return Err(Refusal::not_found()),
        };
        Ok((webhook, revision))
    }

    async fn review_our_kind(&self, body: &[u8], started: Instant) -> Result<Answer, Refusal> {
        let request = Request::parse(body)?;
        let loaded = policies::current(&self.policies);
        let Some(namespace_name) = exemption::namespace_of(&request) else {
            let lowest_level = self.members.borrow().lowest_level;
            let review = || policy::review(&request, &loaded, lowest_level);
            return self.slow_lane.run("", body.len(), review).await?;
        };
        self.health.freshness()?;
        let supply = self.facts.until(deadline_for_facts(started, self.timeout), &loaded);
        let review = ExemptionReview {
            request: &request,
            namespace: supply.namespace(&namespace_name).await,
            namespace_name,
            snapshot: &loaded.snapshot,
            objects: &self.exemptions.current(),
            now: Timestamp::now(),
        };
        self.slow_lane
            .run(&request.namespace, body.len(), || review.answer())
            .await?
    }

    async fn review_object(
        &self,
        webhook: Webhook,
        revision: Revision,
        body: &[u8],
        started: Instant,
        span: &mut ReviewSpan,
    ) -> Result<Answer, Refusal> {
        let request = Request::parse(body)?;
        let pipeline = Pipeline::of(&request.kind.group, &request.kind.kind).filter(|_| webhook == Webhook::Referred);
        if pipeline.is_none() {
            request.expect_kind("", "Pod")?;
        }
        self.health.freshness()?;
        self.catch_up_with(revision).await?;
        let loaded = policies::current(&self.policies);
        let user = pod::requester(&request)?;

        let mut supply = self.facts.until(deadline_for_facts(started, self.timeout), &loaded);
        let mut facts = supply.first_facts(&request.namespace);
        let review = PodReview {
            webhook,
            pipeline,
            revision,
            request: &request,
            bytes: body.len(),
            origin: &Origin::Requested(user.clone()),
            loaded: &loaded,
            slow_lane: &self.slow_lane,
        };
        let Decided {
            decision,
            subject,
            operation,
        } = decide(review, effort_for(body), &mut supply, &mut facts).await?;

        loaded.count(&decision.findings);
        span.note_policies(&decision.findings, &decision.exempted);
        let title = match pipeline {
            Some(_) => format!("{} {}", request.kind.kind, subject.name),
            None => subject.name.clone(),
        };
        let follows_mutation =
            webhook == Webhook::Validate && matches!(operation, Operation::Create | Operation::Debug);
        let recorder = Recorder {
            is_on: self.keeps_record,
            request: &request,
            operation,
            user: &user.username,
            subject: &subject,
            loaded: &loaded,
            key: if follows_mutation {
                api::Record::SECOND_ANNOTATION
            } else {
                api::Record::ANNOTATION
            },
        };
        let answer = pod::respond(&recorder, &title, &decision)?;
        // Most Pods pass the other webhooks in silence, which is not worth a record.
        if webhook == Webhook::Mutate || !decision.findings.is_empty() || !decision.exempted.is_empty() {
            self.decisions.push(RecentDecision {
                time: Timestamp::now(),
                webhook,
                verdict: answer.verdict,
                namespace: printable(&request.namespace, MAX_NAME),
                pod: title,
                owner: subject.owner,
                user: printable(&user.username, MAX_NAME),
                dry_run: request.dry_run == Some(true),
                findings: decision.findings,
                exempted: decision.exempted,
            });
        }
        Ok(answer)
    }

    async fn review_workload(&self, body: &[u8], started: Instant, span: &mut ReviewSpan) -> Result<Answer, Refusal> {
        let request = Request::parse(body)?;
        self.health.freshness()?;
        let loaded = policies::current(&self.policies);
        let user = pod::requester(&request)?;
        let review = WorkloadReview {
            request: &request,
            bytes: body.len(),
            effort: effort_for(body),
            loaded: &loaded,
            slow_lane: &self.slow_lane,
        };
        let deadline = deadline_for_facts(started, WORKLOAD_TIMEOUT);
        let judged = review.judge(self.facts.until(deadline, &loaded), deadline).await?;

        judged.count(&loaded);
        let subject = Described::named_by(&request);
        let answer = judged.respond(&Recorder {
            is_on: self.keeps_record,
            request: &request,
            operation: if request.operation == "CREATE" {
                Operation::Create
            } else {
                Operation::Update
            },
            user: &user.username,
            subject: &subject,
            loaded: &loaded,
            key: api::Record::ANNOTATION,
        })?;
        let findings = judged.into_findings();
        span.note_policies(&findings, &[]);
        if !findings.is_empty() {
            self.decisions.push(RecentDecision {
                time: Timestamp::now(),
                webhook: Webhook::Workload,
                verdict: answer.verdict,
                namespace: printable(&request.namespace, MAX_NAME),
                pod: workload::title(&request),
                owner: subject.owner,
                user: printable(&user.username, MAX_NAME),
                dry_run: request.dry_run == Some(true),
                findings,
                exempted: Vec::new(),
            });
        }
        Ok(answer)
    }

    /// A healthy watch is behind by milliseconds at most, so a short wait tells it from one that has stalled.
    async fn catch_up_with(&self, revision: Revision) -> Result<(), Refusal> {
        if *self.revision.borrow() >= revision {
            return Ok(());
        }
        let mut own = self.revision.clone();
        let patience = self.timeout / 5;
        match timeout(patience, own.wait_for(|own| *own >= revision)).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(Refusal::unavailable("this replica has not loaded the latest policies")),
        }
    }
}
