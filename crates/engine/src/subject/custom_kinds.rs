//! What is known of other projects' controllers, from their source: what each carries into its Pods, and where those
//! that have no list `containers` keep theirs.

use serde_json::{Map, Value, json};

use crate::{
    model::{
        json::{entries, fill, insert, items, push, text},
        size,
    },
    schema::{CONTAINERS, INIT_CONTAINERS, POD, Schema},
};

pub(super) struct CustomKind {
    group: &'static str,
    /// `None` for all of the group's.
    kind: Option<&'static str>,
    /// Whether its own labels and annotations become its Pods'.
    carries_metadata: bool,
    /// The fields of its spec that its Pods get, unless their template has them.
    carries: &'static [&'static str],
    /// Where its containers are, from the object that stands for one Pod. `.` parts two keys.
    containers: &'static [&'static str],
    /// The keys of the objects that stand for a Pod and its main container at once.
    inline_containers: &'static [&'static str],
    /// Whether further templates may stand inside the object that stands for a Pod.
    pub(super) nests_templates: bool,
}

const PLAIN: CustomKind = CustomKind {
    group: "",
    kind: None,
    carries_metadata: false,
    carries: &[],
    containers: &[],
    inline_containers: &[],
    nests_templates: false,
};

const VOLCANO_JOB: CustomKind = CustomKind {
    group: "batch.volcano.sh",
    carries: &["schedulerName", "priorityClassName"],
    ..PLAIN
};

const KINDS: &[CustomKind] = &[
    VOLCANO_JOB,
    CustomKind {
        group: "mindxdl.gitee.com",
        ..VOLCANO_JOB
    },
    CustomKind {
        group: "kubeflow.org",
        kind: Some("Notebook"),
        carries_metadata: true,
        ..PLAIN
    },
    CustomKind {
        group: "serving.kserve.io",
        kind: Some("InferenceService"),
        carries_metadata: true,
        containers: &[
            "model",
            "huggingface",
            "lightgbm",
            "onnx",
            "paddle",
            "pmml",
            "pytorch",
            "sklearn",
            "tensorflow",
            "triton",
            "xgboost",
            "art",
            CONTAINERS,
        ],
        nests_templates: true,
        ..PLAIN
    },
    CustomKind {
        group: "argoproj.io",
        carries: &[
            "hostNetwork",
            "nodeSelector",
            "schedulerName",
            "securityContext",
            "serviceAccountName",
            "tolerations",
            "volumes",
        ],
        containers: &["container", "script", "containerSet.containers", "sidecars"],
        ..PLAIN
    },
    CustomKind {
        group: "tekton.dev",
        containers: &["steps", "sidecars"],
        ..PLAIN
    },
    CustomKind {
        group: "sparkoperator.k8s.io",
        containers: &["sidecars"],
        inline_containers: &["driver", "executor"],
        nests_templates: true,
        ..PLAIN
    },
];

impl CustomKind {
    pub(super) fn of(workload: &Value) -> Option<&'static Self> {
        let group = text(&workload["apiVersion"]).split('/').next();
        KINDS
            .iter()
            .find(|row| Some(row.group) == group && row.kind.is_none_or(|kind| workload["kind"] == kind))
    }

    /// Whether the value under some key stands for a Pod, in this kind's own way.
    pub(super) fn holds_containers(&self, key: &str, value: &Value) -> bool {
        self.is_inline_container(key, value) || self.listed_containers(value).next().is_some()
    }

    fn is_inline_container(&self, key: &str, value: &Value) -> bool {
        self.inline_containers.contains(&key) && value.is_object()
    }

    fn listed_containers<'a>(&self, holder: &'a Value) -> impl Iterator<Item = &'a Value> {
        let places = self
            .containers
            .iter()
            .map(move |path| path.split('.').fold(holder, |value, key| &value[key]));
        let containers = places.flat_map(|place| {
            if place.is_array() {
                items(place)
            } else {
                std::slice::from_ref(place)
            }
        });
        containers.filter(|container| container.is_object())
    }

    /// The spec of the Pod that such a value stands for.
    pub(super) fn spec_of(&self, key: &str, holder: &Value) -> Value {
        let mut spec = Value::Object(fields_known_to(POD.field("spec"), holder));
        spec[CONTAINERS] = json!([]);
        if self.is_inline_container(key, holder) {
            push(&mut spec, CONTAINERS, as_container(holder));
            // There it is the container's, and the Pod's has another name.
            json_patch::merge(&mut spec, &json!({"securityContext": null}));
            if holder["podSecurityContext"].is_object() {
                spec["securityContext"] = holder["podSecurityContext"].clone();
            }
        }
        for container in self.listed_containers(holder) {
            push(&mut spec, CONTAINERS, as_container(container));
        }
        if holder[INIT_CONTAINERS].is_array() {
            spec[INIT_CONTAINERS] = items(&holder[INIT_CONTAINERS]).iter().map(as_container).collect();
        }
        spec
    }

    /// `holder` is the value that stands for the Pod.
    pub(super) fn complete(&self, pod: &mut Value, workload: &Value, holder: &Value) {
        for source in [&workload["metadata"], holder]
            .into_iter()
            .filter(|_| self.carries_metadata)
        {
            for field in ["labels", "annotations"] {
                for (key, value) in
                    entries(&source[field]).filter(|(key, _)| !key.starts_with("kubectl.kubernetes.io/"))
                {
                    insert(&mut pod["metadata"], field, key, value.clone());
                }
            }
        }
        let spec = own_spec(workload);
        for &field in self.carries.iter().filter(|field| !spec[field].is_null()) {
            fill(&mut pod["spec"], field, spec[field].clone());
        }
    }

    /// About how many values each of its Pods gets from it.
    pub(super) fn count_carried(&self, workload: &Value) -> usize {
        let metadata = ["labels", "annotations"].map(|field| &workload["metadata"][field]);
        let fields = self.carries.iter().map(|field| &own_spec(workload)[field]);
        fields.chain(metadata).map(size::steps_to_copy).sum()
    }
}

/// A `CronWorkflow` holds the spec of a `Workflow`.
fn own_spec(workload: &Value) -> &Value {
    workload["spec"].get("workflowSpec").unwrap_or(&workload["spec"])
}

fn fields_known_to(schema: Schema, value: &Value) -> Map<String, Value> {
    let known = entries(value).filter(|(key, value)| schema.field(key).is_known_field() && !value.is_null());
    known.map(|(key, value)| (key.to_owned(), value.clone())).collect()
}

fn as_container(value: &Value) -> Value {
    let mut container = fields_known_to(POD.field("spec").field(CONTAINERS).item(), value);
    if let Some(resources) = value.get("computeResources") {
        container.insert("resources".into(), resources.clone());
    }
    // Argo and Tekton fill in parameters first, so such an image is as good as absent.
    let image = text(&value["image"]);
    if image.contains("{{") || image.contains("$(") {
        container.remove("image");
    }
    container.into()
}
