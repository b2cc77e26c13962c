//! Which of the requests that an entry selects need a call. It becomes the entry's match conditions.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use podusher_engine::{Author, Marks, Settled, Watched, offload::conditions};

use crate::state::entries::MAX_BYTES;

/// The most that the test of one exemption can cost the API server.
const EXEMPTION_COST: usize = 10_000;
/// What it charges for one question to its authorizer.
const AUTHORIZER_COST: usize = 350_000;

/// Tests in CEL, each for the requests that one exemption covers.
pub(super) type Exempt = BTreeSet<String>;

/// What a request must be like to need a call. The default lets every request through to one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Filter {
    pub(super) only_pods_with: Option<Marks>,
    pub(super) unless_settled: Option<Arc<Settled>>,
    pub(super) only_changes: Option<Changes>,
}

/// The updates that need a call. All those of one kind of entry have the same author.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Changes {
    pub(super) author: Author,
    pub(super) watched: BTreeSet<Watched>,
}

impl Changes {
    fn covers(&self, other: &Self) -> bool {
        self.watched.contains(&Watched::Everything) || self.watched.is_superset(&other.watched)
    }

    /// Watches more, if what it watches is too much for one entry to tell apart.
    pub(super) fn simplified(mut self) -> Self {
        let fits = |watched: &_| {
            conditions::size_of_changes(watched) <= MAX_BYTES / 2
                && conditions::cost_of_changes(watched) <= self.room_for_cost()
        };
        if !fits(&self.watched) {
            let whole = conditions::by_whole_fields(&self.watched);
            self.watched = if fits(&whole) {
                whole
            } else {
                [Watched::Everything].into()
            };
        }
        self
    }

    fn room_for_cost(&self) -> usize {
        Settled::MAX_COST
            - if self.author == Author::Tenant {
                AUTHORIZER_COST
            } else {
                0
            }
    }

    pub(super) fn union(mut self, other: &Self) -> Self {
        self.watched.extend(other.watched.iter().cloned());
        self
    }
}

/// Whether a narrowing passes all that another does. One that is absent passes everything.
fn is_as_wide<T>(own: Option<&T>, other: Option<&T>, covers: fn(&T, &T) -> bool) -> bool {
    match (own, other) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(own), Some(other)) => covers(own, other),
    }
}

impl Filter {
    fn covers(&self, other: &Self) -> bool {
        is_as_wide(
            self.only_pods_with.as_ref(),
            other.only_pods_with.as_ref(),
            Marks::covers,
        ) && is_as_wide(
            self.unless_settled.as_deref(),
            other.unless_settled.as_deref(),
            Settled::includes,
        ) && is_as_wide(self.only_changes.as_ref(), other.only_changes.as_ref(), Changes::covers)
    }

    /// One filter for the requests of both. `None` if that would have calls made for settled Pods.
    fn union(&self, other: &Self) -> Option<Self> {
        let unless_settled = match (&self.unless_settled, &other.unless_settled) {
            (None, None) => None,
            (Some(own), Some(other)) => Some(Settled::clone(own).joined(other)?.into()),
            _ => return None,
        };
        let mut union = Self {
            unless_settled,
            ..Self::default()
        };
        // A narrowing that only one of them has would lose requests of the other.
        if let (Some(own), Some(other)) = (&self.only_pods_with, &other.only_pods_with) {
            union.only_pods_with = Some(own.clone().union(other));
        }
        if let (Some(own), Some(other)) = (&self.only_changes, &other.only_changes) {
            union.only_changes = Some(own.clone().union(other));
        }
        Some(union)
    }

    fn conditions(&self) -> Vec<(&'static str, String)> {
        let mut all = Vec::new();
        if let Some(changes) = &self.only_changes
            && let Some(condition) = conditions::changes(&changes.watched)
        {
            all.push(("changes-what-is-guarded", condition));
        }
        if let Some(marks) = &self.only_pods_with {
            all.push(("has-networks", conditions::is_marked(marks)));
        }
        if let Some(settled) = &self.unless_settled {
            all.push(("not-settled", conditions::is_not_settled(settled)));
        }
        all
    }

    fn cost(&self) -> usize {
        let update_cost = self
            .only_changes
            .as_ref()
            .map_or(0, |changes| conditions::cost_of_changes(&changes.watched));
        update_cost + self.unless_settled.as_deref().map_or(0, Settled::cost)
    }

    fn size(&self) -> usize {
        let labels = self.only_pods_with.iter().flat_map(|marks| &marks.labels);
        let marks_size: usize = labels.map(|label| label.len() + "\"\", ".len()).sum();
        let changes_size = self
            .only_changes
            .as_ref()
            .map_or(0, |changes| conditions::size_of_changes(&changes.watched));
        marks_size + changes_size + self.unless_settled.as_deref().map_or(0, Settled::size)
    }
}

/// A request needs a call if, for one of these pairs, it passes the filter and is not exempt.
///
/// Policies with different exemptions stay apart here, so that one entry serves them all and still blocks no Pod that
/// each of them spares.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Demand(BTreeSet<(Exempt, Filter)>);

impl Default for Demand {
    /// Every request needs a call.
    fn default() -> Self {
        Self::new(Filter::default())
    }
}

impl Demand {
    pub(super) fn new(filter: Filter) -> Self {
        Self([(Exempt::new(), filter)].into())
    }

