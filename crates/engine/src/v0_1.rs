//! What release 0.1.0 offered, and has a successor. Each item keeps its path and its shape, as a thin layer on that.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use json_patch::PatchOperation;
use serde_json::Value;

use crate::{
    evaluate::{self, Attempt, Coverage, Effort, Origin, lines},
    model::{
        facts::{Fact, FactKey, Missing},
        finding::Finding,
        objects::{Namespace, Network, Node},
        request::User,
    },
    policy::{Policy, matching::Mismatch, snapshot::Snapshot},
    schema::Schema,
};

/// The circumstances of a Pod's admission. See [`evaluate::Request`].
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The request's namespace. The Pod's own field may be empty.
    pub namespace: &'a str,
    /// What is being done to the Pod.
    pub operation: Operation<'a>,
    /// Who asks. Nobody knows that of a Pod that already exists.
    pub user: Option<&'a User>,
    /// Whether nothing will be stored.
    pub dry_run: bool,
    /// The time, against which exemptions expire.
    pub now: Timestamp,
}

/// What is being done to a Pod. See [`evaluate::Operation`].
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// It is being created.
    Create,
    /// It gains ephemeral containers. This is the Pod as stored.
    Debug(&'a Value),
    /// It is being updated. This is the Pod as stored.
    Update(&'a Value),
}

impl<'a> Request<'a> {
    fn successor(self) -> evaluate::Request<'a> {
        let operation = match self.operation {
            Operation::Create => evaluate::Operation::Create,
            Operation::Debug(stored) => evaluate::Operation::Debug(stored),
            Operation::Update(stored) => evaluate::Operation::Update(stored),
        };
        let origin = self.user.map_or(Origin::Existing, Origin::Requested);
        evaluate::Request {
            dry_run: self.dry_run,
            ..evaluate::Request::new(self.namespace, operation, origin, self.now)
        }
    }
}

/// The objects that have been looked up. See [`evaluate::Facts`].
#[derive(Debug, Default)]
pub struct Facts {
    /// Namespaces by name.
    pub namespaces: BTreeMap<String, Fact<Namespace>>,
    /// Nodes by name.
    pub nodes: BTreeMap<String, Fact<Node>>,
    /// Networks by namespace and name.
    pub networks: BTreeMap<(String, String), Fact<Network>>,
    /// Whether the caller would rather be told that rules are slow than wait for them.
    pub hurry: bool,
}

impl Facts {
    /// Records a lookup: the object as the API server gave it, `None` if there is none, or why it failed.
    pub fn insert(&mut self, key: FactKey, lookup: Result<Option<&Value>, String>) {
        let mut one = evaluate::Facts::default();
        one.insert(key, lookup);
        self.namespaces.extend(one.namespaces);
        self.nodes.extend(one.nodes);
        self.networks.extend(one.networks);
    }

    fn successor(&self) -> evaluate::Facts {
        evaluate::Facts {
            namespaces: self.namespaces.clone(),
            nodes: self.nodes.clone(),
            networks: self.networks.clone(),
        }
    }

    fn effort(&self) -> Effort {
        if self.hurry { Effort::Quick } else { Effort::Full }
    }
}

/// What the policies make of a request. See [`evaluate::Decision`].
#[derive(Debug, Default)]
pub struct Decision {
    /// Everything that was found, in the order of evaluation.
    pub findings: Vec<Finding>,
    /// The changes to the Pod. A denied Pod has none.
    pub patch: Vec<PatchOperation>,
    /// Whether [`Facts::hurry`] cut the rules short. Then it is no decision: ask again without.
    pub unfinished: bool,
}

impl Decision {
    fn of(attempt: Attempt<evaluate::Decision>) -> Result<Self, Missing> {
        match attempt {
            Attempt::Decided(evaluate::Decision { findings, patch, .. }) => Ok(Self {
                findings,
                patch,
                unfinished: false,
            }),
            Attempt::NeedsFacts(missing, _) => Err(missing),
            Attempt::NeedsTime => Ok(Self {
                unfinished: true,
                ..Self::default()
            }),
        }
    }

    /// Whether the Pod is refused.
    pub fn is_denied(&self) -> bool {
        self.findings.iter().any(Finding::denies)
    }

    /// Why the Pod is refused, if it is: every violation, one to a line.
    pub fn denial(&self) -> Option<String> {
        lines::denial(&self.findings)
    }

    /// The warnings for the client.
    pub fn warnings(&self) -> Vec<String> {
        self.listed(Finding::warns)
    }

    /// Renders some of the findings, and counts those past a limit.
    pub fn listed(&self, keep: impl Fn(&Finding) -> bool) -> Vec<String> {
        lines::listed(&self.findings, keep)
    }
}

