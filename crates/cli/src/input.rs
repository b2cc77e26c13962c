//! Reads Kubernetes objects from files, folders and standard input.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use podusher_engine::{Policy, Problem, quoted, text, unknown_fields};
use serde_json::Value;

const MAX_DEPTH: usize = 32;
/// More than three times the Pods of the largest cluster that Kubernetes supports.
const MAX_OBJECTS: usize = 500_000;
/// The longest `apiVersion` there can be: a group, a slash and a version. A kind is shorter.
const MAX_TYPE_LENGTH: usize = 253 + 1 + 63;
/// The kinds that some command reads, by group.
const KINDS: [(&str, &[&str]); 6] = [
    ("", &["Pod", "Namespace", "Node", "ConfigMap", "List"]),
    ("apps", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"]),
    ("batch", &["Job", "CronJob"]),
    ("podusher.dev", &["AdmissionPolicy"]),
    ("k8s.cni.cncf.io", &["NetworkAttachmentDefinition"]),
    ("admissionregistration.k8s.io", &["MutatingWebhookConfiguration"]),
];

/// An object, and where it stands.
pub struct Object {
    pub place: String,
    pub json: Value,
}

impl Object {
    pub fn kind(&self) -> &str {
        text(&self.json["kind"])
    }

    pub fn name(&self) -> &str {
        text(&self.json["metadata"]["name"])
    }

    pub fn group(&self) -> &str {
        text(&self.json["apiVersion"])
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    /// The group and kind, among those that we read, that this one is or is meant to be. A custom kind's group has a dot.
    pub fn known_kind(&self) -> Option<(&'static str, &'static str)> {
        let letters: String = self.kind().chars().filter(char::is_ascii_alphanumeric).collect();
        let groups = KINDS
            .iter()
            .filter(|(group, _)| *group == self.group() || !self.group().contains('.'));
        let mut known = groups.flat_map(|(group, kinds)| kinds.iter().map(|kind| (*group, *kind)));
        known.find(|(_, kind)| kind.eq_ignore_ascii_case(&letters))
    }
}

pub fn read(paths: &[PathBuf]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    paths.iter().try_for_each(|path| read_path(path, 0, &mut objects))?;
    Ok(objects)
}

fn read_path(path: &Path, depth: usize, objects: &mut Vec<Object>) -> Result<()> {
    let name = if path == "-" {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    if path.is_dir() {
        ensure!(depth < MAX_DEPTH, "{name}: folders nest more than {MAX_DEPTH} deep");
        let entries = path
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
        let mut entries = entries.context(name)?;
        entries.sort();
        let is_manifest = |path: &Path| {
            path.extension().is_some_and(|end| {
                ["yaml", "yml", "json"]
                    .iter()
                    .any(|known| end.eq_ignore_ascii_case(known))
            })
        };
        let is_hidden = |path: &Path| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let mut wanted = entries
            .iter()
            .filter(|entry| !is_hidden(entry) && (entry.is_dir() || is_manifest(entry)));
        return wanted.try_for_each(|entry| read_path(entry, depth + 1, objects));
    }
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).context(name.clone())?)
    };
    let mut bytes = Vec::new();
    source
        .take(podusher_yaml::MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .context(name.clone())?;
    let documents = podusher_yaml::decode(&bytes)
        .and_then(|text| podusher_yaml::parse(&text))
        .context(name.clone())?;
    documents
        .into_iter()
        .zip(1..)
        .try_for_each(|(document, number)| unpack(document, format!("{name}, document {number}"), objects))
}

/// Adds the objects of a document. They are moved out of their lists, since a copy at each level would multiply them.
fn unpack(mut json: Value, place: String, objects: &mut Vec<Object>) -> Result<()> {
    if text(&json["kind"]).ends_with("List") && json["items"].is_array() {
        return unpack_list(json, &place, objects);
    }
    if let Value::Array(items) = json {
        for (item, number) in items.into_iter().zip(1..) {
            unpack(item, format!("{place}, item {number}"), objects)?;
        }
        return Ok(());
    }
    match &json {
        Value::Object(_) if json["kind"].is_string() => {
            ensure!(
                objects.len() < MAX_OBJECTS,
                "{place}: there are more than {MAX_OBJECTS} objects; split the input"
            );
            let object = Object {
                place,
                json: json.take(),
            };
            // Other kinds are passed over, so a misspelt Pod would go untested without a word.
            if let Some((group, kind)) = object.known_kind() {
                let place = &object.place;
                ensure!(
                    object.kind() == kind,
                    "{place}: kind: {} is misspelt; write {kind}",
                    quoted(object.kind())
                );
                ensure!(
                    object.group() == group,
                    "{place}: apiVersion: the group of {kind} is {group:?}"
                );
            }
            // So would one that was typed in full-width letters.
            if object.json["apiVersion"].is_string() && !object.kind().is_ascii() {
                bail!(
                    "{}: kind: {} may hold only ASCII letters and digits",
                    object.place,
                    quoted(object.kind())
                );
            }
            objects.push(object);
        }
        // A values file or a chart may share the folder, but this was meant for a cluster.
        Value::Object(_) if !json["spec"].is_null() => bail!("{place}: it has no kind"),
        Value::Object(_) | Value::Null => {}
        _ => bail!("{place}: not a Kubernetes object"),
    }
    Ok(())
}

/// Adds the items of a `List`, or of a typed list such as a `PodList`.
fn unpack_list(mut list: Value, place: &str, objects: &mut Vec<Object>) -> Result<()> {
    let Value::Array(items) = list["items"].take() else {
        return Ok(());
    };
    let kind = text(&list["kind"]).strip_suffix("List").unwrap_or_default();
    let api_version = text(&list["apiVersion"]);
    // Each item may get a copy of both.
    ensure!(
        kind.len().max(api_version.len()) <= MAX_TYPE_LENGTH,
        "{place}: kind and apiVersion may have at most {MAX_TYPE_LENGTH} characters"
    );
    for (mut item, number) in items.into_iter().zip(1..) {
        // The API server leaves these out of the items of a typed list.
        if !kind.is_empty()
            && let Some(fields) = item.as_object_mut()
        {
            fields.entry("kind").or_insert(kind.into());
            fields.entry("apiVersion").or_insert(api_version.into());
        }
        unpack(item, format!("{place}, item {number}"), objects)?;
    }
    Ok(())
}

/// Compiles the policies among `objects`, and refuses any that the API server would refuse.
pub fn policies(objects: &[Object]) -> Result<Vec<Arc<Policy>>> {
    let mut compiled = BTreeMap::new();
    for object in objects.iter().filter(|object| object.kind() == "AdmissionPolicy") {
        let Object { place, json } = object;
        ensure!(
            json["apiVersion"] == "podusher.dev/v1alpha1",
            "{place}: apiVersion: must be podusher.dev/v1alpha1"
        );
        let known = ["apiVersion", "kind", "metadata", "spec", "status"];
        if let Some(stray) = json
            .as_object()
            .into_iter()
            .flatten()
            .find(|(key, _)| !known.contains(&key.as_str()))
        {
            bail!("{place}: {}: unknown field; is it meant to be under spec?", stray.0);
        }
        let policy = Policy::compile(object.name(), &json["spec"]);
        let problems = [unknown_fields(&json["spec"]), policy.problems().to_vec()].concat();
        ensure!(problems.is_empty(), "{place}: {}", Problem::summary(&problems));
        if let Some((other, spec, _)) = compiled.insert(object.name(), (place, &json["spec"], Arc::new(policy))) {
            ensure!(
                *spec == json["spec"],
                "{place}: another policy has the same name, in {other}"
            );
        }
    }
    ensure!(!compiled.is_empty(), "there is no AdmissionPolicy in the policy files");
    Ok(compiled.into_values().map(|(_, _, policy)| policy).collect())
}
