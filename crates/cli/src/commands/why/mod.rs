//! `why`: why a workload has no Pods. It needs no more than a namespace's editor has.
//!
//! A denial reaches the controller that asked, and ends up in an Event on an object that its author never made, such as
//! a ReplicaSet. So this gathers the Events of all that descends from the workload. Events expire, and the policies may
//! have changed since, so it also tries the Pods now.

mod claims;
mod family;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use k8s_openapi::{
    api::core::v1::{Event, Pod},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use podusher_engine::{is_dns_subdomain, text};
use serde::Serialize;
use serde_json::{Value, json};

use self::{
    claims::{Obstacle, Reference},
    family::{Family, owner_of},
};
use super::dry_run::{self, Trial};
use crate::{
    cluster::{Cluster, explain},
    input::{self, Object, Remarks},
    options::Global,
    output::{self, Colour, Exit, Outcome},
};

const MAX_EVENTS_SHOWN: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    object: String,
    /// How many of its Pods are in each phase.
    pods: BTreeMap<String, usize>,
    /// The warnings about it and its children, newest first.
    events: Vec<Warning>,
    dry_run: Vec<Trial>,
    /// The claims that its Pods wait for in vain.
    claims: Vec<Obstacle>,
    /// What could not be read or tried.
    gaps: Vec<String>,
    conclusion: &'static str,
}

#[derive(Serialize)]
struct Warning {
    object: String,
    reason: String,
    message: String,
    time: Option<jiff::Timestamp>,
}

pub async fn run(global: &Global, typed: &str) -> Result<Report> {
    let (kind, name) = typed
        .split_once('/')
        .context("expected KIND/NAME, such as deployment/train")?;
    ensure!(is_dns_subdomain(name), "a name has lower-case letters, digits, - and .");
    let cluster = Cluster::connect(global).await?;
    let namespace = global.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let kinds = cluster.kinds().await?;
    let json = cluster.get_json(&kinds.named(kind)?.path(namespace, name)).await?;
    let json = json.with_context(|| format!("there is no {typed} in the namespace {namespace}"))?;
    let object = Object {
        place: typed.to_owned(),
        json,
    };

    let mut family = Family::new(&cluster, &kinds, namespace, text(&object.json["metadata"]["uid"]));
    let mut awaited = BTreeSet::new();
    let mut report = Report {
        object: format!("{} {namespace}/{name}", object.kind()),
        pods: count_pods(&cluster, namespace, &mut family, &mut awaited).await?,
        events: warnings(&cluster, namespace, &mut family).await?,
        dry_run: Vec::new(),
        claims: Vec::new(),
        gaps: Vec::new(),
        conclusion: "",
    };
    for (kind, cause) in family.gaps {
        report
            .gaps
            .push(format!("Some objects of the kind {kind} were not read: {cause}"));
    }
    match claims::find_obstacles(&cluster, namespace, &awaited).await {
        Ok(obstacles) => report.claims = obstacles,
        Err(error) => report
            .gaps
            .push(format!("Its claims were not checked: {}", explain(&error))),
    }
    report.try_pods(&cluster, &object, namespace).await?;
    report.conclusion = report.conclude(&object.json["spec"]);
    Ok(report)
}

impl Outcome for Report {
    fn into_data(self) -> Value {
        json!(self)
    }

    fn print(&self) -> Result<()> {
        let phases = self.pods.iter().map(|(phase, count)| format!("{count} {phase}"));
        match phases.collect::<Vec<_>>().join(", ").as_str() {
            "" => output::line(&format!("{} has no Pods.", self.object)),
            phases => output::line(&format!("{} has Pods: {phases}.", self.object)),
        };
        output::line(if self.events.is_empty() {
            "Warning Events: none"
        } else {
            "Warning Events:"
        });
        for Warning {
            object,
            reason,
            message,
            ..
        } in self.events.iter().take(MAX_EVENTS_SHOWN)
        {
            output::line(&output::single_line(&format!("  {object}: {reason}: {message}")));
        }
        if self.events.len() > MAX_EVENTS_SHOWN {
            output::line(&format!(
                "  and {} more; see -o yaml",
                self.events.len() - MAX_EVENTS_SHOWN
            ));
        }
        if !self.dry_run.is_empty() {
            output::line("A dry run of its Pods:");
            for trial in &self.dry_run {
                trial.print(false);
            }
            dry_run::print_caveat();
        }
        for Obstacle { object, problem } in &self.claims {
            output::coloured(Colour::Red, &output::single_line(&format!("{object}: {problem}")));
        }
        for gap in &self.gaps {
            output::coloured(Colour::Yellow, gap);
        }
        output::line(self.conclusion);
        Ok(())
    }

