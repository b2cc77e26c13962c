//! Finds what a rule wrote that the API server would drop without a word, or refuse without naming the rule.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::Error;
use crate::{
    model::{
        json::{entries, items, strings, text},
        names::{is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name},
        quantity::Quantity,
        text::{quoted, suggestion},
    },
    schema::{CONTAINERS, POD, Schema, Type},
    subject::{
        defaults::total_request,
        pod::{Container, PodView},
    },
};

/// The fields of a spec that hold the name of another object.
const REFERENCES: [&str; 4] = [
    "nodeName",
    "priorityClassName",
    "runtimeClassName",
    "serviceAccountName",
];

/// None holds a position in a list, which a rule may shift.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fault<'a> {
    UnknownField {
        object: &'static str,
        field: &'a str,
    },
    Key {
        map: &'static str,
        key: &'a str,
    },
    LabelValue {
        map: &'static str,
        key: &'a str,
    },
    AnnotationsTooLarge,
    Name {
        of: &'static str,
        name: &'a str,
    },
    RepeatedName {
        of: &'static str,
        name: &'a str,
    },
    LimitBelowRequest {
        container: &'a str,
        resource: &'a str,
    },
    /// Under `requests` or `limits`.
    PastPodResources {
        amounts: &'static str,
        resource: &'a str,
    },
}

/// What was wrong `before` is not the rule's doing. It may also be a field of a newer Kubernetes.
pub(super) fn check(changed: &Value, before: &Value) -> Result<(), Error> {
    let found = faults(changed, Some(before));
    if found.is_empty() {
        return Ok(());
    }
    match found.difference(&faults(before, None)).next() {
        Some(fault) => Err(Error::Invalid(fault.describe())),
        None => Ok(()),
    }
}

impl Fault<'_> {
    /// It repeats names, and no value: one could be a secret.
    fn describe(&self) -> String {
        match *self {
            Self::UnknownField { object, field } => {
                let meant = suggestion(POD.of_type(object).nearest_field(field));
                format!("{}, a field that {object} lacks{meant}", quoted(field))
            }
            Self::Key { map, key } => format!("the invalid key {} in {map}", quoted(key)),
            Self::LabelValue { map, key } => format!(
                "an invalid value for {} in {map}; use at most 63 letters, digits, -, _ and .",
                quoted(key)
            ),
            Self::PastPodResources { amounts, resource } => format!(
                "{amounts} of {} past the Pod's own spec.resources; raise those, or set the containers' {amounts} yourself",
                quoted(resource)
            ),
            Self::AnnotationsTooLarge => "over 256 KiB of annotations".into(),
            Self::Name { of, name } => format!("the invalid {of} {}", quoted(name)),
            Self::RepeatedName { of, name } => format!("the {of} {} a second time", quoted(name)),
            Self::LimitBelowRequest { container, resource } => {
                format!(
                    "a limit on {} below its request, in container {}",
                    quoted(resource),
                    quoted(container)
                )
            }
        }
    }
}

/// It may leave out those that the Pod had `before`.
fn faults<'a>(json: &'a Value, before: Option<&Value>) -> BTreeSet<Fault<'a>> {
    let pod = PodView::new(json);
    let mut found = BTreeSet::new();
    find_unknown_fields(json, before, POD, &mut found);
    find_in_metadata(pod, &mut found);
    find_in_labels("nodeSelector", &pod.spec()["nodeSelector"], &mut found);
    for of in REFERENCES {
        let name = text(&pod.spec()[of]);
        if !name.is_empty() && !is_dns_subdomain(name) {
            found.insert(Fault::Name { of, name });
        }
    }
    let volumes = items(&pod.spec()["volumes"]).iter();
    find_in_names("volume name", volumes.map(|volume| text(&volume["name"])), &mut found);
    find_in_names("container name", pod.containers().map(Container::name), &mut found);
    for container in pod.containers() {
        find_in_container(container, &mut found);
    }
    find_past_pod_resources(pod, &mut found);
    found
}

