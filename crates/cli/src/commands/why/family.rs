//! Tells which objects belong to a workload, by following their owners upward.
//!
//! Going up needs no knowledge of what a RayJob or a JobSet creates, and reads only objects that something has named.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use podusher_engine::is_dns_subdomain;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Cluster, Kinds, explain};

/// A TrainJob's Pod is three steps below it.
const MAX_STEPS: usize = 8;
const MAX_LOOKUPS: usize = 500;

pub struct Family<'a> {
    cluster: &'a Cluster,
    kinds: &'a Kinds,
    namespace: &'a str,
    /// The workload's UID.
    root: &'a str,
    /// By UID, the owner of each object that has been read.
    owners: BTreeMap<String, Option<OwnerReference>>,
    lookups: usize,
    /// By kind, why some objects could not be read.
    pub gaps: BTreeMap<String, String>,
}

/// Its controller, or else its first owner.
pub fn owner_of(object: &Value) -> Option<OwnerReference> {
    let owners = Vec::<OwnerReference>::deserialize(&object["metadata"]["ownerReferences"]).ok()?;
    owners.into_iter().min_by_key(|owner| owner.controller != Some(true))
}

impl<'a> Family<'a> {
    pub fn new(cluster: &'a Cluster, kinds: &'a Kinds, namespace: &'a str, root: &'a str) -> Self {
        Self {
            cluster,
            kinds,
            namespace,
            root,
            owners: BTreeMap::new(),
            lookups: 0,
            gaps: BTreeMap::new(),
        }
    }

    /// For an object that has been read anyway.
    pub fn remember(&mut self, uid: &str, owner: Option<OwnerReference>) {
        self.owners.insert(uid.to_owned(), owner);
    }

    /// Whether the object is the workload, or descends from it.
    pub async fn includes(&mut self, mut object: OwnerReference) -> bool {
        for _ in 0..MAX_STEPS {
            if object.uid == self.root {
                return true;
            }
            if !self.owners.contains_key(&object.uid) {
                let owner = self.look_up_owner(&object).await;
                self.remember(&object.uid, owner);
            }
            match self.owners.get(&object.uid) {
                Some(Some(owner)) => object = owner.clone(),
                _ => return false,
            }
        }
        false
    }

    async fn look_up_owner(&mut self, object: &OwnerReference) -> Option<OwnerReference> {
        let kind = self.kinds.referred_to(&object.api_version, &object.kind)?;
        // Every Pod that exists is known. And whoever wrote the reference must not choose the URL.
        if object.kind == "Pod" || !is_dns_subdomain(&object.name) {
            return None;
        }
        self.lookups += 1;
        if self.lookups > MAX_LOOKUPS {
            self.gaps
                .insert(object.kind.clone(), format!("only {MAX_LOOKUPS} objects are read"));
            return None;
        }
        match self.cluster.get_json(&kind.path(self.namespace, &object.name)).await {
            Ok(found) => owner_of(&found?),
            Err(error) => {
                self.gaps.insert(object.kind.clone(), explain(&error));
                None
            }
        }
    }
}
