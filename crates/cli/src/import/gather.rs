//! Reads from the cluster the objects that `-f` would give.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    apps::v1::{DaemonSet, Deployment},
    core::v1::ConfigMap,
};
use kube::{Api, Resource};
use podusher_engine::text;
use serde_json::Value;

use super::{cel, injector, t9k};
use crate::{
    cluster::{Cluster, Kind, explain},
    input::Object,
    options::Global,
};

pub async fn from_cluster(global: &Global, notes: &mut Vec<String>) -> Result<Vec<Object>> {
    let cluster = Cluster::connect(global).await?;
    let namespace = global.namespace.as_deref();
    let mut objects = Vec::new();
    for name in [t9k::FEATURES, t9k::ARGUMENTS, injector::SWITCHES] {
        objects.extend(named(&cluster, cluster.narrowed::<ConfigMap>(namespace), name).await?);
    }
    objects.extend(named(&cluster, cluster.narrowed::<Deployment>(namespace), injector::NAME).await?);
    objects.extend(named(&cluster, cluster.narrowed::<DaemonSet>(namespace), injector::NAME).await?);
    objects.extend(named(&cluster, cluster.all::<MutatingWebhookConfiguration>(), t9k::WEBHOOK).await?);
    // Anyone can make a namesake in their own namespace, so say which were read.
    for object in &objects {
        notes.push(format!("read {}", object.place));
    }

    let kinds = cluster.kinds().await?;
    let mut policies = Vec::new();
    for kind in kinds.all().filter(|kind| cel::is_source(kind.group(), kind.name())) {
        policies.extend(every(&cluster, kind, notes).await);
    }
    let mut wanted = BTreeSet::new();
    for policy in &policies {
        wanted.extend(cel::kinds_read_by(&policy.json));
    }
    for (group, name) in wanted {
        if let Some(kind) = kinds.all().find(|kind| (kind.group(), kind.name()) == (group, name)) {
            objects.extend(every(&cluster, kind, notes).await);
        }
    }
    objects.extend(policies);
    // A parameter may be one of the ConfigMaps above.
    let mut seen = BTreeSet::new();
    objects.retain(|object| seen.insert(object.place.clone()));
    Ok(objects)
}

/// One kind that cannot be read does not keep the others from being imported.
async fn every(cluster: &Cluster, kind: &Kind, notes: &mut Vec<String>) -> Vec<Object> {
    let mut list = cluster.stream_kind(kind, None);
    let mut objects = Vec::new();
    loop {
        match list.next::<Value>().await {
            Ok(None) => return objects,
            Ok(Some(mut json)) => {
                json["apiVersion"] = kind.api_version().into();
                objects.push(listed(kind.name(), json));
            }
            Err(error) => {
                notes.push(format!("no {} was read: {}", kind.name(), explain(&error.into())));
                return Vec::new();
            }
        }
    }
}

fn listed(kind: &str, mut json: Value) -> Object {
    // The API server leaves it out of the items of a list.
    json["kind"] = kind.into();
    let metadata = &json["metadata"];
    let place = format!("{kind} {}/{}", text(&metadata["namespace"]), text(&metadata["name"]));
    Object { place, json }
}

/// A list and not a get, since the namespace may not be known.
async fn named<K: Resource<DynamicType = ()>>(cluster: &Cluster, api: Api<K>, name: &str) -> Result<Vec<Object>> {
    let kind = K::kind(&());
    let mut list = cluster.stream(&api, &format!("metadata.name={name}"));
    let mut objects = Vec::new();
    while let Some(json) = list.next::<Value>().await? {
        objects.push(listed(&kind, json));
    }
    Ok(objects)
}
