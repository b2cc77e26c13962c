//! Reads and writes of one named object, each within its own time limit.
//!
//! Server-side apply leaves what others added, and lets two creators overwrite each other. So it only creates, which
//! RBAC can limit by name, and every change is a replace that compares and swaps.

use std::time::Duration;

use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde::Serialize;
use serde_json::Value;

use crate::watch::Watchable;

const MANAGER: &str = "podusher";
/// A slow API server then delays a round of requests, and does not keep it from ending.
const REQUEST_TIME: Duration = Duration::from_secs(7);

pub(crate) trait Object: Watchable + Resource<DynamicType = ()> + Serialize + PartialEq + Default {}
impl<K: Watchable + Resource<DynamicType = ()> + Serialize + PartialEq + Default> Object for K {}

pub(crate) async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    match tokio::time::timeout(REQUEST_TIME, request).await {
        Ok(answer) => answer,
        Err(_) => Err(kube::Error::Service("the API server is not answering".into())),
    }
}

pub(crate) async fn get<K: Object>(api: &Api<K>, name: &str) -> kube::Result<Option<K>> {
    in_time(api.get_opt(name)).await
}

/// `seed` is the least that the API server accepts.
pub(crate) async fn create<K: Object>(api: &Api<K>, name: &str, mut seed: Value) -> kube::Result<K> {
    seed["apiVersion"] = K::api_version(&()).into();
    seed["kind"] = K::kind(&()).into();
    seed["metadata"]["name"] = name.into();
    in_time(api.patch(name, &PatchParams::apply(MANAGER), &Patch::Apply(seed))).await
}

pub(crate) async fn replace<K: Object>(api: &Api<K>, name: &str, object: &K) -> kube::Result<K> {
    let params = PostParams {
        field_manager: Some(MANAGER.into()),
        dry_run: false,
    };
    in_time(api.replace(name, &params, object)).await
}

/// Deletes an object, unless it has changed since it was read.
pub(crate) async fn delete<K: Object>(api: &Api<K>, object: &K) -> kube::Result<()> {
    let unchanged = Preconditions {
        uid: object.uid(),
        resource_version: object.resource_version(),
    };
    let params = DeleteParams::default().preconditions(unchanged);
    in_time(api.delete(&object.name_any(), &params)).await?;
    Ok(())
}

/// Whether someone else wrote or deleted the object first.
pub(crate) fn is_race(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else { return false };
    let is_namespace_missing = status.message.starts_with("namespaces");
    status.code == 409 || (status.code == 404 && !is_namespace_missing)
}
