//! Reads the files in `cases/`, and judges an outcome against one. The end-to-end tests use this too.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use serde_json::{Map, Value, json};

const APPLIED: &str = "/metadata/annotations/podusher.dev~1applied";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Case {
    pub name: String,
    #[serde(skip)]
    pub namespace: String,
    policy: Option<Value>,
    pub policies: BTreeMap<String, Value>,
    sample: Option<String>,
    #[allow(dead_code, reason = "only the end-to-end tests have a server")]
    pub needs_recent_server: bool,
    pub pod: Value,
    container: Option<Value>,
    pub namespace_labels: Map<String, Value>,
    pub objects: Vec<Value>,
    networks: BTreeMap<String, BTreeMap<String, String>>,
    user: Option<String>,
    pub groups: Vec<String>,
    pub debug: Option<Value>,
    pub update: Option<Map<String, Value>>,
    /// Whether the update goes to the subresource `resize`.
    pub resize: bool,
    denied: Option<Vec<String>>,
    warned: Vec<String>,
    changed: Map<String, Value>,
    applied: Option<String>,
}

/// The Pod or the denial, and the warnings.
pub type Outcome = (Result<Value, String>, Vec<String>);

fn read(file: &Path) -> Value {
    podusher_yaml::parse(&std::fs::read_to_string(file).unwrap())
        .unwrap_or_else(|error| panic!("{}: {error}", file.display()))
        .remove(0)
}

/// Every case, each in a namespace of its own. `root` is that of the repository.
pub fn load(root: &Path) -> Vec<Case> {
    let mut files: Vec<_> = std::fs::read_dir(root.join("crates/engine/tests/cases"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "yaml"));
    files.sort();
    let sources = files.iter().flat_map(|file| read(file).as_array().unwrap().clone());
    let cases: Vec<_> = sources
        .enumerate()
        .map(|(index, source)| Case::new(&source, format!("case{index}"), root))
        .collect();
    assert!(!cases.is_empty());
    cases
}

/// Sets a value by JSON pointer, creating its parents. `null` removes it.
fn put(root: &mut Value, pointer: &str, value: Value) {
    let pointer = pointer.replace("~c", "/spec/containers");
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let key = key.replace("~1", "/");
    if root.pointer(parent).is_none() && !value.is_null() {
        put(root, parent, json!({}));
    }
    match (root.pointer_mut(parent), value) {
        (Some(Value::Array(items)), Value::Null) => drop(items.remove(key.parse().unwrap())),
        (Some(Value::Array(items)), value) => items[key.parse::<usize>().unwrap()] = value,
        (Some(Value::Object(map)), Value::Null) => drop(map.remove(&key)),
        (Some(parent), value) => parent[key] = value,
        (None, _) => {}
    }
}

impl Case {
    fn new(source: &Value, namespace: String, root: &Path) -> Self {
        let mut case: Self = serde_json::from_str(&source.to_string().replace("NS", &namespace)).unwrap();
        let sample = case
            .sample
            .as_ref()
            .map(|name| read(&root.join(format!("config/samples/{name}.yaml")))["spec"].take());
        case.policies
            .extend(case.policy.take().or(sample).map(|spec| ("p".to_owned(), spec)));
        let scoped = std::mem::take(&mut case.policies).into_iter().map(|(name, mut spec)| {
            spec["match"]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"] =
                namespace.as_str().into();
            (format!("{namespace}-{name}"), spec)
        });
        case.policies = scoped.collect();

        for (name, annotations) in &case.networks {
            let (namespace, name) = name.split_once('/').unwrap_or((&namespace, name));
            let annotations: Value = annotations
                .iter()
                .map(|(key, value)| (format!("k8s.v1.cni.cncf.io/{key}"), value.as_str()))
                .collect();
            let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
            case.objects.push(json!({"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition", "metadata": metadata}));
        }

        let pod = &mut case.pod;
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        (pod["metadata"]["name"], pod["metadata"]["namespace"]) = ("pod".into(), namespace.as_str().into());
        pod["spec"]["automountServiceAccountToken"] = false.into();
        if pod["spec"]["containers"].is_null() {
            pod["spec"]["containers"] = json!([case.container.take().unwrap_or(json!({}))]);
        }
        let lists = pod["spec"]
            .as_object_mut()
            .unwrap()
            .iter_mut()
            .filter(|(key, _)| key.ends_with("ontainers"));
        for container in lists
            .flat_map(|(_, list)| list.as_array_mut().unwrap())
            .chain(&mut case.debug)
        {
            let fields = container.as_object_mut().unwrap();
            fields.entry("name").or_insert("main".into());
            fields.entry("image").or_insert("example/app:1".into());
        }
        Self { namespace, ..case }
    }

    pub fn user(&self) -> &str {
        self.user.as_deref().unwrap_or("admin")
    }

    pub fn is_creation(&self) -> bool {
        self.debug.is_none() && self.update.is_none()
    }

    /// What the requester sends, given the Pod as it is stored or written.
    pub fn submitted(&self, mut pod: Value) -> Value {
        if let Some(container) = &self.debug {
            pod["spec"]["ephemeralContainers"] = json!([container]);
        }
        for (pointer, value) in self.update.iter().flatten() {
            put(&mut pod, pointer, value.clone());
        }
        pod
    }

    /// What is wrong with an outcome, given the Pod that no policy has touched.
    pub fn faults(&self, untouched: &Value, (result, warnings): Outcome) -> Vec<String> {
        let lacking = |words: &[String], text: &str| -> Vec<_> {
            words
                .iter()
                .filter(|word| !text.contains(*word))
                .map(|word| format!("{word:?} is not in {text:?}"))
                .collect()
        };
        let faults = match (&self.denied, result) {
            (Some(words), Err(denial)) => lacking(words, &denial),
            (Some(_), Ok(_)) => vec!["it was admitted".into()],
            (None, Err(denial)) => vec![denial],
            (None, Ok(pod)) => {
                let mut expected = untouched.clone();
                self.changed
                    .iter()
                    .for_each(|(pointer, value)| put(&mut expected, pointer, value.clone()));
                if self.is_creation() && !self.changed.is_empty() {
                    let any = pod.pointer(APPLIED).cloned().unwrap_or("an annotation".into());
                    put(&mut expected, APPLIED, self.applied.clone().map_or(any, Value::from));
                }
                let parts = |pod: &Value| {
                    let mut parts = json!([pod["metadata"]["labels"], pod["metadata"]["annotations"], pod["spec"]]);
                    // The API server fills this in on a volume that was added.
                    for volume in parts[2]["volumes"].as_array_mut().into_iter().flatten() {
                        put(volume, "/downwardAPI/defaultMode", Value::Null);
                    }
                    parts
                };
                let mut faults = lacking(&self.warned, &warnings.join("\n"));
                faults.extend(
                    json_patch::diff(&parts(&expected), &parts(&pod))
                        .iter()
                        .map(|step| format!("unexpected {step}")),
                );
                faults.extend(warnings.into_iter().filter(|_| self.warned.is_empty()));
                faults
            }
        };
        faults
            .into_iter()
            .map(|fault| format!("{}: {fault}", self.name))
            .collect()
    }
}