/// What one policy makes of one Pod. See [`evaluate::Examination`].
#[derive(Debug)]
pub struct Examination<'a> {
    /// The policy.
    pub policy: &'a Policy,
    /// Why it does not match, if it does not.
    pub mismatch: Option<Mismatch<'a>>,
    /// Each of its exemptions, by name.
    pub exemptions: Vec<(&'a str, Standing)>,
    /// What it finds.
    pub findings: Vec<Finding>,
}

/// How an exemption stands to a Pod. See [`Coverage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It covers the Pod, or some of its containers.
    Covers,
    /// It would if a certain requester made the Pod, and that is not known.
    Unknown,
    /// Its time has passed.
    Expired,
    /// One of its conditions does not hold.
    Unrelated,
}

impl Standing {
    fn of(coverage: Coverage) -> Self {
        match coverage {
            Coverage::Covers => Self::Covers,
            Coverage::DependsOnCreator => Self::Unknown,
            Coverage::Expired => Self::Expired,
            Coverage::Unrelated => Self::Unrelated,
        }
    }
}

impl<'a> Examination<'a> {
    fn of(
        evaluate::Examination {
            policy,
            mismatch,
            exemptions,
            findings,
            ..
        }: evaluate::Examination<'a>,
    ) -> Self {
        let exemptions = exemptions
            .into_iter()
            .map(|(name, coverage)| (name, Standing::of(coverage)));
        Self {
            policy,
            mismatch,
            exemptions: exemptions.collect(),
            findings,
        }
    }

    /// Whether the policy would change or refuse the Pod.
    pub fn is_violation(&self) -> bool {
        self.findings.iter().any(Finding::is_violation)
    }

    /// An exemption that would lift every finding, if it were known who made the Pod.
    pub fn doubt(&self) -> Option<&str> {
        let undecided = self
            .exemptions
            .iter()
            .map(|(_, standing)| *standing == Standing::Unknown);
        evaluate::exemption_that_may_cover(self.policy, undecided, &self.findings)
    }
}

impl Snapshot {
    /// Applies the enforcing policies to `pod`, in place. See [`evaluate::mutate()`].
    pub fn mutate(&self, request: Request<'_>, pod: &mut Value, facts: &Facts) -> Result<Decision, Missing> {
        Decision::of(evaluate::mutate(
            self,
            request.successor(),
            pod,
            &facts.successor(),
            facts.effort(),
        ))
    }

    /// Checks the final Pod. See [`evaluate::validate()`].
    pub fn validate(&self, request: Request<'_>, pod: &Value, facts: &Facts) -> Result<Decision, Missing> {
        Decision::of(evaluate::validate(
            self,
            request.successor(),
            pod,
            &facts.successor(),
            facts.effort(),
        ))
    }

    /// Examines a Pod under each policy on its own. See [`evaluate::examine()`].
    pub fn examine<'a>(
        &'a self,
        request: Request<'_>,
        pod: &Value,
        facts: &Facts,
    ) -> Result<Vec<Examination<'a>>, Missing> {
        match evaluate::examine(self, request.successor(), pod, &facts.successor()) {
            Attempt::Decided(examinations) => Ok(examinations.into_iter().map(Examination::of).collect()),
            Attempt::NeedsFacts(missing, _) => Err(missing),
            Attempt::NeedsTime => unreachable!("an examination has no quick form"),
        }
    }
}

/// When the API server must call for a policy to take effect. See [`Needs`](crate::Needs).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Calls {
    /// The mutating webhook.
    pub mutate: bool,
    /// The validating webhook, for new Pods and new ephemeral containers.
    pub validate: bool,
    /// The validating webhook, for updates.
    pub update: bool,
    /// If set, only Pods with a network annotation, or with one of these labels, need a call.
    pub only_networks: Option<BTreeSet<String>>,
}

impl Policy {
    /// When the API server must call. See [`Policy::needs`].
    pub fn calls(&self) -> Calls {
        let needs = self.needs();
        Calls {
            mutate: needs.mutation,
            validate: needs.validation,
            update: needs.updates,
            only_networks: needs.only_pods_with.as_ref().map(|marks| marks.labels.clone()),
        }
    }
}

/// The fields that identify an item of the Pod's list of this name. With none, the item is its own identity.
/// `None` for an atomic list.
pub fn list_keys(field: &str) -> Option<&'static [&'static str]> {
    let mut places = vec![Schema::POD.field("metadata"), Schema::POD.field("spec")];
    while let Some(place) = places.pop() {
        if let Some(keys) = place.field(field).list_keys() {
            return Some(keys);
        }
        for (_, inner) in place.fields() {
            places.push(if inner.list_keys().is_some() {
                inner.item()
            } else {
                inner
            });
        }
    }
    None
}
