//! Which fields of a Pod can change after its creation, and so which of those that a rule reads are worth watching.

use serde_json::Value;

use crate::{
    cel::{Extent, Field, Step},
    model::{json::items, review::Operation},
    schema::{POD, Schema},
};

/// `*` stands for each item of a list. Those of scheduling can change only while the Pod has a gate.
const BY_UPDATE: &[&str] = &[
    "metadata.annotations",
    "metadata.finalizers",
    "metadata.generateName",
    "metadata.labels",
    "metadata.ownerReferences",
    "spec.activeDeadlineSeconds",
    "spec.affinity",
    "spec.containers.*.image",
    "spec.initContainers.*.image",
    "spec.nodeSelector",
    "spec.schedulingGates",
    "spec.terminationGracePeriodSeconds",
    "spec.tolerations",
];
const BY_RESIZE: &[&str] = &[
    "spec.containers.*.resizePolicy",
    "spec.containers.*.resources",
    "spec.initContainers.*.resizePolicy",
    "spec.initContainers.*.resources",
    "spec.resources",
    "spec.volumes.*.emptyDir.sizeLimit",
];
const BY_DEBUG: &[&str] = &["spec.ephemeralContainers"];

fn mutable_by(operation: Operation) -> impl Iterator<Item = Field> {
    let paths = match operation {
        Operation::Create => &[],
        Operation::Update => BY_UPDATE,
        Operation::Resize => BY_RESIZE,
        Operation::Debug => BY_DEBUG,
    };
    let step = |key| {
        if key == "*" {
            Step::Each
        } else {
            Step::Key(Box::from(key))
        }
    };
    paths.iter().map(move |path| Field {
        path: path.split('.').map(step).collect(),
        extent: Extent::Whole,
    })
}

/// The parts of a field that an operation can change.
pub(crate) fn changeable_parts(read: &Field, operation: Operation) -> Vec<Field> {
    let mut parts = Vec::new();
    for mutable in mutable_by(operation) {
        if read.path.starts_with(&mutable.path) {
            return vec![read.clone()];
        }
        if read.extent == Extent::Whole && mutable.path.starts_with(&read.path) {
            parts.push(mutable);
        }
    }
    // A newer Kubernetes may let anything happen to a field that it has added.
    if let [Step::Key(part), Step::Key(name), ..] = read.path.as_slice()
        && is_unknown_field(POD.field(part), name)
    {
        parts.push(Field {
            path: read.path[..2].to_vec(),
            extent: Extent::Whole,
        });
    }
    parts
}

fn is_unknown_field(owner: Schema, name: &str) -> bool {
    owner.is_known_field() && !owner.field(name).is_known_field()
}

/// The whole of the changeable field that this lies in. There are only a few of those.
pub(crate) fn coarsened(field: &Field) -> Field {
    let mut all = mutable_by(Operation::Update).chain(mutable_by(Operation::Resize));
    all.find(|mutable| field.path.starts_with(&mutable.path))
        .unwrap_or_else(|| field.clone())
}

/// Whether reading a field can tell two Pods apart.
pub(crate) fn differs(field: &Field, old: &Value, new: &Value) -> bool {
    differs_at(&field.path, field.extent, old, new)
}

fn differs_at(path: &[Step], extent: Extent, old: &Value, new: &Value) -> bool {
    match path.split_first() {
        None if extent == Extent::Whole => old != new,
        None => old.is_null() != new.is_null(),
        Some((Step::Key(key), rest)) => differs_at(rest, extent, &old[&**key], &new[&**key]),
        Some((Step::Each, rest)) => {
            let (old, new) = (items(old), items(new));
            old.len() != new.len() || old.iter().zip(new).any(|(old, new)| differs_at(rest, extent, old, new))
        }
    }
}

/// Why no one request could turn one Pod into another.
#[derive(Debug, thiserror::Error)]
pub enum Unreachable {
    /// A field, by its JSON pointer, that is fixed once a Pod exists.
    #[error("{0} cannot change once a Pod exists")]
    Immutable(String),
    /// It would take both.
    #[error("the changes need two requests, {0:?} and {1:?}")]
    TwoRequests(Operation, Operation),
}

/// The request that turns a stored Pod into another. `None` if they do not differ.
pub fn operation_between(stored: &Value, pod: &Value) -> Result<Option<Operation>, Unreachable> {
    let mut found = None;
    for change in json_patch::diff(stored, pod).0 {
        let keys: Vec<_> = change
            .path()
            .tokens()
            .map(|token| token.decoded().into_owned())
            .collect();
        let holds_it = |field: Field| {
            let mut steps = field.path.iter().zip(&keys);
            keys.len() >= field.path.len()
                && steps.all(|(step, key)| *step == Step::Each || *step == Step::Key(key.as_str().into()))
        };
        let mut operations = [Operation::Update, Operation::Resize, Operation::Debug].into_iter();
        match (operations.find(|operation| mutable_by(*operation).any(holds_it)), found) {
            (Some(one), Some(other)) if one != other => return Err(Unreachable::TwoRequests(other, one)),
            (Some(one), _) => found = Some(one),
            (None, _) if keys[0] == "spec" => return Err(Unreachable::Immutable(change.path().to_string())),
            // The API server keeps the status and the rest of the metadata for itself.
            (None, _) => {}
        }
    }
    Ok(found)
}

/// Whether an update takes finalizers away, and does nothing else. A Pod that could not lose them would never go.
pub(crate) fn only_removes_finalizers(old: &Value, new: &Value) -> bool {
    let (before, after) = (
        items(&old["metadata"]["finalizers"]),
        items(&new["metadata"]["finalizers"]),
    );
    let is_kept = |field: &&str| old["metadata"][field] == new["metadata"][field];
    after.len() < before.len()
        && after.iter().all(|finalizer| before.contains(finalizer))
        && KEPT_METADATA.iter().all(is_kept)
        && old["spec"] == new["spec"]
}

/// What else a client can change in a Pod's metadata.
pub(crate) const KEPT_METADATA: [&str; 4] = ["annotations", "generateName", "labels", "ownerReferences"];
