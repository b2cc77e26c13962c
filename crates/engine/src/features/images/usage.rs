//! The places in which a Pod names an image.

use podusher_cel::kubernetes::image::Image;

use super::settings::Images;
use crate::{
    model::{
        finding::Text,
        json::{items, text},
        review::Change,
        text::{printable, quoted},
    },
    review::{
        report::Issue,
        scope::{Scope, Setting},
    },
    subject::{
        path::Path,
        pod::{Container, PodView},
    },
};

/// A registry, a repository, a tag and a digest, each as long as it can be.
const MAX_SHOWN: usize = 512;

pub(super) struct Usage<'a> {
    /// As the Pod has it.
    pub(super) written: &'a str,
    /// In an update, what it replaces.
    pub(super) stored: Option<&'a str>,
    pub(super) owner: Owner<'a>,
    /// The settings of the policies that cover this place.
    pub(super) settings: Vec<Setting<'a, Images>>,
}

#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    Container(Container<'a>),
    /// An image volume, by its position and name.
    Volume(usize, &'a str),
}

impl<'a> Usage<'a> {
    /// Those that the request brings in. An image that is absent is for a controller or a later webhook to fill in.
    pub(super) fn all(pod: PodView<'a>, scope: &Scope<'a, Images>) -> Vec<Self> {
        let change = scope.attributes.request.change;
        let before = match change {
            Change::Update(stored) => PodView::new(stored).images(),
            _ => [].into(),
        };
        let mut all = Vec::new();
        for container in scope.containers(pod) {
            all.push(Self {
                written: container.image(),
                stored: before.get(container.name()).copied(),
                owner: Owner::Container(container),
                settings: scope.for_container(container),
            });
        }
        for (position, volume) in items(&pod.spec()["volumes"]).iter().enumerate() {
            if volume["image"].is_object() && matches!(change, Change::Create) {
                all.push(Self {
                    written: text(&volume["image"]["reference"]),
                    stored: None,
                    owner: Owner::Volume(position, text(&volume["name"])),
                    settings: scope.for_pod(pod),
                });
            }
        }
        all.retain(|usage| {
            !usage.written.is_empty() && usage.stored != Some(usage.written) && !usage.settings.is_empty()
        });
        all
    }

    /// `None` if a runtime would not read it as the name of something in a registry.
    pub(super) fn parse(&self) -> Option<Image> {
        // containerd takes these for the ID of an image that is on the node.
        let id = self.written.strip_prefix("sha256:");
        let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if id.is_some_and(is_hex) || (self.written.len() == 64 && is_hex(self.written)) {
            return None;
        }
        Image::parse(self.written)
    }

    pub(super) fn path(&self) -> Path {
        match self.owner {
            Owner::Container(container) => container.path(&["image"]),
            Owner::Volume(position, _) => Path::spec(&["volumes"]).index(position).join(&["image", "reference"]),
        }
    }

    /// `fault` follows "which".
    pub(super) fn issue(&self, check: &'static str, fault: &str, remedy: impl Into<Text>) -> Issue {
        let problem = format!(
            "has the image \"{}\", which {fault}",
            printable(self.written, MAX_SHOWN)
        );
        let issue = match self.owner {
            Owner::Container(container) => Issue::in_container(check, container, problem),
            Owner::Volume(_, name) => {
                Issue::in_pod(check, format!("the volume {} {problem}", quoted(name))).about(name)
            }
        };
        issue.about(self.written).remedy(remedy)
    }
}
