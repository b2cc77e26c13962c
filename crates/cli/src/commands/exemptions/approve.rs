//! `approve`: lists the pending requests, or turns one into an Exemption.
//!
//! The request is read once. What is shown and what is created both come from that reading, so a later edit of the
//! request changes neither.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::api::{authentication::v1::SelfSubjectReview, core::v1::Namespace};
use kube::{
    Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use podusher_api::{Exemption, ExemptionRequest, ExemptionRequestStatus, RequestState};
use podusher_engine::{self as engine, owner_name};
use serde_json::{Value, json};

use super::wording;
use crate::{
    cluster::{Cluster, Drafts, Examiner, Fate, Forecast, Idle},
    options::{Approve, Global},
    output::{self, Exit, Outcome},
};

const APPROVED_BY: &str = "podusher.dev/approved-by";
const MAX_LISTED: usize = 20;

pub struct Pending(Vec<ExemptionRequest>);

pub async fn run(global: &Global, options: &Approve) -> Result<Exit> {
    let cluster = Cluster::connect(global).await?;
    let Some(name) = &options.name else {
        let api = cluster.narrowed::<ExemptionRequest>(global.namespace.as_deref());
        let mut requests = api.list(&ListParams::default()).await?.items;
        requests.retain(is_pending);
        return output::present(Pending(requests), global.output);
    };
    let namespace = super::namespace(global, &cluster);
    let request = cluster.namespaced::<ExemptionRequest>(namespace).get_opt(name).await?;
    let request = request.with_context(|| format!("there is no request {name} in the namespace {namespace}"))?;
    let user = who_am_i(&cluster).await?;
    if options.refuse {
        answer(&cluster, &request, RequestState::Refused, format!("Refused by {user}.")).await?;
        output::line(&format!("Refused the request {name}."));
        return Ok(Exit::Success);
    }

    let mut exemption = super::exemption_for(namespace, name, request.spec.clone());
    exemption.annotations_mut().insert(APPROVED_BY.into(), user.clone());
    let api = cluster.all::<Exemption>();
    super::try_first(&cluster, api.resource_url(), &exemption).await?;
    // So it goes with its namespace, and a later one of that name inherits nothing.
    let owner = cluster.all::<Namespace>().get(namespace).await?;
    exemption.owner_references_mut().extend(owner.owner_ref(&()));
    show(&cluster, &exemption).await?;
    if !options.yes && !output::confirm("Grant this? [y/N] ")? {
        output::note("Nothing was granted. Answer y, or pass --yes.");
        return Ok(Exit::Failure);
    }
    api.create(&PostParams::default(), &exemption).await?;
    let created = exemption.name_any();
    output::line(&format!("Created the Exemption {created}."));
    let message = format!("Approved by {user}, as the Exemption {created}.");
    answer(&cluster, &request, RequestState::Approved, message).await?;
    Ok(Exit::Success)
}

/// An edit makes an answered request pending again.
fn is_pending(request: &ExemptionRequest) -> bool {
    request.status.as_ref().is_none_or(|status| {
        status.state == RequestState::Pending || status.observed_generation != request.metadata.generation
    })
}

async fn who_am_i(cluster: &Cluster) -> Result<String> {
    let api = cluster.all::<SelfSubjectReview>();
    let review = api
        .create(&PostParams::default(), &SelfSubjectReview::default())
        .await?;
    let name = review.status.and_then(|status| status.user_info?.username);
    name.context("the API server did not say who you are")
}

async fn show(cluster: &Cluster, exemption: &Exemption) -> Result<()> {
    let (namespace, spec) = (&exemption.spec.namespace, &exemption.spec.request);
    output::line(&format!(
        "The Exemption {}, from the policy {},",
        exemption.name_any(),
        spec.policy
    ));
    let lines = wording::request(spec, namespace);
    output::lines(lines.iter().map(|line| format!("  {}", output::single_line(line))));

    let drafts = Drafts {
        exemptions: vec![Arc::new(engine::Exemption::of_object(
            &json!(exemption),
            Timestamp::now(),
        ))],
        are_compared: true,
        ..Drafts::default()
    };
    let mut examiner = Examiner::new(cluster, &drafts).await?;
    let mut relieved = BTreeSet::new();
    let mut note = |owner: &str, forecast: &Forecast<'_>| {
        let fate = Fate::of(&forecast.results);
        if let Some(today) = forecast.today.as_ref().filter(|today| **today != fate) {
            relieved.insert(format!("{owner}: {}, and is {} today", fate.name(), today.name()));
        }
    };
    let note_pod = |pod: &Value, forecast: &Forecast<'_>| {
        note(&owner_name(pod), forecast);
        Ok(())
    };
    examiner.examine_all(Some(namespace), note_pod).await?;
    let note_template = |idle: &Idle<'_>, forecast: &Forecast<'_>| note(idle.owner, forecast);
    for gap in examiner
        .examine_idle(Some(namespace), &BTreeSet::new(), note_template)
        .await?
    {
        output::note(&format!("warning: {gap}"));
    }
    if relieved.is_empty() {
        output::line("It would make no difference to the Pods and workloads that the namespace has now.");
        return Ok(());
    }
    output::line(&format!(
        "With it, {} of the namespace's Pods and workloads would fare otherwise:",
        relieved.len()
    ));
    for line in output::first_few(relieved.into_iter().collect(), MAX_LISTED) {
        output::line(&format!("  {}", output::single_line(&line)));
    }
    Ok(())
}

/// A request that has changed since it was read is left as it is.
async fn answer(cluster: &Cluster, request: &ExemptionRequest, state: RequestState, message: String) -> Result<()> {
    let status = ExemptionRequestStatus {
        observed_generation: request.metadata.generation,
        state,
        message: Some(message),
    };
    let patch = json!({"metadata": {"resourceVersion": request.resource_version()}, "status": status});
    let api = cluster.namespaced::<ExemptionRequest>(&request.namespace().unwrap_or_default());
    match api
        .patch_status(&request.name_any(), &PatchParams::default(), &Patch::Merge(patch))
        .await
    {
        Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409) && state == RequestState::Approved => {
            output::note("warning: the request has changed since it was shown. Only what was shown is granted.");
            Ok(())
        }
        outcome => Ok(outcome.map(drop)?),
    }
}

impl Outcome for Pending {
    fn into_data(self) -> Value {
        json!(self.0)
    }

    fn print(&self) -> Result<()> {
        if self.0.is_empty() {
            output::line("No request is pending.");
            return Ok(());
        }
        let mut rows = vec![
            ["NAMESPACE", "NAME", "POLICY", "ASKS", "UNTIL", "REASON"]
                .map(str::to_owned)
                .into(),
        ];
        for request in &self.0 {
            let spec = &request.spec;
            rows.push(vec![
                request.namespace().unwrap_or_default(),
                request.name_any(),
                spec.policy.clone(),
                wording::terms(&spec.terms).join(", "),
                spec.expires
                    .map_or("for ever".to_owned(), |expires| expires.to_string()),
                spec.reason.clone().unwrap_or_default(),
            ]);
        }
        Ok(output::table(&rows)?)
    }
}
