//! What one Lease says: who leads, which replicas live, and what each has loaded and needs.
//!
//! A peer is alive while its record keeps changing, by our own clock, so skew between nodes does not matter.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    callers::{self, TOKENS_SINCE},
    health::MAX_SILENCE,
    members::TokenSupport,
    trust::Needs,
};

const ANNOTATION: &str = "podusher.dev/replicas";
const DETAILS_ANNOTATION: &str = "podusher.dev/details";
const SECONDS: u8 = 10;
/// How long a silent replica counts as alive.
pub(super) const DURATION: Duration = Duration::from_secs(SECONDS as u64);
/// How long a replica that has left the Lease is remembered, because a newer peer may still write it back.
const MEMORY: Duration = Duration::from_mins(10);

/// What one replica has said of itself.
#[derive(Clone)]
struct Record {
    pulse: Pulse,
    details: Details,
    written: Written,
}

/// A record as its owner wrote it. A newer replica's has fields that this one does not know, and must write back.
#[derive(Clone)]
struct Written {
    pulse: Value,
    details: Value,
}

#[derive(Clone, Serialize, Deserialize)]
struct Pulse {
    /// How far it has loaded. `None` while it does not serve.
    revision: Option<u64>,
    renewed: Timestamp,
}

/// They hold only for the pulse of the same time: an older program may take the name over.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    level: u32,
    needs: Needs,
    renewed: Timestamp,
    secret_version: u64,
}

impl Record {
    fn read(pulse: Value, details: Value) -> Option<Self> {
        let mut record = Self {
            pulse: Pulse::deserialize(&pulse).ok()?,
            details: Details::deserialize(&details).unwrap_or_default(),
            written: Written { pulse, details },
        };
        if record.details.renewed != record.pulse.renewed {
            record.details = Details::default();
        }
        Some(record)
    }

    fn of(claim: &Claim, renewed: Timestamp) -> Self {
        let pulse = Pulse {
            revision: claim.revision,
            renewed,
        };
        let details = Details {
            level: claim.level,
            needs: claim.needs.clone(),
            renewed,
            secret_version: claim.secret_version,
        };
        Self {
            written: Written {
                pulse: json!(pulse),
                details: json!(details),
            },
            pulse,
            details,
        }
    }
}

/// What this replica says of itself.
#[derive(Clone, PartialEq)]
pub(super) struct Claim {
    pub(super) revision: Option<u64>,
    pub(super) is_candidate: bool,
    pub(super) level: u32,
    pub(super) needs: Needs,
    /// The `resourceVersion` of the Secret as it has read it.
    pub(super) secret_version: u64,
}

impl Claim {
    pub(super) fn serves(&self) -> bool {
        self.revision.is_some()
    }
}

/// The holder of the Lease, and the time of its last renewal.
type Tenure = (Option<String>, Option<MicroTime>);

/// A value, and when we first saw it.
struct Seen<T> {
    value: T,
    since: Instant,
}

impl<T> Seen<T> {
    fn is_recent(&self, now: Instant) -> bool {
        now - self.since < DURATION
    }
}

impl Seen<Record> {
    /// One that has fallen silent goes on serving for a while, unless it has said that it does not.
    fn may_serve(&self, now: Instant) -> bool {
        self.is_recent(now) || (self.value.pulse.revision.is_some() && now - self.since < MAX_SILENCE)
    }
}

pub(super) struct Roster {
    me: String,
    records: BTreeMap<String, Seen<Record>>,
    tenure: Option<Seen<Tenure>>,
}

fn by_replica(lease: &Lease, annotation: &str) -> BTreeMap<String, Value> {
    lease
        .annotations()
        .get(annotation)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

fn records(lease: &Lease) -> BTreeMap<String, Record> {
    let mut details = by_replica(lease, DETAILS_ANNOTATION);
    let mut records = BTreeMap::new();
    for (name, pulse) in by_replica(lease, ANNOTATION) {
        if let Some(record) = Record::read(pulse, details.remove(&name).unwrap_or_default()) {
            records.insert(name, record);
        }
    }
    records
}

fn write_records(lease: &mut Lease, records: &BTreeMap<String, Record>) {
    let (mut pulses, mut details) = (BTreeMap::new(), BTreeMap::new());
    for (name, record) in records {
        pulses.insert(name, &record.written.pulse);
        if !record.written.details.is_null() {
            details.insert(name, &record.written.details);
        }
    }
    let annotations = lease.annotations_mut();
    annotations.insert(ANNOTATION.into(), json!(pulses).to_string());
    annotations.insert(DETAILS_ANNOTATION.into(), json!(details).to_string());
}

pub(super) fn holder(lease: &Lease) -> Option<&str> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_deref()
        .filter(|holder| !holder.is_empty())
}

impl Roster {
    pub(super) fn new(me: String) -> Self {
        Self {
            me,
            records: BTreeMap::new(),
            tenure: None,
        }
    }

