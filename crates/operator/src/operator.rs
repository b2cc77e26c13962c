//! Puts the operator together.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::{Context, bail};
use arc_swap::ArcSwapOption;
use kube::{Api, api::ListParams};
use podusher_api::AdmissionPolicy;
use podusher_client::describe;
use podusher_engine::Protected;
use podusher_webhook::Host;
use prometheus_client::registry::Registry;
use tokio::{runtime::Handle, sync::oneshot, task::JoinSet};

use crate::{
    admission::Admission,
    audit::{self, Ledger},
    decisions::Decisions,
    entries,
    facts::Sources,
    flags::Flags,
    inspect,
    metrics::Metrics,
    namespaces::Namespaces,
    networks::Networks,
    policies::Policies,
    status,
};

/// What the operator's tasks share.
pub struct Operator {
    pub host: Arc<Host>,
    pub flags: Flags,
    pub policies: Policies,
    pub namespaces: Namespaces,
    pub networks: Networks,
    pub sources: Sources,
    pub decisions: Decisions,
    /// The last audit, while this replica leads.
    pub audit: ArcSwapOption<Ledger>,
    /// Whether the webhook entries cover more than the policies match.
    pub widened: AtomicBool,
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let (host, listeners) = Host::start("podusher", flags.serving.clone()).await?;
    host.set_level(crate::revision::LEVEL);
    let operator = Arc::new(Operator {
        host: host.clone(),
        flags,
        policies: Policies::default(),
        namespaces: Namespaces::default(),
        networks: Networks::default(),
        sources: Sources::default(),
        decisions: Decisions::default(),
        audit: ArcSwapOption::empty(),
        widened: AtomicBool::default(),
    });
    if let Some(address) = operator.flags.inspect_addr.0 {
        tokio::spawn(inspect::serve(
            podusher_webhook::listen(address, "--inspect-addr").await?.0,
            operator.clone(),
        ));
    }
    let mut registry = Registry::with_prefix("podusher");
    let admission = Admission::new(operator.clone(), Metrics::register(&mut registry, operator.clone()));
    let work = async {
        let Err(error) = control(operator).await;
        format!("{error:#}")
    };
    Ok(host.run(listeners, admission, registry, work).await?)
}

async fn control(operator: Arc<Operator>) -> anyhow::Result<std::convert::Infallible> {
    let mut tasks = JoinSet::new();
    // These two are the emergency stop, which must not wait for anything.
    tasks.spawn(Namespaces::follow(operator.clone()));
    tasks.spawn(on_own_thread(entries::publish(operator.clone())));
    let protected = survey(&operator).await?;
    tasks.spawn(on_own_thread(Policies::follow(operator.clone(), protected)));
    tasks.spawn(Networks::follow(operator.clone()));
    tasks.spawn(on_own_thread(audit::run(operator.clone())));
    tasks.spawn(on_own_thread(status::report(operator)));
    tasks.join_next().await.transpose()?;
    bail!("a controller has stopped")
}

/// Keeps a controller's long computations off the threads that serve. Each thread that it ran on would also hold on to
/// the memory that it freed there, so it gets just one.
async fn on_own_thread(controller: impl Future<Output = ()> + Send + 'static) {
    let (runtime, (alive, ended)) = (Handle::current(), oneshot::channel::<()>());
    std::thread::spawn(move || {
        let _alive = alive;
        runtime.block_on(controller);
    });
    let _ = ended.await;
}

/// Waits for the API server, checks that it has what we need, and settles which namespaces are protected.
async fn survey(operator: &Operator) -> anyhow::Result<Protected> {
    let Operator { host, flags, .. } = operator;
    let policies = Api::<AdmissionPolicy>::all(host.client.clone());
    let mut attempts = 0_u32;
    let groups = loop {
        let listed = policies.list_metadata(&ListParams::default().limit(1)).await;
        match listed.and(host.client.list_api_groups().await) {
            Ok(groups) => break groups.groups,
            // An API server that is starting has yet to load its CRDs.
            Err(kube::Error::Api(status)) if status.code == 404 && attempts >= 3 => {
                bail!("the AdmissionPolicy CRD is not installed; run: podusher crd | kubectl apply -f -")
            }
            Err(error) if attempts.is_multiple_of(30) => {
                tracing::warn!(cause = describe(&error), "cannot list policies; retrying")
            }
            Err(_) => {}
        }
        attempts += 1;
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    let on_openshift = groups.iter().any(|group| group.name == "security.openshift.io");
    let listed: Vec<_> = match &flags.protected_namespaces {
        Some(list) => list.split(',').collect(),
        None => Protected::DEFAULT
            .into_iter()
            .chain(on_openshift.then_some("openshift-*"))
            .collect(),
    };
    Protected::new(listed.into_iter().chain([host.namespace.as_str()])).context("--namespace")
}
