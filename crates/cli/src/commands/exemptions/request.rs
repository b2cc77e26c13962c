//! `request`: asks for just what the denial of some manifests names. It needs no more than a namespace's editor has.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use kube::api::PostParams;
use podusher_api::{ExemptionRequest, ExemptionRequestSpec, Terms, cause};
use serde_json::{Value, json};

use super::wording;
use crate::{
    cluster::Cluster,
    commands::dry_run::{Trial, try_templates},
    input::{self, Remarks},
    options::{Global, Request},
    output::{self, Exit, Outcome},
};

/// What would get some Pods admitted.
#[derive(Default)]
struct Needs {
    /// What to ask of each policy, by its name.
    terms: BTreeMap<String, Terms>,
    /// Each policy with a denial that another value of a parameter may mend, and that denial.
    by_params: Vec<(String, String)>,
    /// The denials that no Exemption can lift.
    hopeless: Vec<String>,
}

pub enum Requested {
    /// The requests that were filed, or under `-o` the Exemptions that would follow from them.
    Asked(Vec<(String, ExemptionRequestSpec)>, String),
    /// Why nothing can be granted.
    Hopeless(Vec<String>),
}

pub async fn run(global: &Global, options: &Request) -> Result<Requested> {
    let cluster = Cluster::connect(global).await?;
    let (namespace, trials) = try_files(&cluster, global, options).await?;
    let mut needs = Needs::default();
    for trial in &trials {
        needs.add(trial)?;
    }
    if !options.param.is_empty() {
        needs.add_params(&cluster, &namespace, &options.param).await?;
    }
    for (policy, denial) in &needs.by_params {
        if needs.terms.get(policy).is_none_or(|terms| terms.params.is_none()) {
            let advice = "say which value you need with --param NAME=VALUE; `kubectl podusher explain` lists them";
            needs.hopeless.push(format!("{denial}: {advice}"));
        }
    }
    if !needs.hopeless.is_empty() {
        return Ok(Requested::Hopeless(needs.hopeless));
    }
    ensure!(
        !needs.terms.is_empty(),
        "nothing in the files is denied, so there is nothing to ask for"
    );

    let now = Timestamp::from_second(Timestamp::now().as_second())?;
    let expires = options.duration.map(|duration| now.checked_add(duration)).transpose()?;
    let is_one = needs.terms.len() == 1;
    let mut requests = Vec::new();
    for (policy, terms) in needs.terms {
        let name = if is_one {
            options.name.clone()
        } else {
            format!("{}-{policy}", options.name)
        };
        let spec = ExemptionRequestSpec {
            policy,
            terms,
            expires,
            reason: Some(options.reason.clone()),
            ..ExemptionRequestSpec::default()
        };
        requests.push((name, spec));
    }
    file(&cluster, &namespace, &requests, global.output.is_some()).await?;
    Ok(Requested::Asked(requests, namespace))
}

/// Sends the Pods as dry runs. Returns the namespace that the request is for, and what became of each.
async fn try_files(cluster: &Cluster, global: &Global, options: &Request) -> Result<(String, Vec<Trial>)> {
    let default = super::namespace(global, cluster);
    let mut remarks = Remarks::default();
    let objects = input::read(&options.filename)?;
    let workloads = input::workloads(&objects, default, |_, _| false, &mut remarks);
    if let Some(error) = remarks.errors.first() {
        bail!("{error}");
    }
    ensure!(
        options.filename.is_empty() || !workloads.is_empty(),
        "there is no Pod or workload in the files"
    );
    let first = workloads.first().map(|workload| workload.namespace.as_str());
    let namespace = global.namespace.as_deref().or(first).unwrap_or(default);
    let mut trials = Vec::new();
    for workload in &workloads {
        ensure!(
            workload.namespace == namespace,
            "{} is in the namespace {}, and the request would be for {namespace}",
            workload.title,
            workload.namespace
        );
        trials.extend(try_templates(cluster, workload).await?);
    }
    Ok((namespace.to_owned(), trials))
}

