//! The leader writes each policy's status when it changes.

mod plan;

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Resource,
    api::{Patch, PatchParams},
    runtime::events::{Event, EventType, Recorder, Reporter},
};
use podusher_api::AdmissionPolicyStatus;
use podusher_client::describe;
use serde_json::json;
use tokio::time::{sleep, timeout};

use self::plan::Situation;
pub use self::plan::{is_ready, not_understood};
use crate::{
    operator::Operator,
    policies::{Loaded, RawPolicy, Stored},
};

/// Bounds the writes of one turn, so that the next can put something more urgent first.
const WRITES_PER_TURN: usize = 100;
const CONCURRENT_WRITES: usize = 4;

struct Write {
    name: String,
    stored: Stored,
    status: AdmissionPolicyStatus,
}

pub async fn report(operator: Arc<Operator>) {
    let Operator {
        host,
        policies,
        namespaces,
        ..
    } = &*operator;
    let recorder = Recorder::new(
        host.client.clone(),
        Reporter {
            controller: "podusher".into(),
            instance: Some(host.replica.clone()),
        },
    );
    let (mut crew, mut registered) = (host.crew(), host.registered());
    let (mut changed, mut paused) = (policies.changed.subscribe(), namespaces.paused.subscribe());
    let mut counts = NamespaceCounts::default();
    loop {
        let mut backlog = false;
        if host.leads() && host.freshness().is_ok() {
            let situation = Situation {
                crew: crew.borrow_and_update().clone(),
                registered: registered.borrow_and_update().clone(),
                paused: *paused.borrow_and_update() == Some(true),
                widened: operator.widened.load(Ordering::Relaxed),
                networks: *operator.networks.state.borrow(),
                audit: operator.audit.load_full(),
                audit_is_off: operator.flags.audit_interval.is_zero(),
                certificate_expiry: host.certificate_expiry(),
                now: Timestamp::now(),
            };
            let writes = due(&operator, &mut counts, &situation);
            let attempts: Vec<_> = writes
                .into_iter()
                .map(|write| timeout(Duration::from_secs(30), send(&operator, &recorder, write)))
                .collect();
            let outcomes: Vec<_> = stream::iter(attempts)
                .buffer_unordered(CONCURRENT_WRITES)
                .collect()
                .await;
            if let Some(cause) = outcomes.iter().flatten().find_map(|outcome| outcome.as_ref().err()) {
                tracing::warn!(cause = describe(cause), "cannot write a status");
                sleep(Duration::from_secs(2)).await;
            }
            backlog = outcomes.len() == WRITES_PER_TURN;
        }
        sleep(Duration::from_millis(100)).await;
        tokio::select! {
            _ = crew.changed() => {}
            _ = registered.changed() => {}
            _ = changed.changed() => {}
            _ = paused.changed() => {}
            () = sleep(Duration::from_secs((!backlog).into())) => {}
        }
    }
}

/// The statuses that differ from what is stored, changed conditions first.
fn due(operator: &Operator, counts: &mut NamespaceCounts, situation: &Situation) -> Vec<Write> {
    let loaded = operator.policies.loaded();
    counts.refresh(operator, &loaded);
    let all_stored = operator.policies.stored();
    let differing = loaded.by_name.iter().filter_map(|(name, compiled)| {
        let stored = all_stored
            .get(name)
            .filter(|stored| stored.uid == compiled.uid && stored.generation == compiled.generation)?;
        let status = plan::status(
            compiled,
            counts.by_policy.get(name).map(|(_, count)| *count),
            &stored.status,
            situation,
        );
        (status != stored.status).then(|| Write {
            name: name.clone(),
            stored: stored.clone(),
            status,
        })
    });
    let mut writes: Vec<_> = differing.collect();
    writes.sort_by_key(|write| write.status.conditions == write.stored.status.conditions);
    writes.truncate(WRITES_PER_TURN);
    writes
}

async fn send(operator: &Operator, recorder: &Recorder, Write { name, stored, status }: Write) -> kube::Result<()> {
    if !operator.host.leads() {
        return Ok(());
    }
    // A merge patch removes a field only when it says null. The resource version makes it compare and swap.
    let mut fields = json!(stored.status);
    fields
        .as_object_mut()
        .into_iter()
        .flat_map(|map| map.values_mut())
        .for_each(|value| *value = serde_json::Value::Null);
    for (key, value) in json!(status).as_object().into_iter().flatten() {
        fields[key] = value.clone();
    }
    let patch = json!({"metadata": {"resourceVersion": stored.revision.to_string()}, "status": fields});
    let params = PatchParams {
        field_manager: Some("podusher".into()),
        ..PatchParams::default()
    };
    match Api::<RawPolicy>::all(operator.host.client.clone())
        .patch_status(&name, &params, &Patch::Merge(patch))
        .await
    {
        Ok(written) => operator.policies.remember(&written),
        Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409) => return Ok(()),
        Err(error) => return Err(error),
    }
    let policy = ObjectReference {
        api_version: Some(RawPolicy::api_version(&()).into()),
        kind: Some(RawPolicy::kind(&()).into()),
        name: Some(name),
        uid: Some(stored.uid),
        ..ObjectReference::default()
    };
    for news in plan::news(&stored.status, &status) {
        let type_ = if news.is_good {
            EventType::Normal
        } else {
            EventType::Warning
        };
        // The recorder folds Events with one action into one, and would keep only the first note.
        let action = format!("Generation{}", stored.generation);
        recorder
            .publish(
                &Event {
                    type_,
                    reason: news.reason,
                    note: Some(news.note),
                    action,
                    secondary: None,
                },
                &policy,
            )
            .await?;
    }
    Ok(())
}

/// How many namespaces each policy matches. That is policies times namespaces, so it is not redone lightly.
#[derive(Default)]
struct NamespaceCounts {
    /// The policy's version, and its count.
    by_policy: BTreeMap<String, (u64, i64)>,
    counted: Option<(u64, Instant)>,
}

impl NamespaceCounts {
    fn refresh(&mut self, operator: &Operator, loaded: &Loaded) {
        let cache = operator.namespaces.cache.read();
        if !cache.is_complete() {
            return;
        }
        // Each count that changes is a write, so the more policies there are, the longer changes gather.
        let pause = Duration::from_millis(500)
            + Duration::from_millis(30) * u32::try_from(loaded.by_name.len()).unwrap_or(u32::MAX);
        if self
            .counted
            .is_none_or(|(version, at)| version != cache.version && at.elapsed() > pause)
        {
            *self = Self {
                by_policy: BTreeMap::new(),
                counted: Some((cache.version, Instant::now())),
            };
        }
        self.by_policy.retain(|name, (version, _)| {
            loaded
                .by_name
                .get(name)
                .is_some_and(|compiled| compiled.version == *version)
        });
        if self.by_policy.len() == loaded.by_name.len() {
            return;
        }
        let open = cache
            .objects()
            .filter(|(name, _)| !loaded.snapshot.protected().contains(name));
        let namespaces: Vec<_> = open.map(|(_, namespace)| namespace.clone()).collect();
        drop(cache);
        for (name, compiled) in &loaded.by_name {
            self.by_policy.entry(name.clone()).or_insert_with(|| {
                let selector = compiled.policy.selectors().map(|(namespaces, _)| namespaces);
                let matched = namespaces
                    .iter()
                    .map(|namespace| selector.is_some_and(|selector| selector.matches(|key| namespace.label(key))));
                (compiled.version, matched.map(i64::from).sum())
            });
        }
    }
}
