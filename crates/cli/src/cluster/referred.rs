//! Finds the claims and sources that exist, and that a policy would refuse. It lists them with the caller's own rights.

use std::fmt;

use anyhow::Result;
use kube::api::ListParams;
use podusher_client::List;
use podusher_engine::{
    Call, Effect, Finding, PIPELINES, Pipeline, Policy, Resource,
    evaluate::{Review, judge_referred},
    text,
};
use serde::Serialize;
use serde_json::Value;

use super::{error::explain, examine::Examiner};

/// The objects that Pods refer to, as far as policies object to them.
#[derive(Default, Serialize)]
pub struct Referred {
    pub denied: Vec<DeniedObject>,
    /// Why some kinds were not checked.
    pub unchecked: Vec<String>,
}

/// One object under one policy.
#[derive(Serialize)]
pub struct DeniedObject {
    pub policy: String,
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub findings: Vec<String>,
}

impl fmt::Display for DeniedObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            policy,
            kind,
            namespace,
            name,
            findings,
        } = self;
        write!(
            out,
            "{kind} {namespace}/{name}: policy {policy} would deny it: {}",
            findings.join(". ")
        )
    }
}

impl Examiner<'_> {
    /// Judges those of the `wanted` pipelines under the `asked` policies.
    pub async fn examine_referred(
        &mut self,
        namespace: Option<&str>,
        wanted: fn(&Pipeline) -> bool,
        asked: impl Fn(&Policy) -> bool,
    ) -> Result<Referred> {
        let mut referred = Referred::default();
        for pipeline in PIPELINES.iter().filter(|pipeline| wanted(pipeline)) {
            let mut names = Vec::new();
            for policy in self.policies() {
                if asked(policy) && policy.needs().has(Call::referred(pipeline.name)) {
                    names.push(policy.name().to_owned());
                }
            }
            if names.is_empty() {
                continue;
            }
            for resource in pipeline.resources {
                match self.examine_kind(pipeline, resource, namespace).await {
                    Ok(denied) => referred
                        .denied
                        .extend(denied.into_iter().filter(|one| names.contains(&one.policy))),
                    Err(kube::Error::Api(status)) if status.is_not_found() => {}
                    Err(error) if matches!(&error, kube::Error::Api(status) if status.is_forbidden()) => {
                        referred.unchecked.push(format!(
                            "{} were not checked: {}",
                            resource.plural,
                            explain(&error.into())
                        ));
                    }
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(referred)
    }

    async fn examine_kind(
        &mut self,
        pipeline: &Pipeline,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> kube::Result<Vec<DeniedObject>> {
        let mut denied = Vec::new();
        let mut list =
            List::new(&self.cluster.client, &resource.path(namespace), ListParams::default()).outlasting_its_version();
        while let Some(mut object) = list.next::<Value>().await? {
            resource.label(&mut object);
            let review = Review::of_existing(&object, jiff::Timestamp::now());
            let decision = self
                .world
                .evaluate(|snapshot, facts| judge_referred(snapshot, pipeline, &review.knowing(facts)));
            let mut findings = decision.await.findings;
            findings.retain(|finding| finding.effect == Effect::Deny);
            for of_one_policy in findings.chunk_by(|a, b| a.policy == b.policy) {
                denied.push(DeniedObject {
                    policy: of_one_policy[0].policy.to_string(),
                    kind: resource.kind,
                    namespace: review.namespace.to_string(),
                    name: text(&object["metadata"]["name"]).to_owned(),
                    findings: of_one_policy.iter().map(Finding::describe).collect(),
                });
            }
        }
        Ok(denied)
    }
}
