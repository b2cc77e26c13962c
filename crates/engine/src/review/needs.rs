//! When the API server must call, for a feature, a rule or a whole policy to take effect.
//!
//! A [`Call`] is one phase of one operation on one kind of subject. Nearly every update of a Pod concerns no policy, so a
//! call for those comes with [`Watch`]es, which say what must have changed. The operator derives its webhook entries from
//! these, and the engine holds each policy to its own, so that one policy's call never brings in another.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    cel::Field,
    model::{key_pattern::KeyPattern, review::Operation},
    subject::pod::PodView,
};

/// What a call is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SubjectKind {
    /// A Pod.
    Pod,
    /// An object that holds templates of Pods.
    Workload,
    /// An object that a Pod refers to, by the name of its pipeline.
    Referred(&'static str),
}

/// Which webhook is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// The mutating one, before other products' webhooks.
    Early,
    /// The mutating one.
    Mutate,
    /// The validating one.
    Validate,
}

/// One kind of request to one webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "their types say it")]
pub struct Call {
    pub subject: SubjectKind,
    pub operation: Operation,
    pub phase: Phase,
}

impl Call {
    /// For what can refuse or overrule a Pod, which a workload's author should hear of. A new template counts as created.
    pub const WORKLOAD: Self = Self {
        subject: SubjectKind::Workload,
        operation: Operation::Create,
        phase: Phase::Validate,
    };

    /// For the updates of a Pod that can be changed, which are those of its images.
    pub const NEW_IMAGE: Self = Self::pod(Operation::Update, Phase::Mutate);
    /// For the updates of a Pod.
    pub const UPDATE: Self = Self::pod(Operation::Update, Phase::Validate);
    /// For the resizes of a Pod.
    pub const RESIZE: Self = Self::pod(Operation::Resize, Phase::Validate);

    /// For any write of an object that a Pod refers to.
    pub const fn referred(pipeline: &'static str) -> Self {
        Self {
            subject: SubjectKind::Referred(pipeline),
            ..Self::UPDATE
        }
    }

    /// A call about a Pod.
    pub const fn pod(operation: Operation, phase: Phase) -> Self {
        Self {
            subject: SubjectKind::Pod,
            operation,
            phase,
        }
    }
}

/// Whose changes are reviewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    /// Everyone's.
    Anyone,
    /// All but those of the cluster's own controllers.
    Tenant,
}

/// What an update must change to be reviewed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watched {
    /// An image, or an annotation by which a Pod asks for a device or a network.
    Guarded,
    /// An annotation in which a sharing scheme keeps its allocations. Only features see these updates.
    Annotation(KeyPattern),
    /// A field that a rule reads.
    Field(Field),
    /// Whatever makes this CEL true, which costs the API server at most so much.
    Test(Arc<str>, usize),
    /// Anything at all.
    Everything,
}

/// One kind of change that needs its call.
pub type Watch = (Call, Author, Watched);

/// When the API server must call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    calls: BTreeSet<Call>,
    /// Which changes need their call.
    pub watches: BTreeSet<Watch>,
    /// If set, the creation of a Pod needs its calls only if the Pod has one of these.
    pub only_pods_with: Option<Marks>,
    /// The annotations of networks that are read, which makes a watch of those worth while.
    pub network_annotations: BTreeSet<String>,
    /// The registries that may be asked about images.
    pub registries: BTreeSet<String>,
}

/// What marks a Pod as one that a feature acts on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marks {
    /// Annotations, with any value.
    pub annotations: BTreeSet<&'static str>,
    /// Labels, with the value `true` in any case.
    pub labels: BTreeSet<String>,
}

impl Needs {
    /// For what keeps something from a Pod: it changes new containers, and must hold of the final Pod and after an update.
    pub(crate) fn guard() -> Self {
        let mut needs = Self::default();
        for operation in [Operation::Create, Operation::Debug] {
            needs.add(Call::pod(operation, Phase::Mutate));
            needs.add(Call::pod(operation, Phase::Validate));
        }
        needs.add(Call::WORKLOAD);
        needs.watch(Call::UPDATE, Author::Anyone, Watched::Guarded);
        needs
    }

    pub(crate) fn add(&mut self, call: Call) {
        self.calls.insert(call);
    }

    pub(crate) fn watch(&mut self, call: Call, author: Author, watched: Watched) {
        self.add(call);
        self.watches.insert((call, author, watched));
    }

    /// What must change for one author's request to need a call.
    pub fn watched(&self, call: Call, author: Author) -> impl Iterator<Item = &Watched> {
        let own = self
            .watches
            .iter()
            .filter(move |watch| (watch.0, watch.1) == (call, author));
        own.map(|(.., watched)| watched)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(Call) -> bool) {
        self.calls.retain(|call| keep(*call));
        self.watches.retain(|(call, ..)| keep(*call));
    }

    /// Has the final Pod checked wherever it would be changed.
    pub(crate) fn validate_what_it_mutates(&mut self) {
        for call in self.calls.clone() {
            if call.phase == Phase::Mutate {
                self.add(Call {
                    phase: Phase::Validate,
                    ..call
                });
            }
        }
    }

    /// Whether this call is needed.
    pub fn has(&self, call: Call) -> bool {
        self.calls.contains(&call)
    }

    /// Whether a webhook is needed for new Pods, or for new ephemeral containers.
    pub fn has_phase(&self, phase: Phase) -> bool {
        self.has(Call::pod(Operation::Create, phase)) || self.has(Call::pod(Operation::Debug, phase))
    }

    /// Whether it changes Pods.
    pub fn mutates(&self) -> bool {
        self.has_phase(Phase::Mutate)
    }

    /// Whether no call is ever needed.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(crate) fn admits_marks_of(&self, pod: PodView<'_>) -> bool {
        self.only_pods_with.as_ref().is_none_or(|marks| marks.are_on(pod))
    }

    /// Adds what `other` needs.
    pub(crate) fn extend(&mut self, other: &Self) {
        if self.is_empty() {
            self.only_pods_with.clone_from(&other.only_pods_with);
        } else if !other.is_empty() {
            let both = self.only_pods_with.take().zip(other.only_pods_with.as_ref());
            self.only_pods_with = both.map(|(own, other)| own.union(other));
        }
        self.calls.extend(&other.calls);
        self.registries.extend(other.registries.iter().cloned());
        self.watches.extend(other.watches.iter().cloned());
        self.network_annotations
            .extend(other.network_annotations.iter().cloned());
    }
}

impl Marks {
    fn are_on(&self, pod: PodView<'_>) -> bool {
        self.annotations.iter().any(|key| pod.annotation(key).is_some())
            || self.labels.iter().any(|key| pod.has_true_label(key))
    }

    /// Whether every Pod that `other` marks is marked by this too.
    pub fn covers(&self, other: &Self) -> bool {
        other.annotations.is_subset(&self.annotations) && other.labels.is_subset(&self.labels)
    }

    /// Marks the Pods that either marks.
    #[must_use]
    pub fn union(mut self, other: &Self) -> Self {
        self.annotations.extend(&other.annotations);
        self.labels.extend(other.labels.iter().cloned());
        self
    }
}
