//! The commands that need a cluster. All of them act with the caller's own kubeconfig.

mod debug;
mod doctor;
mod logs;
mod preview;
mod query;
mod replicas;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use kube::{
    Client, Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
};
use podusher_client::List;
use podusher_engine::{Examination, Facts, Operation, Policy, Protected, Request, Snapshot, items, text};
use serde_json::{Value, json};

pub use self::{
    debug::{debug_pod, debug_policy},
    doctor::doctor,
    logs::logs,
    preview::preview,
    query::{delete, query},
};
use crate::{args::Global, output};

const POLICIES: &str = "/apis/podusher.dev/v1alpha1/admissionpolicies";

pub struct Cluster<'a> {
    client: Client,
    pub global: &'a Global,
}

/// An error and its causes on one line, without the client's debugging detail.
pub fn explain(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        if let Some(client) = cause.downcast_ref::<kube::Error>() {
            let prefix = if matches!(client, kube::Error::Api(_)) {
                ""
            } else {
                "cannot reach the cluster: "
            };
            parts.push(format!("{prefix}{}", podusher_client::describe(client)));
            break;
        }
        parts.push(cause.to_string());
    }
    parts.join(": ")
}

pub fn with<T>(global: &Global, work: impl AsyncFnOnce(&Cluster<'_>) -> Result<T>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let options = KubeConfigOptions {
                context: global.context.clone(),
                ..KubeConfigOptions::default()
            };
            let config = match (&global.kubeconfig, &global.context) {
                (Some(file), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options)
                    .await
                    .map_err(|error| error.to_string()),
                (None, Some(_)) => Config::from_kubeconfig(&options)
                    .await
                    .map_err(|error| error.to_string()),
                (None, None) => Config::infer().await.map_err(|error| error.to_string()),
            };
            let mut config = config.map_err(|cause| anyhow!("cannot use the kubeconfig: {cause}"))?;
            // A refused eviction is an answer, not something to retry.
            (config.connect_timeout, config.default_retry) = (Some(Duration::from_secs(10)), false);
            work(&Cluster {
                client: podusher_client::connect(config).map_err(|error| anyhow!(error))?,
                global,
            })
            .await
        })
}

impl Cluster<'_> {
    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        Ok(podusher_client::get(&self.client, path).await?)
    }

    /// Calls `each` with every object at `path` that a field selector selects.
    pub async fn each(&self, path: &str, fields: &str, mut each: impl AsyncFnMut(Value) -> Result<()>) -> Result<()> {
        let mut list = List::new(&self.client, path, ListParams::default().fields(fields));
        while let Some(object) = list.next().await? {
            each(object).await?;
        }
        Ok(())
    }

    async fn policies(&self) -> Result<Vec<Value>> {
        let list = self
            .get(POLICIES)
            .await?
            .context("the AdmissionPolicy CRD is not installed")?;
        Ok(items(&list["items"]).to_vec())
    }

    /// The cluster's policies, with `drafts` in place of those of the same name.
    async fn snapshot(&self, drafts: &[Arc<Policy>]) -> Result<Snapshot> {
        let stored = self.get(POLICIES).await?.unwrap_or_default();
        let stored = items(&stored["items"])
            .iter()
            .map(|policy| Arc::new(Policy::compile(text(&policy["metadata"]["name"]), &policy["spec"])));
        let kept = stored.filter(|policy| drafts.iter().all(|draft| draft.name() != policy.name()));
        let protected = match self
            .ask_leader(&json!({"query": "{ server { protectedNamespaces } }"}))
            .await
        {
            Ok(answer) => Protected::new(items(&answer["server"]["protectedNamespaces"]).iter().map(text)),
            Err(error) => {
                let own = self.operator_namespace().await.unwrap_or_default();
                output::note(&format!(
                    "Assumed the default protected namespaces: {}",
                    explain(&error)
                ));
                Protected::new(Protected::DEFAULT.into_iter().chain([own.as_str()]))
            }
        };
        Ok(Snapshot::new(kept.chain(drafts.iter().cloned()), protected?))
    }

    /// Examines an existing Pod as the audit does.
    async fn examine<'s>(&self, snapshot: &'s Snapshot, pod: &Value, facts: &mut Facts) -> Vec<Examination<'s>> {
        let request = Request {
            namespace: text(&pod["metadata"]["namespace"]),
            operation: Operation::Create,
            user: None,
            dry_run: false,
            now: jiff::Timestamp::now(),
        };
        loop {
            match snapshot.examine(request, pod, facts) {
                Ok(examinations) => return examinations,
                Err(missing) => {
                    for key in missing.0 {
                        let found = self.get(&key.path()).await;
                        facts.insert(key, found.as_ref().map(Option::as_ref).map_err(explain));
                    }
                }
            }
        }
    }
}
