//! The Pod under review, and changes to it.
//!
//! A Pod is plain JSON. Features read it through a [`PodView`]. A [`Subject`] holds it, and writes each change down as a
//! JSON patch in the same step as it makes it.
//!
//! A manifest is not yet the Pod that a webhook gets. [`template`] finds a workload's templates, `controllers` makes a
//! Pod of one, `decode` and [`defaults`] read it as the API server does, and [`presets`] adds what Kubernetes' own
//! admission plugins do.

mod controllers;
mod custom_kinds;
mod decode;
pub(crate) mod defaults;
pub(crate) mod edit;
pub(crate) mod networks;
pub(crate) mod owner;
pub(crate) mod path;
pub(crate) mod pod;
pub(crate) mod presets;
pub(crate) mod template;

use std::borrow::Cow;

use json_patch::PatchOperation;
use serde_json::Value;

pub(crate) use self::controllers::RANDOM_SUFFIX;
use self::{edit::Edit, pod::PodView};

pub(crate) struct Subject<'a> {
    /// Borrowed until the first change.
    pod: Cow<'a, Value>,
    patch: Vec<PatchOperation>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(pod: Cow<'a, Value>) -> Self {
        Self { pod, patch: Vec::new() }
    }

    pub(crate) fn pod(&self) -> PodView<'_> {
        PodView::new(&self.pod)
    }

    pub(crate) fn patch(&self) -> &[PatchOperation] {
        &self.patch
    }

    pub(crate) fn edit(&mut self, edit: Edit) {
        edit.apply(self.pod.to_mut(), &mut self.patch);
    }

    /// Puts `changed` in the Pod's place. `difference` is the patch that leads there.
    pub(crate) fn replace(&mut self, changed: Value, difference: Vec<PatchOperation>) {
        self.pod = Cow::Owned(changed);
        self.patch.extend(difference);
    }

    /// The Pod as it now is, and the patch that leads there.
    pub(crate) fn finish(self) -> (Value, Vec<PatchOperation>) {
        (self.pod.into_owned(), self.patch)
    }
}
