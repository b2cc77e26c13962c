//! The Pod under review, and changes to it.
//!
//! A Pod is JSON that stands somewhere in an object: at the root of a real Pod, or under `spec.template` of a
//! Deployment. Features read it through a [`PodView`], whose paths lead from the root of that object. A [`Subject`]
//! holds the object, and writes each change down as a JSON patch in the same step as it makes it.
//!
//! A manifest is not yet the Pod that a webhook gets. [`template`] finds a workload's templates, `controllers` makes a
//! Pod of one, `decode` and [`defaults`] read it as the API server does, and [`presets`] adds what Kubernetes' own
//! admission plugins do.

mod controllers;
mod decode;
pub(crate) mod defaults;
pub(crate) mod edit;
pub(crate) mod path;
pub(crate) mod pod;
pub(crate) mod presets;
pub(crate) mod template;

use std::borrow::Cow;

use json_patch::PatchOperation;
use serde_json::Value;

pub(crate) use self::controllers::RANDOM_SUFFIX;
use self::{edit::Edit, path::Path, pod::PodView};

pub(crate) struct Subject<'a> {
    /// Borrowed until the first change.
    object: Cow<'a, Value>,
    /// Where the Pod stands in it.
    place: Path,
    patch: Vec<PatchOperation>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(object: Cow<'a, Value>, place: Path) -> Self {
        Self {
            object,
            place,
            patch: Vec::new(),
        }
    }

    pub(crate) fn pod(&self) -> PodView<'_> {
        PodView::at(&self.object, &self.place)
    }

    pub(crate) fn patch(&self) -> &[PatchOperation] {
        &self.patch
    }

    pub(crate) fn edit(&mut self, edit: Edit) {
        edit.apply(self.object.to_mut(), &mut self.patch);
    }

    /// The operations, from the root of the object, that would turn the Pod into `changed`.
    pub(crate) fn difference_to(&self, changed: &Value) -> Vec<PatchOperation> {
        let mut operations = json_patch::diff(self.pod().json(), changed).0;
        let place = self.place.pointer();
        for operation in &mut operations {
            // A difference is made of no other kinds.
            match operation {
                PatchOperation::Add(add) => add.path = place.concat(&add.path),
                PatchOperation::Remove(remove) => remove.path = place.concat(&remove.path),
                PatchOperation::Replace(replace) => replace.path = place.concat(&replace.path),
                PatchOperation::Move(_) | PatchOperation::Copy(_) | PatchOperation::Test(_) => {}
            }
        }
        operations
    }

    /// Puts `changed` in the Pod's place. `difference` is what [`Self::difference_to`] gave for it.
    pub(crate) fn replace(&mut self, changed: Value, difference: Vec<PatchOperation>) {
        if let Some(pod) = self.place.find_mut(self.object.to_mut()) {
            *pod = changed;
            self.patch.extend(difference);
        }
    }

    /// The object as it now is, and the patch that leads there.
    pub(crate) fn finish(self) -> (Value, Vec<PatchOperation>) {
        (self.object.into_owned(), self.patch)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_is_read_and_changed_where_it_stands() {
        let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "main"}]}});
        let job = json!({"metadata": {"name": "job"}, "spec": {"tasks": [{"template": template}]}});
        let place = Path::ROOT.join(&["spec", "tasks"]).index(0).join(&["template"]);
        let mut subject = Subject::new(Cow::Borrowed(&job), place);
        assert_eq!(subject.pod().label("a"), Some("b"));

        let container = subject.pod().containers().next().unwrap();
        subject.edit(Edit::Set(
            container.path(&["securityContext", "privileged"]),
            false.into(),
        ));
        let mut changed = subject.pod().json().clone();
        changed["metadata"]["labels"] = json!({"c": "d"});
        let difference = subject.difference_to(&changed);
        subject.replace(changed.clone(), difference);

        let (result, patch) = subject.finish();
        let mut patched = job.clone();
        json_patch::patch(&mut patched, &patch).unwrap();
        assert_eq!((&patched, &result["spec"]["tasks"][0]["template"]), (&result, &changed));
        assert_eq!(
            changed["spec"]["containers"][0]["securityContext"],
            json!({"privileged": false})
        );
    }
}