    /// Spares a call for the requests that pass a test.
    pub(super) fn exempt(&mut self, test: &str) {
        for (mut exempt, filter) in std::mem::take(&mut self.0) {
            exempt.insert(test.to_owned());
            self.0.insert((exempt, filter));
        }
    }

    /// Whether it has a call made for every request that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|(exempt, filter)| self.covers_pair(exempt, filter))
    }

    fn covers_pair(&self, exempt: &Exempt, filter: &Filter) -> bool {
        let mut pairs = self.0.iter();
        pairs.any(|(own_exempt, own)| own_exempt.is_subset(exempt) && own.covers(filter))
    }

    /// Has a call made for the requests of `other` too.
    pub(super) fn add(&mut self, other: &Self) {
        for (exempt, filter) in &other.0 {
            if self.covers_pair(exempt, filter) {
                continue;
            }
            let mut alike = self.0.iter().filter(|(known, _)| known == exempt);
            let joined = alike.find_map(|(_, known)| known.union(filter));
            let filter = joined.unwrap_or_else(|| filter.clone());
            self.0
                .retain(|(known_exempt, known)| !(exempt.is_subset(known_exempt) && filter.covers(known)));
            self.0.insert((exempt.clone(), filter));
        }
    }

    /// Drops what can be large, which is marks, settled Pods and exemptions, if one entry could not hold it.
    pub(super) fn simplify_if_too_large(&mut self) {
        // The other half is for the selectors.
        if self.size() > MAX_BYTES / 2 || !self.is_cheap() {
            *self = self.plain();
        }
    }

    fn plain(&self) -> Self {
        let mut changes = Vec::new();
        for filter in self.filters() {
            let Some(own) = &filter.only_changes else {
                return Self::default();
            };
            changes.push(own.clone());
        }
        let filter = Filter {
            only_changes: changes
                .into_iter()
                .reduce(|all, own| all.union(&own))
                .map(Changes::simplified),
            ..Filter::default()
        };
        Self::new(filter)
    }

    fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.0.iter().map(|(_, filter)| filter)
    }

    fn exemptions(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|(exempt, _)| exempt)
    }

    /// Whether it could have a call made for an update that changes only a Pod's finalizers.
    pub(super) fn may_see_finalizers(&self) -> bool {
        let sees_them = |watched: &Watched| match watched {
            Watched::Field(field) => field.reaches(&["metadata", "finalizers"]),
            other => *other == Watched::Everything,
        };
        self.filters().any(|filter| {
            filter
                .only_changes
                .as_ref()
                .is_none_or(|changes| changes.watched.iter().any(sees_them))
        })
    }

    /// Whether only the creation of a marked Pod can need a call.
    pub(super) fn is_only_for_marked(&self) -> bool {
        self.filters().all(|filter| filter.only_pods_with.is_some())
    }

    /// Each filter once, with the sets of exemptions that it stands beside.
    fn by_filter(&self) -> BTreeMap<&Filter, Vec<&Exempt>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (exempt, filter) in &self.0 {
            groups.entry(filter).or_default().push(exempt);
        }
        groups
    }

    /// Whether its conditions are within the API server's limit on cost, whatever the request.
    pub(super) fn is_cheap(&self) -> bool {
        self.cost() <= Settled::MAX_COST
    }

    pub(super) fn cost(&self) -> usize {
        let exemptions = self.exemptions().count();
        let filters: usize = self.by_filter().into_keys().map(Filter::cost).sum();
        let authorizer = if self.spares_controllers() { AUTHORIZER_COST } else { 0 };
        exemptions * EXEMPTION_COST + filters + authorizer
    }

    /// About how many bytes its conditions take, beyond what any entry's do.
    pub(super) fn size(&self) -> usize {
        let exemptions: usize = self.exemptions().map(String::len).sum();
        exemptions + self.filters().map(Filter::size).sum::<usize>()
    }

    /// Named expressions that must all hold.
    pub(super) fn conditions(&self) -> Vec<(&'static str, String)> {
        let mut all = self.conditions_on_request();
        if self.spares_controllers() {
            // The API server evaluates every condition, so only within one can the others spare it the question.
            let mut tests: Vec<_> = all.iter().map(|(_, test)| format!("({test})")).collect();
            tests.push(format!("!{}", conditions::IS_CONTROLLER));
            all = vec![("a-tenant-changes-it", tests.join(" && "))];
        }
        all
    }

    fn spares_controllers(&self) -> bool {
        self.filters().all(|filter| {
            filter
                .only_changes
                .as_ref()
                .is_some_and(|changes| changes.author == Author::Tenant)
        })
    }

    fn conditions_on_request(&self) -> Vec<(&'static str, String)> {
        let mut alternatives = Vec::new();
        for (filter, exempt) in self.by_filter() {
            let not_exempt = conditions::escapes_any(&exempt).map(|test| ("not-exempt", test));
            alternatives.push(not_exempt.into_iter().chain(filter.conditions()).collect::<Vec<_>>());
        }
        if let [only] = alternatives.as_slice() {
            return only.clone();
        }
        let mut tests = Vec::new();
        for conditions in alternatives {
            let parts: Vec<_> = conditions.iter().map(|(_, test)| format!("({test})")).collect();
            if parts.is_empty() {
                return Vec::new();
            }
            tests.push(parts.join(" && "));
        }
        vec![("a-policy-needs-it", tests.join(" || "))]
    }

    #[cfg(test)]
    pub(super) fn pairs(&self) -> impl Iterator<Item = (&Exempt, &Filter)> {
        self.0.iter().map(|(exempt, filter)| (exempt, filter))
    }
}
