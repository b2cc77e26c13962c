//! The guard of a kind of object that Pods refer to.
//!
//! Such an object is matched and exempted by its namespace alone, and is only validated. A feature asks for the call by
//! [watching](crate::Needs) [`Call::referred`](crate::Call::referred) with a test. Entries, modes, metrics and the
//! plugin follow from the pipeline's line in [`PIPELINES`](super::PIPELINES).

use serde_json::Value;

use crate::{
    model::json::text,
    review::{attributes::Attributes, report::Report, scope::Policies},
};

/// One kind of object, in the one version that is judged.
#[derive(Debug)]
#[expect(missing_docs, reason = "they are Kubernetes' words")]
pub struct Resource {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// Besides the object itself.
    pub subresources: &'static [&'static str],
}

impl Resource {
    /// As in `resource.k8s.io/v1`.
    pub fn api_version(&self) -> String {
        match self.group {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// Gives an object what the API server leaves out of the items of a list.
    pub fn label(&self, object: &mut Value) {
        object["apiVersion"] = self.api_version().into();
        object["kind"] = self.kind.into();
    }

    /// Where they are listed, in one namespace or in all.
    pub fn path(&self, namespace: Option<&str>) -> String {
        let Self {
            group, version, plural, ..
        } = self;
        let root = if group.is_empty() {
            format!("/api/{version}")
        } else {
            format!("/apis/{group}/{version}")
        };
        match namespace {
            Some(namespace) => format!("{root}/namespaces/{namespace}/{plural}"),
            None => format!("{root}/{plural}"),
        }
    }
}

/// The guard of some kinds of object.
#[derive(Debug)]
pub struct Pipeline {
    /// Names its webhook entries.
    pub name: &'static str,
    /// The level that it came with.
    pub since: u32,
    /// What it judges.
    pub resources: &'static [Resource],
    /// Whether the operator may list those that exist. Otherwise only the plugin does, with its caller's rights.
    pub is_audited: bool,
    pub(crate) check: for<'a> fn(&Value, &'a Attributes<'a>, Policies<'a>, &mut Report),
}

impl PartialEq for Pipeline {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Pipeline {
    /// The one that judges an object.
    pub fn of_object(object: &Value) -> Option<&'static Self> {
        let group = text(&object["apiVersion"])
            .split_once('/')
            .map_or("", |(group, _)| group);
        Self::of(group, text(&object["kind"]))
    }

    /// The one that judges a kind.
    pub fn of(group: &str, kind: &str) -> Option<&'static Self> {
        let judges = |resource: &Resource| (resource.group, resource.kind) == (group, kind);
        super::PIPELINES
            .iter()
            .find(|pipeline| pipeline.resources.iter().any(judges))
    }
}
