//! The entries that a program asks for, and what it hears back.

use std::sync::Arc;

use k8s_openapi::{
    api::admissionregistration::v1::RuleWithOperations, apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use tokio::sync::watch::{Receiver, Sender};

/// The entries that a program wants in its webhook configurations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EntrySet {
    /// Comes back in [`Registered`] once the API server has had time to load these entries.
    pub version: Version,
    /// Whether to write them even if nobody can take the lead.
    pub urgent: bool,
    /// Mutating ones that are called once, before other products' webhooks. They need
    /// [`has_early_entries`](crate::Replica::has_early_entries).
    pub early: Vec<Entry>,
    /// The mutating ones.
    pub mutating: Vec<Entry>,
    /// The validating ones.
    pub validating: Vec<Entry>,
}

/// Which of a program's entries these are. A later version holds all that an earlier one promised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// How far the configuration had been loaded.
    pub revision: u64,
    /// The lowest [level](crate::Replica::level) that they were made for.
    pub level: u32,
}

impl Version {
    /// The version of entries that promise nothing.
    pub const NONE: Self = Self { revision: 0, level: 0 };
}

impl EntrySet {
    /// Every entry, in the order in which the API server calls.
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.early.iter().chain(&self.mutating).chain(&self.validating)
    }
}

/// When the API server calls one path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// A domain name of at least three parts. Clients see it in denials.
    pub name: String,
    /// The path to call.
    pub path: String,
    /// The resources and operations, as [`Entry::rule`] makes them.
    pub rules: Vec<RuleWithOperations>,
    /// Which namespaces.
    pub namespace_selector: LabelSelector,
    /// Which objects.
    pub object_selector: LabelSelector,
    /// Named CEL expressions that must all hold.
    pub conditions: Vec<(&'static str, String)>,
    /// Whether a request is refused when the call fails.
    pub fails_closed: bool,
    /// Overrides `--webhook-timeout`.
    pub timeout_seconds: Option<u64>,
}

impl Entry {
    /// A rule for one resource or subresource.
    pub fn rule(group: &str, version: &str, resource: &str, operations: &[&str]) -> RuleWithOperations {
        RuleWithOperations {
            api_groups: Some(vec![group.into()]),
            api_versions: Some(vec![version.into()]),
            resources: Some(vec![resource.into()]),
            operations: Some(operations.iter().map(|&operation| operation.into()).collect()),
            scope: Some("*".into()),
        }
    }
}

/// How far registration has come. Only the leader knows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registered {
    /// The version of the latest [`EntrySet`] that the API server has had time to load.
    pub version: Option<Version>,
    /// Why the owned objects cannot be kept as they should be.
    pub failure: Option<String>,
}

/// Where a program says which entries the webhook configurations should hold.
#[derive(Clone)]
pub struct DesiredEntries {
    entries: Sender<Option<Arc<EntrySet>>>,
    registered: Sender<Registered>,
}

impl DesiredEntries {
    pub(crate) fn new(registered: Sender<Registered>) -> Self {
        Self {
            entries: Sender::default(),
            registered,
        }
    }

    pub(crate) fn subscribe(&self) -> Receiver<Option<Arc<EntrySet>>> {
        self.entries.subscribe()
    }

    /// Asks for entries. `None` leaves the configurations as they are.
    pub fn set(&self, entries: Option<EntrySet>) {
        // Entries of a lower version take back what was registered, and nobody may rely on that meanwhile.
        let version = entries.as_ref().map(|entries| entries.version);
        if self.registered.borrow().version > version {
            self.registered.send_modify(|registered| registered.version = None);
        }
        self.entries.send_replace(entries.map(Arc::new));
    }
}
