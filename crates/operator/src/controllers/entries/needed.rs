//! The calls of one kind that the policies need, as narrow as the cap on entries allows.
//!
//! Those that fail closed are planned first and alone, so a policy that blocks nobody takes nothing from one that does.
//! Past the cap they give up one thing after another, the least harmful first: sparing a call for settled Pods and for
//! changes that only other policies watch, then sparing exempt Pods, and at last the selectors themselves.

use std::collections::{BTreeMap, BTreeSet};

use podusher_engine::{self as engine, Author, Phase, Policy, Selector, Snapshot, Watched, offload::LastingExemption};

use super::{
    call::{Call, NoRoom, WORKING_BYTES, WORKING_CALLS, fit, size},
    cover::{Cover, widen_into_one},
    demand::{Changes, Demand, Filter},
    disjoint::separate,
};
use crate::state::entries::{Kind, MAX_ENTRIES};

/// Policies that need the same, each for the Pods that its selectors match. So that is worked out once for them all.
pub(super) struct Group<'a> {
    /// Any of the policies.
    example: &'a Policy,
    stands_by: bool,
    /// What they select, each as a call for every request there.
    places: Vec<Call>,
}

/// The widest group comes first, since it covers the most and its exemptions matter most.
///
/// `standing_by` names the policies that the standby serves.
pub(super) fn groups<'a>(snapshot: &'a Snapshot, standing_by: &BTreeSet<String>) -> Vec<Group<'a>> {
    let mut by_likeness = BTreeMap::new();
    for policy in snapshot.policies() {
        let Some((namespaces, pods)) = policy.selectors() else {
            continue;
        };
        let stands_by = standing_by.contains(policy.name());
        let group = by_likeness.entry((policy.likeness(), stands_by)).or_insert(Group {
            example: policy,
            stands_by,
            places: Vec::new(),
        });
        group.places.push(Call {
            namespaces: namespaces.clone(),
            pods: pods.clone(),
            demand: Demand::default(),
        });
    }
    let mut groups: Vec<_> = by_likeness.into_values().collect();
    groups.sort_by_cached_key(|group| (group.places.iter().map(Call::size).min(), group.example.name()));
    for group in &mut groups {
        group.places.sort_by_cached_key(Call::size);
        let mut cover = Cover::default();
        if group.places.iter().all(|place| cover.add(place.clone()).is_ok()) {
            group.places = cover.into_calls();
        }
    }
    groups
}

pub(super) struct Needed {
    pub(super) closed: Vec<Call>,
    pub(super) open: Vec<Call>,
    /// Whether an outage would block more than the policies ask.
    pub(super) is_widened: bool,
}

pub(super) fn needed(groups: &[Group<'_>], kind: Kind) -> Needed {
    let (closed, open) = groups
        .iter()
        .filter(|group| group.needs(kind))
        .partition(|group| group.fails_closed(kind));
    let mut planner = Planner {
        kind,
        groups: closed,
        elsewhere: &[],
        room: MAX_ENTRIES,
        is_widened: false,
    };
    let whole = planner.narrowest();
    let is_widened = planner.is_widened;
    let closed = separate(whole.clone(), &[], MAX_ENTRIES);

    let mut planner = Planner {
        kind,
        groups: open,
        elsewhere: &whole,
        room: (MAX_ENTRIES - closed.len()).max(1),
        is_widened: false,
    };
    let open = separate(planner.narrowest(), &whole, planner.room);
    Needed {
        closed,
        open,
        is_widened,
    }
}

impl Group<'_> {
    fn needs(&self, kind: Kind) -> bool {
        let needs = self.example.needs();
        match kind {
            Kind::Early => needs.has_phase(Phase::Early),
            Kind::Mutation => needs.has_phase(Phase::Mutate),
            Kind::Validation => needs.has_phase(Phase::Validate),
            Kind::EveryUpdate => needs
                .watches
                .contains(&(engine::Call::UPDATE, Author::Anyone, Watched::Everything)),
            _ => self.changes(kind).is_some(),
        }
    }

    fn fails_closed(&self, kind: Kind) -> bool {
        // Under a standby it is the validating entry that stops a Pod.
        self.example.fails_closed() && !(self.stands_by && kind == Kind::Mutation)
    }

    /// What an update must change to need a call of this kind.
    fn changes(&self, kind: Kind) -> Option<Changes> {
        let (call, author) = match kind {
            Kind::Updates => (engine::Call::UPDATE, Author::Anyone),
            Kind::NewImages => (engine::Call::NEW_IMAGE, Author::Anyone),
            Kind::TenantUpdates => (engine::Call::UPDATE, Author::Tenant),
            Kind::Resizes => (engine::Call::RESIZE, Author::Anyone),
            Kind::TenantResizes => (engine::Call::RESIZE, Author::Tenant),
            Kind::Referred(pipeline) => (engine::Call::referred(pipeline.name), Author::Anyone),
            _ => return None,
        };
        let mut watched: BTreeSet<_> = self.example.needs().watched(call, author).cloned().collect();
        if kind == Kind::Updates {
            // That has an entry of its own, with no condition to pay for.
            watched.remove(&Watched::Everything);
        }
        (!watched.is_empty()).then(|| Changes { author, watched }.simplified())
    }

    /// `shared` takes the place of what it watches itself.
    fn demand(&self, kind: Kind, spares_settled: bool, shared: Option<&Changes>) -> Demand {
        let mut filter = Filter {
            only_changes: shared.cloned().or_else(|| self.changes(kind)),
            ..Filter::default()
        };
        // The conditions on updates are narrow enough without the marks.
        if filter.only_changes.is_none() {
            filter.only_pods_with.clone_from(&self.example.needs().only_pods_with);
        }
        if kind == Kind::Validation && (spares_settled || self.stands_by) {
            filter.unless_settled = self.example.settled().map(Into::into);
        }
        Demand::new(filter)
    }

    fn exemptions(&self, kind: Kind) -> Vec<LastingExemption> {
        let mut exemptions = self.example.lasting_exemptions();
        // Only its namespace can exempt an object that is no Pod.
        exemptions.retain(|exemption| exemption.requests.is_none() || !matches!(kind, Kind::Referred(_)));
        exemptions
    }

    fn calls(&self, kind: Kind, demand: Demand) -> impl Iterator<Item = Call> {
        self.places.iter().map(move |place| Call {
            namespaces: place.namespaces.clone(),
            pods: if matches!(kind, Kind::Referred(_)) {
                Selector::default()
            } else {
                place.pods.clone()
            },
            demand: demand.clone(),
        })
    }
}

