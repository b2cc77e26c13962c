//! A place in a Pod.

use json_patch::jsonptr::PointerBuf;
use serde_json::Value;

/// Its steps stay text until a patch escapes them, so a key may hold `/` and `~`.
#[derive(Clone, Debug)]
pub(crate) struct Path(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    Key(String),
    Index(usize),
}

impl Path {
    fn root() -> Self {
        // Enough for a container's `securityContext.capabilities.drop`, so that building a path never moves it.
        const USUAL_STEPS: usize = 6;
        Self(Vec::with_capacity(USUAL_STEPS))
    }

    /// A field under `spec`.
    pub(crate) fn spec(fields: &[&str]) -> Self {
        Self::root().join(&["spec"]).join(fields)
    }

    pub(crate) fn annotation(key: &str) -> Self {
        Self::root().join(&["metadata", "annotations", key])
    }

    pub(crate) fn join(mut self, keys: &[&str]) -> Self {
        for key in keys {
            self.0.push(Step::Key((*key).to_owned()));
        }
        self
    }

    pub(crate) fn index(mut self, index: usize) -> Self {
        self.0.push(Step::Index(index));
        self
    }

    /// Takes the last step off, if it is a key.
    pub(super) fn pop_key(&mut self) -> Option<String> {
        match self.0.pop_if(|step| matches!(step, Step::Key(_)))? {
            Step::Key(key) => Some(key),
            Step::Index(_) => None,
        }
    }

    pub(super) fn find_mut<'a>(&self, mut value: &'a mut Value) -> Option<&'a mut Value> {
        for step in &self.0 {
            value = match step {
                Step::Key(key) => value.get_mut(key)?,
                Step::Index(index) => value.get_mut(index)?,
            };
        }
        Some(value)
    }

    pub(super) fn pointer(&self) -> PointerBuf {
        let mut pointer = PointerBuf::new();
        for step in &self.0 {
            match step {
                Step::Key(key) => pointer.push_back(key.as_str()),
                Step::Index(index) => pointer.push_back(*index),
            }
        }
        pointer
    }
}