    pub(super) fn observe(&mut self, lease: &Lease, now: Instant) {
        let listed = records(lease);
        // A wiped record does not make its replica dead.
        self.records
            .retain(|name, seen| listed.contains_key(name) || now - seen.since < MEMORY);
        for (name, record) in listed {
            // An older peer writes a record back without the fields that it does not know. That is no sign of life, and
            // the record stays as its owner wrote it.
            if self
                .records
                .get(&name)
                .is_none_or(|known| known.value.pulse.renewed != record.pulse.renewed)
            {
                self.records.insert(
                    name,
                    Seen {
                        value: record,
                        since: now,
                    },
                );
            }
        }
        let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.clone());
        let tenure = (holder(lease).map(str::to_owned), renewed);
        if self.tenure.as_ref().is_none_or(|known| known.value != tenure) {
            self.tenure = Some(Seen {
                value: tenure,
                since: now,
            });
        }
    }

    fn alive(&self, now: Instant) -> BTreeMap<String, Record> {
        let mut alive = BTreeMap::new();
        for (name, record) in &self.records {
            if record.is_recent(now) {
                alive.insert(name.clone(), record.value.clone());
            }
        }
        alive
    }

    /// The replicas that serve, and how far each has loaded.
    pub(super) fn serving(&self, now: Instant) -> BTreeMap<String, u64> {
        let alive = self.alive(now).into_iter();
        alive
            .filter_map(|(name, record)| Some((name, record.pulse.revision?)))
            .collect()
    }

    /// The lowest level among the live replicas, with those that are about to serve.
    pub(super) fn lowest_level(&self, now: Instant) -> Option<u32> {
        self.alive(now).values().map(|record| record.details.level).min()
    }

    /// What the replicas need of the leader, with those that have fallen silent but may still be serving.
    pub(super) fn needs(&self, now: Instant) -> Needs {
        let mut all = Needs::default();
        for record in self.records.values() {
            if record.may_serve(now) {
                all.add(&record.value.details.needs);
            }
        }
        all
    }

    pub(super) fn token_support(&self, now: Instant) -> TokenSupport {
        let mut support = TokenSupport {
            slowest_secret: u64::MAX,
            ..TokenSupport::default()
        };
        for record in self.records.values() {
            let Record { pulse, details, .. } = &record.value;
            if details.level < TOKENS_SINCE {
                support.registers_bare |= record.may_serve(now);
                support.answers_bare |= now - record.since < callers::GRACE;
            }
            if pulse.revision.is_some() && record.is_recent(now) {
                support.slowest_secret = support.slowest_secret.min(details.secret_version);
            }
        }
        support
    }

    /// The Lease with our record renewed, the dead removed, and the lead taken, kept or given up.
    pub(super) fn renew(&self, mut lease: Lease, claim: &Claim, now: Instant, time: Timestamp) -> Lease {
        let mut records = self.alive(now);
        records.insert(self.me.clone(), Record::of(claim, time));
        write_records(&mut lease, &records);

        let is_mine = holder(&lease) == Some(&self.me);
        let has_expired = self.tenure.as_ref().is_some_and(|tenure| !tenure.is_recent(now));
        let is_vacant = holder(&lease).is_none() || has_expired;
        let spec = lease.spec.get_or_insert_default();
        if claim.is_candidate && (is_mine || is_vacant) {
            if !is_mine {
                spec.holder_identity = Some(self.me.clone());
                spec.acquire_time = Some(MicroTime(time));
                spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
            }
            spec.renew_time = Some(MicroTime(time));
            spec.lease_duration_seconds = Some(SECONDS.into());
        } else if is_mine {
            spec.holder_identity = None;
        }
        lease
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate() -> Claim {
        Claim {
            revision: Some(7),
            is_candidate: true,
            level: 2,
            needs: Needs::default(),
            secret_version: 5,
        }
    }

    struct Clock(Instant);

    impl Clock {
        fn at(&self, second: u64) -> Instant {
            self.0 + Duration::from_secs(second)
        }

        fn beat(&self, roster: &mut Roster, lease: &mut Lease, claim: &Claim, second: u64) {
            roster.observe(lease, self.at(second));
            let time = Timestamp::UNIX_EPOCH + Duration::from_secs(second);
            *lease = roster.renew(lease.clone(), claim, self.at(second), time);
            roster.observe(lease, self.at(second));
        }
    }

    fn two_replicas() -> (Clock, Roster, Roster, Lease) {
        let (clock, mut lease) = (Clock(Instant::now()), Lease::default());
        let (mut first, mut second) = (Roster::new("a".into()), Roster::new("b".into()));
        clock.beat(&mut first, &mut lease, &candidate(), 0);
        clock.beat(&mut second, &mut lease, &candidate(), 1);
        (clock, first, second, lease)
    }

    #[test]
    fn a_silent_leader_is_replaced_and_forgotten_only_after_the_whole_duration() {
        let (clock, _, mut second, mut lease) = two_replicas();
        clock.beat(&mut second, &mut lease, &candidate(), 10);
        assert_eq!((holder(&lease), second.serving(clock.at(10)).len()), (Some("a"), 2));
        clock.beat(&mut second, &mut lease, &candidate(), 11);
        assert_eq!((holder(&lease), records(&lease).len()), (Some("b"), 1));
    }

    #[test]
    fn a_leader_that_leaves_is_replaced_at_once() {
        let (clock, mut first, mut second, mut lease) = two_replicas();
        let leaving = Claim {
            revision: None,
            is_candidate: false,
            ..candidate()
        };
        clock.beat(&mut first, &mut lease, &leaving, 2);
        clock.beat(&mut second, &mut lease, &candidate(), 2);
        assert_eq!(holder(&lease), Some("b"));
        assert_eq!(second.serving(clock.at(2)), BTreeMap::from([("b".into(), 7)]));
    }

    #[test]
    fn a_newcomer_cannot_bring_the_dead_back() {
        let (clock, _, mut second, mut lease) = two_replicas();
        let mut third = Roster::new("c".into());
        for time in 6..30 {
            clock.beat(&mut second, &mut lease, &candidate(), time);
            clock.beat(&mut third, &mut lease, &candidate(), time);
            assert_eq!(second.serving(clock.at(time)).contains_key("a"), time < 11);
        }
    }

    fn edit(lease: &mut Lease, annotation: &str, change: impl Fn(&mut Value)) {
        let mut stored = by_replica(lease, annotation);
        change(stored.get_mut("a").unwrap());
        lease
            .annotations_mut()
            .insert(annotation.into(), json!(stored).to_string());
    }

    #[test]
    fn details_hold_only_for_the_pulse_of_their_time() {
        let (clock, _, mut second, mut lease) = two_replicas();
        assert_eq!(second.lowest_level(clock.at(1)), Some(2));
        edit(&mut lease, ANNOTATION, |pulse| {
            pulse["renewed"] = "1970-01-01T00:00:02Z".into()
        });
        clock.beat(&mut second, &mut lease, &candidate(), 2);
        assert_eq!(
            [11, 12].map(|time| second.lowest_level(clock.at(time))),
            [Some(0), None]
        );
    }

    #[test]
    fn a_peers_record_is_written_back_whole_even_after_an_older_replica_has_cut_it() {
        let (clock, mut first, mut second, mut lease) = two_replicas();
        clock.beat(&mut first, &mut lease, &candidate(), 2);
        edit(&mut lease, DETAILS_ANNOTATION, |details| details["novel"] = true.into());
        let whole = by_replica(&lease, DETAILS_ANNOTATION).remove("a");
        clock.beat(&mut second, &mut lease, &candidate(), 2);
        edit(&mut lease, DETAILS_ANNOTATION, |details| {
            details
                .as_object_mut()
                .unwrap()
                .retain(|key, _| ["level", "needs", "renewed"].contains(&key.as_str()));
        });
        clock.beat(&mut second, &mut lease, &candidate(), 9);
        assert_eq!(by_replica(&lease, DETAILS_ANNOTATION).remove("a"), whole);
        assert_eq!(second.token_support(clock.at(9)).slowest_secret, 5);
        assert!(!second.serving(clock.at(12)).contains_key("a"));
    }

    #[test]
    fn paths_are_bare_while_an_older_replica_may_serve_and_answered_for_a_minute_after_its_last_word() {
        let (clock, mut first, mut second, mut lease) = two_replicas();
        let mut bare = |revision, last_word, times: [u64; 3]| {
            let older = Claim {
                level: 1,
                revision,
                ..candidate()
            };
            clock.beat(&mut first, &mut lease, &older, last_word);
            clock.beat(&mut second, &mut lease, &candidate(), last_word);
            times
                .map(|time| second.token_support(clock.at(last_word + time)))
                .map(|support| (support.registers_bare, support.answers_bare))
        };
        assert_eq!(
            bare(Some(7), 2, [10, 59, 60]),
            [(true, true), (true, true), (false, false)]
        );
        assert_eq!(
            bare(None, 100, [9, 10, 60]),
            [(true, true), (false, true), (false, false)]
        );
    }

    #[test]
    fn what_a_replica_needs_is_known_to_the_others_for_as_long_as_it_may_serve() {
        let (clock, mut first, mut second, mut lease) = two_replicas();
        let mut claim = candidate();
        claim.needs.uses_secret = true;
        claim.needs.add_issuers(&["a CA".to_owned()].into());
        clock.beat(&mut first, &mut lease, &claim, 2);
        clock.beat(&mut second, &mut lease, &candidate(), 3);
        clock.beat(&mut second, &mut lease, &candidate(), 20);
        assert_eq!(second.needs(clock.at(62)), claim.needs);
        assert_eq!(second.needs(clock.at(63)), Needs::default());

        // One that has said that it no longer serves is forgotten sooner.
        claim.revision = None;
        clock.beat(&mut first, &mut lease, &claim, 70);
        clock.beat(&mut second, &mut lease, &candidate(), 70);
        assert_eq!(second.needs(clock.at(79)), claim.needs);
        assert_eq!(second.needs(clock.at(80)), Needs::default());
    }

    #[test]
    fn a_deleted_lease_does_not_hide_a_live_replica() {
        let (clock, _, mut second, _) = two_replicas();
        clock.beat(&mut second, &mut Lease::default(), &candidate(), 2);
        assert_eq!(second.serving(clock.at(2)).len(), 2);
    }
}
