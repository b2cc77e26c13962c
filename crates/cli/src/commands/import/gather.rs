//! Reads from the cluster the objects that `-f` would give.

use anyhow::Result;
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    apps::v1::{DaemonSet, Deployment},
    core::v1::ConfigMap,
};
use kube::{Api, Resource};
use podusher_engine::text;
use serde_json::Value;

use super::{injector, t9k};
use crate::{cluster::Cluster, input::Object, options::Global};

pub async fn from_cluster(global: &Global) -> Result<Vec<Object>> {
    let cluster = Cluster::connect(global).await?;
    let namespace = global.namespace.as_deref();
    let mut objects = Vec::new();
    for name in [t9k::FEATURES, t9k::ARGUMENTS, injector::SWITCHES] {
        objects.extend(named(&cluster, cluster.narrowed::<ConfigMap>(namespace), name).await?);
    }
    objects.extend(named(&cluster, cluster.narrowed::<Deployment>(namespace), injector::NAME).await?);
    objects.extend(named(&cluster, cluster.narrowed::<DaemonSet>(namespace), injector::NAME).await?);
    objects.extend(named(&cluster, cluster.all::<MutatingWebhookConfiguration>(), t9k::WEBHOOK).await?);
    Ok(objects)
}

/// A list and not a get, since the namespace may not be known.
async fn named<K: Resource<DynamicType = ()>>(cluster: &Cluster, api: Api<K>, name: &str) -> Result<Vec<Object>> {
    let kind = K::kind(&());
    let mut list = cluster.stream(&api, &format!("metadata.name={name}"));
    let mut objects = Vec::new();
    while let Some(mut json) = list.next::<Value>().await? {
        // The API server leaves it out of the items of a list.
        json["kind"] = kind.as_ref().into();
        let place = format!("{kind} {}/{name}", text(&json["metadata"]["namespace"]));
        objects.push(Object { place, json });
    }
    Ok(objects)
}
