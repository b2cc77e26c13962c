//! Finds the templates of Pods in an object of any kind.
//!
//! They are found by shape: an object with a list `containers` is a Pod's spec, and the `metadata` beside it is that
//! Pod's. So a kind that nobody here has heard of is read as well as a Deployment. `custom_kinds` has the few other shapes.

use std::{
    fmt::Write,
    hash::{Hash, Hasher},
};

use serde_json::{Map, Value, json};

use super::{
    controllers::Controller,
    custom_kinds::CustomKind,
    pod::PodView,
    presets::{PresetLookup, Presets},
};
use crate::{
    model::{
        json::{entries, items, text},
        size,
        text::printable,
        user::User,
    },
    schema::{ALL_CONTAINERS, CONTAINERS, Flaws, POD},
};

const MAX_DEPTH: usize = 32;
const MAX_TEMPLATES: usize = 256;
const MAX_KEY_SHOWN: usize = 63;

/// The fields of a template's metadata that a controller copies.
const COPIED_METADATA: [&str; 3] = ["labels", "annotations", "finalizers"];

/// The templates of one object, in the order of their paths.
#[derive(Default)]
pub struct Templates<'a> {
    /// The templates that were found.
    pub found: Vec<Template<'a>>,
    /// Whether the object is past [`Self::LIMITS`], and so may hold more.
    pub is_incomplete: bool,
}

/// A Pod, or a template of one.
#[derive(Clone)]
pub struct Template<'a> {
    /// The nearest object around it that has a kind. An AppWrapper, for one, holds whole Jobs.
    workload: &'a Value,
    controller: Controller,
    metadata: &'a Value,
    spec: &'a Value,
    spec_path: String,
    /// If `spec` has a shape of its kind's own, that kind and the key under which it stands.
    own_shape: Option<(&'static CustomKind, &'a str)>,
}

impl<'a> Templates<'a> {
    /// The limits on a search, for messages.
    pub const LIMITS: &'static str = "256 templates, and 32 levels";

    /// Searches an object, apart from its own metadata and status.
    pub fn of(object: &'a Value) -> Self {
        let mut templates = Self::default();
        templates.search(object, object, &mut String::new(), 0);
        templates
    }

    /// For one of Kubernetes' own workloads, the path at which it must have a Pod's spec.
    pub fn required_path(object: &Value) -> Option<&'static str> {
        Controller::of(object).spec_path()
    }

    fn search(&mut self, value: &'a Value, mut workload: &'a Value, path: &mut String, depth: usize) {
        if !value.is_object() && !value.is_array() {
            return;
        }
        if depth == MAX_DEPTH {
            self.is_incomplete = true;
            return;
        }
        let has_kind = value["kind"].is_string() && value["apiVersion"].is_string();
        if has_kind {
            workload = value;
        }
        let length = path.len();
        for (index, item) in items(value).iter().enumerate() {
            let _ = write!(path, "[{index}]");
            self.visit(("", item), &Value::Null, workload, path, depth);
            path.truncate(length);
        }
        for (key, inner) in entries(value) {
            // A status may hold copies of templates, which nobody wrote.
            if (has_kind || depth == 0) && matches!(key, "metadata" | "status") {
                continue;
            }
            if length > 0 {
                path.push('.');
            }
            path.push_str(&printable(key, MAX_KEY_SHOWN));
            self.visit((key, inner), &value["metadata"], workload, path, depth);
            path.truncate(length);
        }
    }

    /// `metadata` is what stands beside the value.
    fn visit(
        &mut self,
        (key, value): (&'a str, &'a Value),
        metadata: &'a Value,
        workload: &'a Value,
        path: &mut String,
        depth: usize,
    ) {
        if !value.is_object() {
            return self.search(value, workload, path, depth + 1);
        }
        let kind = CustomKind::of(workload).filter(|kind| kind.holds_containers(key, value));
        if kind.is_none() && !items(&value[CONTAINERS]).iter().any(Value::is_object) {
            return self.search(value, workload, path, depth + 1);
        }
        if self.found.len() == MAX_TEMPLATES {
            self.is_incomplete = true;
            return;
        }
        self.found.push(Template {
            workload,
            controller: Controller::of(workload),
            metadata: if kind.is_some() { &value["metadata"] } else { metadata },
            spec: value,
            spec_path: path.clone(),
            own_shape: kind.map(|kind| (kind, key)),
        });
        if kind.is_some_and(|kind| kind.nests_templates) {
            self.search(value, workload, path, depth + 1);
        }
    }
}