/// Files none unless all would be accepted.
async fn file(
    cluster: &Cluster,
    namespace: &str,
    requests: &[(String, ExemptionRequestSpec)],
    is_dry_run: bool,
) -> Result<()> {
    let api = cluster.namespaced::<ExemptionRequest>(namespace);
    let objects = requests
        .iter()
        .map(|(name, spec)| ExemptionRequest::new(name, spec.clone()));
    for object in objects.clone() {
        super::try_first(cluster, api.resource_url(), &object).await?;
    }
    if !is_dry_run {
        for object in objects {
            api.create(&PostParams::default(), &object).await?;
        }
    }
    Ok(())
}

impl Needs {
    fn add(&mut self, trial: &Trial) -> Result<()> {
        let Some(denial) = &trial.denial else {
            return Ok(());
        };
        let mut is_understood = false;
        for cause in &trial.causes {
            match cause.reason.as_str() {
                cause::GRANTABLE => {
                    let terms = serde_json::from_str(&cause.message).context("cannot read Podusher's answer")?;
                    extend(self.terms.entry(cause.field.clone()).or_default(), terms);
                }
                cause::DEPENDS_ON_PARAMS => self.by_params.push((cause.field.clone(), cause.message.clone())),
                cause::NOT_GRANTABLE => self.hopeless.push(format!("no policy grants this: {}", cause.message)),
                _ => continue,
            }
            is_understood = true;
        }
        if !is_understood {
            self.hopeless.push(format!("no policy grants this: {denial}"));
        }
        Ok(())
    }

    /// Asks each policy that denies for the sake of a parameter, or else each that grants it.
    async fn add_params(&mut self, cluster: &Cluster, namespace: &str, params: &[(String, String)]) -> Result<()> {
        let policies = super::explanations(cluster, namespace).await?;
        for (name, written) in params {
            let mut granting: Vec<_> = policies
                .iter()
                .filter(|policy| policy.params.contains_key(name))
                .collect();
            ensure!(
                !granting.is_empty(),
                "--param: no policy of {namespace} grants the parameter {name}"
            );
            let denies = |policy: &str| self.by_params.iter().any(|(own, _)| own == policy);
            if granting.iter().any(|policy| denies(&policy.policy)) {
                granting.retain(|policy| denies(&policy.policy));
            }
            for policy in granting {
                let value = if policy.params[name].is_string() {
                    Value::from(written.as_str())
                } else {
                    serde_json::from_str(written)
                        .with_context(|| format!("--param: {name} must be JSON, as {} is", policy.params[name]))?
                };
                let terms = self.terms.entry(policy.policy.clone()).or_default();
                terms.params.get_or_insert_default().insert(name.clone(), value);
            }
        }
        Ok(())
    }
}

fn extend(terms: &mut Terms, more: Terms) {
    add_new(&mut terms.from, more.from);
    if let Some(more) = more.allow {
        let allow = terms.allow.get_or_insert_default();
        add_new(&mut allow.capabilities, more.capabilities);
        add_new(&mut allow.host_paths, more.host_paths);
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

impl Outcome for Requested {
    fn into_data(self) -> Value {
        let (requests, namespace) = match self {
            Self::Asked(requests, namespace) => (requests, namespace),
            Self::Hopeless(reasons) => return json!({"notGrantable": reasons}),
        };
        let mut exemptions = Vec::new();
        for (name, spec) in requests {
            exemptions.push(super::exemption_for(&namespace, &name, spec));
        }
        match exemptions.as_slice() {
            [only] => json!(only),
            all => json!({"apiVersion": "v1", "kind": "List", "items": all}),
        }
    }

    fn print(&self) -> Result<()> {
        let indented = |line: &String| format!("  {}", output::single_line(line));
        match self {
            Self::Hopeless(reasons) => {
                output::line("Nothing was asked for, since the Pod would still be refused:");
                output::lines(reasons.iter().map(indented));
            }
            Self::Asked(requests, namespace) => {
                for (name, spec) in requests {
                    output::line(&format!(
                        "Filed the request {name}, for an Exemption from the policy {} that",
                        spec.policy
                    ));
                    output::lines(wording::request(spec, namespace).iter().map(indented));
                    output::line(&format!(
                        "An administrator grants it with: kubectl podusher approve {name} -n {namespace}"
                    ));
                }
            }
        }
        Ok(())
    }

    fn exit(&self) -> Exit {
        match self {
            Self::Asked(..) => Exit::Success,
            Self::Hopeless(_) => Exit::Failure,
        }
    }
}
