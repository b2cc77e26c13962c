//! One pass over the objects that Pods refer to, as far as the operator may list them.

use jiff::Timestamp;
use kube::{Client, api::ListParams};
use podusher_client::{List, describe};
use podusher_engine::{
    Call, Effect, PIPELINES, Pipeline, Resource,
    evaluate::{Effort, Facts, Review, decide, judge_referred},
};
use podusher_webhook::review::parse_object;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{LOOKUP_TIME, reports::Reports};
use crate::{
    sources::facts::FactSupplier,
    state::{audit::Audit, policies::Loaded},
};

pub(super) struct Referred<'a> {
    pub(super) client: &'a Client,
    pub(super) supplier: &'a FactSupplier,
    pub(super) loaded: &'a Loaded,
    pub(super) audit: &'a mut Audit,
    pub(super) reports: &'a mut Reports,
}

impl Referred<'_> {
    /// A cluster that lacks a kind, or an install that may not list it, is audited as if it had none.
    pub(super) async fn scan(mut self) -> kube::Result<()> {
        for pipeline in PIPELINES.iter().filter(|pipeline| pipeline.is_audited) {
            let mut policies = self.loaded.snapshot.policies().iter();
            if !policies.any(|policy| policy.needs().has(Call::referred(pipeline.name))) {
                continue;
            }
            for resource in pipeline.resources {
                match self.scan_kind(pipeline, resource).await {
                    Err(kube::Error::Api(status)) if status.code == 404 => {}
                    Err(error) if matches!(&error, kube::Error::Api(status) if status.code == 403) => {
                        tracing::warn!(cause = describe(&error), "the audit leaves out {}", resource.plural);
                    }
                    outcome => outcome?,
                }
            }
        }
        Ok(())
    }

    async fn scan_kind(&mut self, pipeline: &Pipeline, resource: &Resource) -> kube::Result<()> {
        let mut list = List::new(self.client, &resource.path(None), ListParams::default()).outlasting_its_version();
        while let Some(raw) = list.next::<Box<RawValue>>().await? {
            tokio::task::yield_now().await;
            let Ok(mut object) = parse_object(&raw, resource.kind, &[]) else {
                continue;
            };
            resource.label(&mut object);
            let review = Review::of_existing(&object, Timestamp::now());
            let evaluation = |facts: &Facts, _| judge_referred(&self.loaded.snapshot, pipeline, &review.knowing(facts));
            let mut supply = self.supplier.until(Instant::now() + LOOKUP_TIME, self.loaded);
            let mut findings = decide(evaluation, Effort::Full, &mut supply, &mut Facts::default())
                .await
                .findings;
            findings.retain(|finding| finding.effect == Effect::Deny);
            self.audit.add_denied_claim(&findings);
            self.reports.add_denials_of(&object, &findings);
        }
        Ok(())
    }
}
