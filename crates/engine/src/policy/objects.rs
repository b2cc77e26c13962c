//! The `Exemption` objects of a cluster, or of some files.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use podusher_api::{ExemptionSpec, ExemptionState, PolicyExemption, exemption_schema};
use serde_json::Value;

use super::{exemption::check_terms, snapshot::Snapshot, spec};
use crate::model::{
    exemption::{Exemption, Object},
    facts::Fact,
    json::text,
    problem::{Problem, Problems},
    size,
    text::quoted,
};

/// Each review goes through those of its namespace.
const MAX_IN_NAMESPACE: usize = 256;
const MAX_IN_ALL: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;

impl Exemption {
    /// Compiles an object. One that is malformed is void. `now` stands for the creation of one that is not stored yet.
    pub fn of_object(json: &Value, now: Timestamp) -> Self {
        let (metadata, mut problems) = (&json["metadata"], Problems::default());
        let checked = spec::check_against(&json["spec"], exemption_schema(), &mut problems);
        // A key from a newer version may narrow it.
        spec::find_unknown(&checked, exemption_schema(), "spec", &mut problems);
        let namespace = text(&json["spec"]["namespace"]);
        let request = match serde_path_to_error::deserialize::<_, ExemptionSpec>(&checked) {
            Ok(spec) => spec.request,
            Err(error) => {
                problems.add("spec", error.inner());
                podusher_api::ExemptionRequestSpec::default()
            }
        };
        check_terms(&request.terms, "spec", &mut problems);
        let mut accounts = request.service_accounts;
        for account in accounts.iter_mut().flatten() {
            match account.split_once('/') {
                None => *account = format!("{namespace}/{account}"),
                Some((own, _)) if own == namespace => {}
                Some(_) => problems.add(
                    "spec.serviceAccounts",
                    format!("{} is in another namespace", quoted(account)),
                ),
            }
        }
        let source = PolicyExemption {
            name: text(&metadata["name"]).to_owned(),
            reason: request.reason,
            expires: request.expires,
            terms: request.terms,
            namespaces: Some(vec![namespace.to_owned()]),
            service_accounts: accounts,
            pod_selector: request.pod_selector,
            images: request.images,
            ..PolicyExemption::default()
        };
        let mut exemption = Self::new(source, None, "spec", &mut problems);
        let mut flaw = (problems.count() > 0).then(|| Problem::summary(&problems.into_vec()));
        if !metadata["deletionTimestamp"].is_null() {
            flaw = Some("it is being deleted".into());
        }
        exemption.object = Some(Object {
            policy: text(&json["spec"]["policy"]).to_owned(),
            created: text(&metadata["creationTimestamp"]).parse().unwrap_or(now),
            flaw,
        });
        exemption
    }

    /// Why an object is void, whatever its policy grants.
    pub fn flaw(&self) -> Option<&str> {
        self.object.as_ref()?.flaw.as_deref()
    }

    /// The namespace in which an object holds.
    pub fn namespace(&self) -> &str {
        self.source
            .namespaces
            .iter()
            .flatten()
            .next()
            .map_or("", String::as_str)
    }

    /// About how much memory it takes. What is matched is held twice.
    fn bytes(&self) -> usize {
        size_of::<Self>() + 2 * size::bytes(&serde_json::json!(self.source), 0)
    }
}

/// Objects by their namespace, the oldest first.
#[derive(Debug, Default)]
pub struct Exemptions {
    by_namespace: BTreeMap<String, Arc<Vec<Arc<Exemption>>>>,
    /// By name, each object that is past a limit, with that limit.
    turned_away: BTreeMap<String, (Arc<Exemption>, &'static str)>,
}

impl Exemptions {
    /// Past a limit, the newer ones are void.
    pub fn new(objects: impl IntoIterator<Item = Arc<Exemption>>) -> Self {
        let mut objects: Vec<_> = objects.into_iter().collect();
        objects.sort_by_cached_key(|exemption| {
            (
                exemption.object.as_ref().map(|object| object.created),
                exemption.name().to_owned(),
            )
        });
        let mut all = Self::default();
        let (mut count, mut bytes) = (0, 0);
        for exemption in objects {
            let kept = all.by_namespace.entry(exemption.namespace().to_owned()).or_default();
            let limit = if kept.len() == MAX_IN_NAMESPACE {
                "256 Exemptions in one namespace"
            } else if count == MAX_IN_ALL || bytes > MAX_BYTES {
                "10,000 Exemptions, or 16 MiB of them"
            } else {
                (count, bytes) = (count + 1, bytes + exemption.bytes());
                Arc::make_mut(kept).push(exemption);
                continue;
            };
            all.turned_away.insert(exemption.name().to_owned(), (exemption, limit));
        }
        all
    }

    /// What a review in a namespace is told.
    pub fn fact(&self, namespace: &str) -> Fact {
        self.by_namespace
            .get(namespace)
            .cloned()
            .map_or(Fact::Absent, Fact::Exemptions)
    }

    /// Those of one namespace that are within the limits.
    pub fn in_namespace(&self, namespace: &str) -> &[Arc<Exemption>] {
        self.by_namespace.get(namespace).map_or(&[], |kept| kept)
    }

    /// Every one, void or not.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Exemption>> {
        let kept = self.by_namespace.values().flat_map(|kept| kept.iter());
        kept.chain(self.turned_away.values().map(|(exemption, _)| exemption))
    }

    /// Whether one of them holds, and what there is to say about that.
    pub fn state_of(
        &self,
        exemption: &Exemption,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> (ExemptionState, Option<String>) {
        let name = exemption.policy().unwrap_or_default();
        let cause = match (self.turned_away.get(exemption.name()), snapshot.named(name)) {
            (Some((_, limit)), _) => Some(format!("it is past the limit of {limit}")),
            (None, Some(policy)) => policy.voids(exemption),
            (None, None) => Some(
                exemption
                    .flaw()
                    .map_or(format!("there is no policy {}", quoted(name)), str::to_owned),
            ),
        };
        match cause {
            Some(cause) => (ExemptionState::Void, Some(cause)),
            None if exemption.has_expired(now) => (ExemptionState::Expired, None),
            None => (ExemptionState::InForce, self.contest(exemption, snapshot, now)),
        }
    }

    /// Where two set one parameter, each says so.
    fn contest(&self, exemption: &Exemption, snapshot: &Snapshot, now: Timestamp) -> Option<String> {
        let (own, policy) = (exemption.terms().params.as_ref()?, snapshot.named(exemption.policy()?)?);
        let mut is_newer = true;
        for other in self.in_namespace(exemption.namespace()).iter().rev() {
            if other.name() == exemption.name() {
                is_newer = false;
            } else if other.policy() == exemption.policy()
                && let Some(name) = other
                    .terms()
                    .params
                    .iter()
                    .flat_map(serde_json::Map::keys)
                    .find(|name| own.contains_key(*name))
                && !other.has_expired(now)
                && policy.voids(other).is_none()
            {
                let (name, other) = (quoted(name), other.name());
                return Some(if is_newer {
                    format!("where the newer {other} holds too, its {name} wins")
                } else {
                    format!("its {name} wins over that of the older {other}")
                });
            }
        }
        None
    }
}