/// How narrow one try makes the calls.
#[derive(Clone, Copy)]
struct Precision {
    /// Whether settled Pods are spared a call even under a policy with no standby.
    spares_settled: bool,
    /// For how many of the widest groups exempt Pods are spared a call.
    exempting: usize,
    /// Whether that goes for exemptions which select namespaces, and so take further entries.
    cuts: bool,
}

impl Precision {
    const EXACT: Self = Self {
        spares_settled: true,
        ..Self::exempting(usize::MAX)
    };

    /// The tries after [`Self::EXACT`]. Under all but the first, an outage blocks exempt Pods.
    const LOWER: [Self; 5] = [
        Self::exempting(usize::MAX),
        Self::exempting(4),
        Self::exempting(1),
        Self {
            cuts: false,
            ..Self::exempting(1)
        },
        Self::exempting(0),
    ];

    const fn exempting(groups: usize) -> Self {
        Self {
            spares_settled: false,
            exempting: groups,
            cuts: true,
        }
    }
}

/// Plans the calls of one kind and one failure policy.
struct Planner<'a> {
    kind: Kind,
    groups: Vec<&'a Group<'a>>,
    /// Calls that are made anyway.
    elsewhere: &'a [Call],
    room: usize,
    is_widened: bool,
}

impl Planner<'_> {
    fn narrowest(&mut self) -> Vec<Call> {
        if let Ok(calls) = self.try_with(Precision::EXACT, None) {
            return calls;
        }
        // Calls that watch the same can join, so from here on each watches what any does.
        let all_changes = self.groups.iter().filter_map(|group| group.changes(self.kind));
        let shared = all_changes.reduce(|all, own| all.union(&own)).map(Changes::simplified);
        for precision in Precision::LOWER {
            self.is_widened = precision.exempting < usize::MAX;
            if let Ok(calls) = self.try_with(precision, shared.as_ref()) {
                return calls;
            }
        }
        let groups = self.groups.iter();
        let calls = groups.flat_map(|group| group.calls(self.kind, group.demand(self.kind, false, shared.as_ref())));
        Vec::from_iter(widen_into_one(calls.filter(|call| !self.is_made_anyway(call))))
    }

    fn is_made_anyway(&self, call: &Call) -> bool {
        self.elsewhere.iter().any(|made| made.covers(call))
    }

    fn try_with(&mut self, mut precision: Precision, shared: Option<&Changes>) -> Result<Vec<Call>, NoRoom> {
        let mut cover = Cover::default();
        for group in self.groups.clone() {
            // A call that fails open blocks nobody, so it need not leave anyone out.
            let mut exemptions = Vec::new();
            if precision.exempting > 0 && group.fails_closed(self.kind) {
                exemptions = group.exemptions(self.kind);
                exemptions.retain(|exemption| precision.cuts || exemption.namespaces.selects_everything());
                precision.exempting -= usize::from(!exemptions.is_empty());
            }
            for call in group.calls(self.kind, group.demand(self.kind, precision.spares_settled, shared)) {
                if cover.covers(&call) || self.is_made_anyway(&call) {
                    continue;
                }
                for piece in self.less_exemptions(call, &exemptions) {
                    cover.add(piece)?;
                }
            }
        }
        let calls = cover.into_calls();
        if fit(&calls, self.room) { Ok(calls) } else { Err(NoRoom) }
    }

    /// An exemption that would cut the call into too many pieces is left in.
    fn less_exemptions(&mut self, call: Call, exemptions: &[LastingExemption]) -> Vec<Call> {
        let mut pieces = vec![call];
        for exemption in exemptions {
            match less_exemption(&pieces, exemption) {
                Ok(smaller) => pieces = smaller,
                Err(NoRoom) => self.is_widened = true,
            }
        }
        pieces
    }
}

/// A match condition cannot read a namespace's labels, so an exemption that does cuts a call in pieces.
fn less_exemption(calls: &[Call], exemption: &LastingExemption) -> Result<Vec<Call>, NoRoom> {
    let mut pieces = Vec::new();
    let mut bytes = 0;
    for call in calls {
        let mut own = call.outside(&exemption.namespaces)?;
        if let Some(requests) = &exemption.requests
            && let Some(namespaces) = call.namespaces.intersection(&exemption.namespaces)
        {
            let mut inside = call.in_namespaces(namespaces);
            inside.demand.exempt(requests);
            own.push(inside);
        }
        bytes += size(&own);
        pieces.append(&mut own);
        if pieces.len() > WORKING_CALLS || bytes > WORKING_BYTES {
            return Err(NoRoom);
        }
    }
    Ok(pieces)
}
