//! Keeps one named object as we want it.
//!
//! Server-side apply cannot do that: it leaves what others added, and lets two creators overwrite each other.
//! So it only creates, which RBAC can limit by name, and every change is a replace that compares and swaps.

use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;

use super::Error;
use crate::watch::{self, Watchable};

const MANAGER: &str = "podusher";
const REQUEST_TIME: Duration = Duration::from_secs(7);

pub(crate) trait Object: Watchable + Resource<DynamicType = ()> + Serialize + PartialEq + Default {}
impl<K: Watchable + Resource<DynamicType = ()> + Serialize + PartialEq + Default> Object for K {}

/// Each request has its own limit, so that a slow API server delays a round and does not keep it from ending.
async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let answer = tokio::time::timeout(REQUEST_TIME, request).await;
    answer.unwrap_or_else(|_| Err(kube::Error::Service("the API server is not answering".into())))
}

pub(crate) async fn get<K: Object>(api: &Api<K>, name: &str) -> kube::Result<Option<K>> {
    in_time(api.get_opt(name)).await
}

async fn create<K: Object>(api: &Api<K>, name: &str, seed: &Value) -> kube::Result<K> {
    let mut seed = seed.clone();
    (seed["apiVersion"], seed["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
    seed["metadata"]["name"] = name.into();
    in_time(api.patch(name, &PatchParams::apply(MANAGER), &Patch::Apply(seed))).await
}

/// Reads an object, first creating it from `seed` if there is none.
pub(crate) async fn get_or_create<K: Object>(api: &Api<K>, name: &str, seed: &Value) -> kube::Result<K> {
    match get(api, name).await? {
        Some(object) => Ok(object),
        None => create(api, name, seed).await,
    }
}

pub(crate) async fn replace<K: Object>(api: &Api<K>, name: &str, object: &K) -> kube::Result<K> {
    in_time(api.replace(
        name,
        &PostParams {
            field_manager: Some(MANAGER.into()),
            dry_run: false,
        },
        object,
    ))
    .await
}

/// Whether someone else wrote or deleted the object first.
pub(crate) fn is_race(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 409 || (status.code == 404 && !status.message.starts_with("namespaces")))
}

/// What an object should be.
pub(super) trait Shape<K> {
    /// The least that the API server accepts, to create it from.
    fn seed(&self) -> Value {
        json!({})
    }

    /// Changes whatever is not as wanted.
    fn mend(&self, object: &mut K) -> Result<(), Error>;

    /// Whether a field that cannot be changed is wrong.
    fn is_beyond_repair(&self, _object: &K) -> bool {
        false
    }
}

/// Allows a burst of repairs and then one every few seconds, so that a fight with another writer stays slow.
struct Pace(Instant);

impl Pace {
    const INTERVAL: Duration = Duration::from_secs(5);
    const BURST: u32 = 12;

    fn allows(&mut self, now: Instant) -> bool {
        let next = self.0.max(now) + Self::INTERVAL;
        let allowed = next <= now + Self::INTERVAL * Self::BURST;
        if allowed {
            self.0 = next;
        }
        allowed
    }
}

pub(super) struct Owned<K> {
    api: Api<K>,
    name: String,
    pub(super) watched: Receiver<Option<Vec<K>>>,
    pace: Pace,
}

/// What is the same for every object in one round.
pub(super) struct Round<'a> {
    pub(super) app: &'a str,
    pub(super) owners: &'a [OwnerReference],
}

impl<K: Object> Owned<K> {
    pub(super) fn new(api: Api<K>, name: String) -> Self {
        Self {
            watched: watch::mirror(api.clone(), watch::named(&name)),
            api,
            name,
            pace: Pace(Instant::now()),
        }
    }

    pub(super) fn cached(&self) -> Option<K> {
        self.watched.borrow().iter().flatten().next().cloned()
    }

    /// Brings the object into shape, and returns it with whether it had to be written.
    ///
    /// `news` says that we want something else than last time. Then the watch may be behind our own last write,
    /// and a write is no repair.
    pub(super) async fn keep(
        &mut self,
        round: &Round<'_>,
        shape: &impl Shape<K>,
        news: bool,
    ) -> Result<(K, bool), Error> {
        let mended = |object: &K| {
            let mut wanted = object.clone();
            shape.mend(&mut wanted)?;
            wanted
                .labels_mut()
                .insert("app.kubernetes.io/name".into(), round.app.into());
            wanted
                .labels_mut()
                .insert("app.kubernetes.io/managed-by".into(), round.app.into());
            if !round.owners.is_empty() {
                wanted.meta_mut().owner_references = Some(round.owners.to_vec());
            }
            Ok::<_, Error>((wanted != *object || shape.is_beyond_repair(object)).then_some(wanted))
        };
        if let Some(cached) = self.cached().filter(|_| !news)
            && mended(&cached)?.is_none()
        {
            return Ok((cached, false));
        }
        let what = format!("{} {}", K::kind(&()), self.name);
        let failed = |error| Error::Api(what.clone(), Box::new(error));
        let mut live = get(&self.api, &self.name).await.map_err(failed)?;
        if let Some(live) = &live
            && mended(live)?.is_none()
        {
            return Ok((live.clone(), false));
        }
        if !news && !self.pace.allows(Instant::now()) {
            return Err(Error::Contested(what));
        }
        if let Some(live) = live.take_if(|live| shape.is_beyond_repair(live)) {
            let preconditions = Preconditions {
                uid: live.uid(),
                resource_version: live.resource_version(),
            };
            in_time(
                self.api
                    .delete(&self.name, &DeleteParams::default().preconditions(preconditions)),
            )
            .await
            .map_err(failed)?;
        }
        let mut seed = shape.seed();
        seed["metadata"] = json!({"ownerReferences": round.owners});
        let mut object = match live {
            Some(live) => live,
            None => create(&self.api, &self.name, &seed).await.map_err(failed)?,
        };
        if let Some(wanted) = mended(&object)? {
            object = replace(&self.api, &self.name, &wanted).await.map_err(failed)?;
        }
        if news {
            tracing::debug!(object = what, "updated");
        } else {
            tracing::info!(object = what, "repaired");
        }
        Ok((object, true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fight_slows_to_one_write_in_five_seconds() {
        let start = Instant::now();
        let mut pace = Pace(start);
        let mut writes_during = |seconds: std::ops::Range<u64>| {
            (seconds.start * 10..seconds.end * 10)
                .filter(|tenth| pace.allows(start + Duration::from_millis(tenth * 100)))
                .count()
        };
        assert_eq!((writes_during(0..2), writes_during(2..102)), (12, 20));
    }
}
