//! Keeps one named object as we want it.

use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;

use super::Error;
use crate::{
    requests::{self, Object},
    tasks::Tasks,
    watch,
};

pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// What an object should be.
pub(super) trait Shape<K> {
    /// The least that the API server accepts, to create it from.
    fn seed(&self) -> Value {
        json!({})
    }

    /// Changes whatever is not as wanted.
    fn mend(&self, object: &mut K) -> Result<(), Error>;

    /// Whether someone else made the object, and we only add to it. It then gets no labels and no owner.
    fn is_foreign(&self, _object: &K) -> bool {
        false
    }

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

/// What is the same for every object in one round.
pub(super) struct Round {
    pub(super) app: String,
    pub(super) owners: Vec<OwnerReference>,
}

impl Round {
    /// The object as it should be, or `None` if it is so already.
    fn mended<K: Object>(&self, object: &K, shape: &impl Shape<K>) -> Result<Option<K>, Error> {
        let mut wanted = object.clone();
        shape.mend(&mut wanted)?;
        if shape.is_foreign(object) {
            return Ok((wanted != *object).then_some(wanted));
        }
        for label in ["app.kubernetes.io/name", MANAGED_BY] {
            wanted.labels_mut().insert(label.into(), self.app.clone());
        }
        if !self.owners.is_empty() {
            wanted.meta_mut().owner_references = Some(self.owners.clone());
        }
        let is_right = wanted == *object && !shape.is_beyond_repair(object);
        Ok(if is_right { None } else { Some(wanted) })
    }
}

/// Why an object is being looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trigger {
    /// We want something else than last time. The watch may be behind our own last write, so it is not believed.
    Change,
    /// We want the same, so any write repairs what someone else did.
    Check,
}

impl Trigger {
    pub(super) fn change_if(wants_something_new: bool) -> Self {
        if wants_something_new { Self::Change } else { Self::Check }
    }
}

/// An object that is as it should be.
pub(super) struct Kept<K> {
    pub(super) object: K,
    pub(super) was_written: bool,
}

#[derive(PartialEq, Eq)]
pub(super) enum Removal {
    WasAbsent,
    WasPresent,
}

pub(super) struct Owned<K> {
    api: Api<K>,
    name: String,
    watched: Receiver<Option<Vec<K>>>,
    pace: Pace,
}

impl<K: Object> Owned<K> {
    pub(super) fn new(api: Api<K>, name: String, tasks: &mut Tasks) -> Self {
        Self {
            watched: watch::mirror(tasks, api.clone(), watch::named(&name)),
            api,
            name,
            pace: Pace(Instant::now()),
        }
    }

    /// Whether the watch has found out if the object exists.
    pub(super) fn is_known(&self) -> bool {
        self.watched.borrow().is_some()
    }

    pub(super) fn cached(&self) -> Option<K> {
        watch::only(&self.watched)
    }

    pub(super) async fn changed(&mut self) -> Option<()> {
        self.watched.changed().await.ok()
    }

    /// Brings the object into shape.
    pub(super) async fn keep(
        &mut self,
        round: &Round,
        shape: &impl Shape<K>,
        trigger: Trigger,
    ) -> Result<Kept<K>, Error> {
        if trigger == Trigger::Check
            && let Some(object) = self.cached()
            && round.mended(&object, shape)?.is_none()
        {
            return Ok(Kept {
                object,
                was_written: false,
            });
        }
        let live = requests::get(&self.api, &self.name)
            .await
            .map_err(|error| self.failed(error))?;
        if let Some(object) = &live
            && round.mended(object, shape)?.is_none()
        {
            return Ok(Kept {
                object: object.clone(),
                was_written: false,
            });
        }
        if trigger == Trigger::Check && !self.pace.allows(Instant::now()) {
            return Err(Error::Contested(self.description()));
        }
        let object = self.write(round, shape, live).await?;
        match trigger {
            Trigger::Change => tracing::debug!(object = self.description(), "updated"),
            Trigger::Check => tracing::info!(object = self.description(), "repaired"),
        }
        Ok(Kept {
            object,
            was_written: true,
        })
    }

    /// Deletes the object if the watch has seen it. One that it sees later starts another round.
    pub(super) async fn remove(&mut self) -> Result<Removal, Error> {
        let Some(object) = self.cached() else {
            return Ok(Removal::WasAbsent);
        };
        match requests::delete(&self.api, &object).await {
            Err(error) if !requests::is_race(&error) => Err(self.failed(error)),
            _ => Ok(Removal::WasPresent),
        }
    }

    async fn write(&self, round: &Round, shape: &impl Shape<K>, mut live: Option<K>) -> Result<K, Error> {
        let failed = |error| self.failed(error);
        if let Some(broken) = live.take_if(|live| shape.is_beyond_repair(live)) {
            requests::delete(&self.api, &broken).await.map_err(failed)?;
        }
        let object = if let Some(live) = live {
            live
        } else {
            let mut seed = shape.seed();
            seed["metadata"] = json!({"ownerReferences": round.owners});
            requests::create(&self.api, &self.name, seed).await.map_err(failed)?
        };
        match round.mended(&object, shape)? {
            Some(wanted) => requests::replace(&self.api, &self.name, &wanted).await.map_err(failed),
            None => Ok(object),
        }
    }

    fn description(&self) -> String {
        format!("{} {}", K::kind(&()), self.name)
    }

    fn failed(&self, error: kube::Error) -> Error {
        Error::Api(self.description(), Box::new(error))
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