    fn exit(&self) -> Exit {
        if self.is_refused() {
            Exit::Failure
        } else {
            Exit::Success
        }
    }
}

/// Counts the Pods, and notes the claims that they wait for.
async fn count_pods(
    cluster: &Cluster,
    namespace: &str,
    family: &mut Family<'_>,
    awaited: &mut BTreeSet<Reference>,
) -> Result<BTreeMap<String, usize>> {
    let mut phases = BTreeMap::new();
    let mut pods = cluster.stream(&cluster.namespaced::<Pod>(namespace), "");
    while let Some(pod) = pods.next::<Value>().await? {
        let uid = text(&pod["metadata"]["uid"]);
        family.remember(uid, owner_of(&pod));
        let reference = OwnerReference {
            uid: uid.to_owned(),
            ..OwnerReference::default()
        };
        if family.includes(reference).await {
            *phases.entry(text(&pod["status"]["phase"]).to_owned()).or_default() += 1;
            awaited.extend(claims::awaited_by(&pod));
        }
    }
    Ok(phases)
}

async fn warnings(cluster: &Cluster, namespace: &str, family: &mut Family<'_>) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    let mut events = cluster.stream(&cluster.namespaced::<Event>(namespace), "type=Warning");
    while let Some(event) = events.next::<Event>().await? {
        let about = event.involved_object;
        let reference = OwnerReference {
            api_version: about.api_version.unwrap_or_default(),
            kind: about.kind.unwrap_or_default(),
            name: about.name.unwrap_or_default(),
            uid: about.uid.unwrap_or_default(),
            ..OwnerReference::default()
        };
        let object = format!("{} {}", reference.kind, reference.name);
        if family.includes(reference).await {
            warnings.push(Warning {
                object,
                reason: event.reason.unwrap_or_default(),
                message: event.message.unwrap_or_default(),
                time: event
                    .last_timestamp
                    .or(event.metadata.creation_timestamp)
                    .map(|time| time.0),
            });
        }
    }
    warnings.sort_by_key(|warning| std::cmp::Reverse(warning.time));
    Ok(warnings)
}

impl Report {
    async fn try_pods(&mut self, cluster: &Cluster, object: &Object, namespace: &str) -> Result<()> {
        let mut remarks = Remarks::default();
        for workload in input::workloads(std::slice::from_ref(object), namespace, |_, _| true, &mut remarks) {
            self.dry_run = dry_run::try_templates(cluster, &workload).await?;
        }
        self.gaps.extend(remarks.skipped.iter().map(ToString::to_string));
        self.gaps.append(&mut remarks.errors);
        Ok(())
    }

    fn is_denied_now(&self) -> bool {
        self.dry_run.iter().any(|trial| trial.denial.is_some())
    }

    fn was_denied(&self) -> bool {
        let is_refusal = |message: &str| message.contains("denied the request") || message.contains("is forbidden");
        self.events.iter().any(|event| is_refusal(&event.message))
    }

    fn is_refused(&self) -> bool {
        self.is_denied_now() || !self.claims.is_empty() || (self.pods.is_empty() && self.was_denied())
    }

    fn conclude(&self, spec: &Value) -> &'static str {
        let is_suspended = spec["suspend"] == true || spec["runPolicy"]["suspend"] == true;
        if self.is_denied_now() {
            "Its Pods are refused, for the reason above."
        } else if !self.claims.is_empty() {
            "Its Pods were admitted, and wait for a claim that they cannot get, for the reason above."
        } else if self.pods.contains_key("Pending") {
            "Its Pods were admitted, and some have not started. The Events may say why."
        } else if !self.pods.is_empty() {
            "It has Pods."
        } else if is_suspended {
            "It is suspended, perhaps by a queue that has not admitted it yet."
        } else if spec["replicas"] == 0 {
            "It is scaled to zero."
        } else if self.was_denied() {
            "Its controller was refused, as the Events say. If that has been mended, it tries again after a while."
        } else {
            "Nothing is known to refuse its Pods. See its status, and whether its controller runs."
        }
    }
}