impl Template<'_> {
    /// Where it stands, such as `spec.workerGroupSpecs[1].template`. Empty for a Pod.
    pub fn path(&self) -> &str {
        if self.spec_path == "spec" && self.controller == Controller::None {
            return "";
        }
        self.parent_path().unwrap_or(&self.spec_path)
    }

    /// The path of one of its containers, or of the template if it has none of that name.
    pub fn path_of(&self, container: Option<&str>) -> String {
        let Some(name) = container else {
            return self.path().to_owned();
        };
        for list in ALL_CONTAINERS {
            let mut containers = items(&self.spec[list]).iter();
            if let Some(index) = containers.position(|own| own["name"] == name) {
                return format!("{}.{list}[{index}]", self.spec_path);
            }
        }
        self.path().to_owned()
    }

    /// Whether its controller is a custom one, which may add anything to the Pod.
    pub fn is_partial(&self) -> bool {
        self.controller == Controller::Custom
    }

    /// Who would most likely request its Pod.
    pub fn creator(&self) -> Option<User> {
        self.controller.user()
    }

    /// The Pod that its controller would send to the API server.
    pub fn to_pod(&self, namespace: &str) -> Value {
        let mut metadata = Map::new();
        for (key, value) in entries(self.metadata) {
            if self.controller == Controller::None || COPIED_METADATA.contains(&key) {
                metadata.insert(key.to_owned(), value.clone());
            }
        }
        metadata.retain(|_, value| !value.is_null());
        metadata.insert("namespace".into(), namespace.into());
        let spec = if let Some((kind, key)) = self.own_shape {
            kind.spec_of(key, self.spec)
        } else {
            let fields = self.spec_fields().filter(|(_, value)| !value.is_null());
            fields.map(|(key, value)| (key, value.clone())).collect()
        };
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod"});
        pod["metadata"] = metadata.into();
        pod["spec"] = spec;
        self.controller.complete(&mut pod, self.workload);
        if let Some(kind) = CustomKind::of(self.workload) {
            kind.complete(&mut pod, self.workload, self.spec);
        }
        pod
    }

    /// What is wrong in it, by paths from the root of the object.
    pub fn flaws(&self) -> Flaws {
        let mut flaws = Flaws::default();
        // Its own schema says what may stand there.
        if self.own_shape.is_some() {
            return flaws;
        }
        // That of the object itself is not the template's to check.
        if let Some(parent) = self.parent_path() {
            flaws.find(self.metadata, POD.field("metadata"), &format!("{parent}.metadata"));
        }
        for (key, value) in self.spec_fields() {
            flaws.find_in_field(key, value, POD.field("spec"), &self.spec_path);
        }
        flaws
    }

    /// Where to find the presets that concern its Pod.
    pub fn preset_lookups(&self, namespace: &str) -> Vec<PresetLookup> {
        let mut spec = json!({});
        for field in ["serviceAccountName", "serviceAccount", "runtimeClassName"] {
            spec[field] = text(&self.spec[field]).into();
        }
        Presets::lookups(namespace, PodView::new(&json!({"spec": spec})))
    }

    /// About how many values its Pod is made from.
    pub(crate) fn count_values(&self) -> usize {
        let claims = items(&self.workload["spec"]["volumeClaimTemplates"]).len();
        let carried = CustomKind::of(self.workload).map_or(0, |kind| kind.count_carried(self.workload));
        let metadata = COPIED_METADATA.map(|field| size::steps_to_copy(&self.metadata[field]));
        size::steps_to_copy(self.spec) + metadata.iter().sum::<usize>() + claims + carried
    }

    /// `None` unless it has the usual form, with the spec in a field of that name.
    fn parent_path(&self) -> Option<&str> {
        self.spec_path.strip_suffix(".spec")
    }

    /// KServe and Knative keep fields of their own among the Pod's, such as a number of replicas.
    fn spec_fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        let is_knative = text(&self.workload["apiVersion"]).starts_with("serving.knative.dev/");
        let is_mixed = self.controller == Controller::Custom && (is_knative || self.parent_path().is_none());
        let schema = POD.field("spec");
        entries(self.spec).filter(move |(key, _)| !is_mixed || schema.field(key).is_known_field())
    }
}

/// Templates that would make the same Pod hash alike, wherever they stand.
impl Hash for Template<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.metadata["labels"], &self.metadata["annotations"]).hash(hasher);
        if self.own_shape.is_some() {
            return self.spec.hash(hasher);
        }
        for field in self.spec_fields() {
            field.hash(hasher);
        }
    }
}
