//! What an update changes, as far as that decides who is asked about it.

use super::needs::{Needs, Watched};
use crate::subject::pod::{Container, PodView};

/// The default is that of any request but an update.
#[derive(Default)]
pub(crate) struct Difference<'a> {
    /// Whether it changes an image, or an annotation that a feature reads.
    pub(crate) is_guarded: bool,
    /// The annotations that it adds, changes or removes.
    annotations: Vec<&'a str>,
}

impl<'a> Difference<'a> {
    pub(crate) fn between(stored: PodView<'a>, pod: PodView<'a>, is_reviewed: fn(&str) -> bool) -> Self {
        let images = |pod: PodView<'a>| pod.containers().map(Container::image);
        let annotations = pod.annotations_changed_since(stored);
        Self {
            is_guarded: images(stored).ne(images(pod)) || annotations.iter().any(|key| is_reviewed(key)),
            annotations,
        }
    }

    fn has(&self, watched: &Watched) -> bool {
        match watched {
            Watched::Guarded => self.is_guarded,
            Watched::Annotation(pattern) => self.annotations.iter().any(|key| pattern.matches(key)),
            Watched::Everything => true,
        }
    }

    /// Whether a policy, or a part of one, with these needs sees the update.
    pub(crate) fn concerns(&self, needs: &Needs) -> bool {
        needs.watches.iter().any(|(_, watched)| self.has(watched))
    }
}
