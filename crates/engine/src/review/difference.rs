//! What an update or a resize changes, as far as that decides who is asked about it.

use serde_json::Value;

use super::{
    mutable::differs,
    needs::{Author, Call, Needs, Watched},
};
use crate::subject::pod::{Container, PodView};

/// The default is that of a request which changes no stored Pod.
#[derive(Default)]
pub(crate) struct Difference<'a> {
    /// Whether it changes an image, or an annotation that a feature reads.
    pub(crate) is_guarded: bool,
    /// The annotations that it adds, changes or removes.
    annotations: Vec<&'a str>,
    /// The call that reviews it, the Pod as it is stored, and as it is sent.
    change: Option<(Call, &'a Value, &'a Value)>,
}

impl<'a> Difference<'a> {
    pub(crate) fn between(call: Call, stored: PodView<'a>, pod: PodView<'a>, is_reviewed: fn(&str) -> bool) -> Self {
        let images = |pod: PodView<'a>| pod.containers().map(Container::image);
        let annotations = pod.annotations_changed_since(stored);
        Self {
            is_guarded: images(stored).ne(images(pod)) || annotations.iter().any(|key| is_reviewed(key)),
            annotations,
            change: Some((call, stored.json(), pod.json())),
        }
    }

    /// Whether a policy, or a part of one, with these needs sees the change, were a tenant to make it.
    pub(crate) fn concerns(&self, needs: &Needs) -> bool {
        self.concerns_if_by(Author::Anyone, needs) || self.concerns_if_by(Author::Tenant, needs)
    }

    /// Whether it changes something that is watched for just this author.
    pub(crate) fn concerns_if_by(&self, author: Author, needs: &Needs) -> bool {
        let Some((call, stored, pod)) = self.change else {
            return false;
        };
        needs.watched(call, author).any(|watched| match watched {
            Watched::Guarded => self.is_guarded,
            Watched::Annotation(pattern) => self.annotations.iter().any(|key| pattern.matches(key)),
            Watched::Field(field) => differs(field, stored, pod),
            Watched::Test(..) | Watched::Everything => true,
        })
    }
}