fn find_unknown_fields<'a>(value: &'a Value, before: Option<&Value>, schema: Schema, found: &mut BTreeSet<Fault<'a>>) {
    // A rule changes little of a Pod, and comparing the rest is far quicker than looking it up in the schema.
    if before == Some(value) {
        return;
    }
    match schema.kind() {
        Type::List => {
            for (index, item) in items(value).iter().enumerate() {
                find_unknown_fields(item, before.and_then(|list| list.get(index)), schema.item(), found);
            }
        }
        Type::Object => {
            for (field, inner) in entries(value) {
                let schema_of_field = schema.field(field);
                if schema_of_field.is_known_field() {
                    let earlier = before.and_then(|object| object.get(field));
                    find_unknown_fields(inner, earlier, schema_of_field, found);
                } else {
                    let object = schema.type_name();
                    found.insert(Fault::UnknownField { object, field });
                }
            }
        }
        _ => {}
    }
}

fn find_in_metadata<'a>(pod: PodView<'a>, found: &mut BTreeSet<Fault<'a>>) {
    let name = text(&pod.metadata()["name"]);
    if !name.is_empty() && !is_dns_subdomain(name) {
        found.insert(Fault::Name { of: "name", name });
    }
    find_in_labels("labels", &pod.metadata()["labels"], found);
    for (key, _) in pod.annotations() {
        // Unlike a label's, its domain may have capitals.
        if !is_qualified_name(&key.to_ascii_lowercase()) {
            let map = "annotations";
            found.insert(Fault::Key { map, key });
        }
    }
    if pod.has_too_many_annotations() {
        found.insert(Fault::AnnotationsTooLarge);
    }
}

fn find_in_labels<'a>(map: &'static str, labels: &'a Value, found: &mut BTreeSet<Fault<'a>>) {
    for (key, value) in strings(labels) {
        if !is_qualified_name(key) {
            found.insert(Fault::Key { map, key });
        }
        if !is_label_value(value) {
            found.insert(Fault::LabelValue { map, key });
        }
    }
}

fn find_in_names<'a>(of: &'static str, names: impl Iterator<Item = &'a str>, found: &mut BTreeSet<Fault<'a>>) {
    let mut seen = BTreeSet::new();
    for name in names {
        if !is_dns_label(name) {
            found.insert(Fault::Name { of, name });
        }
        if !seen.insert(name) {
            found.insert(Fault::RepeatedName { of, name });
        }
    }
}

/// The containers may not together request more than the Pod does, and none may have a higher limit than it.
fn find_past_pod_resources<'a>(pod: PodView<'a>, found: &mut BTreeSet<Fault<'a>>) {
    let own = &pod.spec()["resources"];
    for (resource, most) in entries(&own["requests"]).chain(entries(&own["limits"])) {
        let total = total_request(pod, resource).and_then(|total| Quantity::parse(&total));
        if total > Quantity::from_json(most) {
            found.insert(Fault::PastPodResources {
                amounts: "requests",
                resource,
            });
        }
    }
    for (resource, most) in entries(&own["limits"]) {
        let mut limits = pod
            .containers_in(CONTAINERS)
            .map(|container| Quantity::from_json(container.limit(resource)));
        if limits.any(|limit| limit > Quantity::from_json(most)) {
            found.insert(Fault::PastPodResources {
                amounts: "limits",
                resource,
            });
        }
    }
}

fn find_in_container<'a>(container: Container<'a>, found: &mut BTreeSet<Fault<'a>>) {
    for variable in container.items("env") {
        let name = text(&variable["name"]);
        if name.is_empty() || name.contains('=') {
            let of = "variable name";
            found.insert(Fault::Name { of, name });
        }
    }
    for (resource, request) in entries(&container.json["resources"]["requests"]) {
        if let Some(limit) = Quantity::from_json(container.limit(resource))
            && Quantity::from_json(request) > Some(limit)
        {
            let container = container.name();
            found.insert(Fault::LimitBelowRequest { container, resource });
        }
    }
}
