//! Holds an object to the fields of its kind, as kubectl has the API server do. Otherwise a field that is misspelt
//! would be read as absent, and a Namespace with `Labels:` would seem to have none.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::{Result, ensure};
use k8s_openapi::{
    Resource,
    api::{
        admissionregistration::v1 as admission, apps::v1 as apps, batch::v1 as batch, core::v1 as core,
        node::v1::RuntimeClass, scheduling::v1::PriorityClass,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use podusher_engine::{Problem, canonical_quantity, items, nearest, printable, text};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{labels, object::Object};

/// How many of each kind of fault are kept.
const MAX_FAULTS: usize = 100;
const MAX_SHOWN: usize = 63;

/// Why the API server would refuse an object, and why it might.
#[derive(Default)]
struct Faults {
    errors: Vec<Problem>,
    /// Unknown fields that a newer Kubernetes may have.
    warnings: Vec<Problem>,
}

/// What to make of a field that its parent does not have.
#[derive(Clone, Copy, PartialEq)]
enum Unknown {
    /// Kubernetes does not add fields here.
    Error,
    Warning,
    /// The engine warns of those in a Pod's spec, and nobody wrote those in its status.
    PassedOver,
}

/// The JSON Schemas of the kinds that commands read.
struct Schemas {
    /// By kind.
    kinds: BTreeMap<&'static str, Kind>,
    metadata: Value,
    definitions: Map<String, Value>,
}

struct Kind {
    api_version: &'static str,
    schema: Value,
    unknown: Unknown,
}

static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
    let mut generator = SchemaGenerator::default();
    let kinds = BTreeMap::from([
        built_in::<core::ConfigMap>(&mut generator, Unknown::Error),
        built_in::<core::LimitRange>(&mut generator, Unknown::Error),
        built_in::<core::Namespace>(&mut generator, Unknown::Error),
        built_in::<core::ServiceAccount>(&mut generator, Unknown::Error),
        built_in::<PriorityClass>(&mut generator, Unknown::Error),
        built_in::<RuntimeClass>(&mut generator, Unknown::Error),
        built_in::<admission::MutatingWebhookConfiguration>(&mut generator, Unknown::Error),
        built_in::<core::Node>(&mut generator, Unknown::Warning),
        built_in::<core::Pod>(&mut generator, Unknown::Warning),
        built_in::<core::ReplicationController>(&mut generator, Unknown::Warning),
        built_in::<apps::DaemonSet>(&mut generator, Unknown::Warning),
        built_in::<apps::Deployment>(&mut generator, Unknown::Warning),
        built_in::<apps::ReplicaSet>(&mut generator, Unknown::Warning),
        built_in::<apps::StatefulSet>(&mut generator, Unknown::Warning),
        built_in::<batch::CronJob>(&mut generator, Unknown::Warning),
        built_in::<batch::Job>(&mut generator, Unknown::Warning),
        network(&mut generator),
    ]);
    Schemas {
        kinds,
        metadata: generator.subschema_for::<ObjectMeta>().to_value(),
        definitions: generator.take_definitions(false),
    }
});

fn built_in<K: Resource + JsonSchema>(generator: &mut SchemaGenerator, unknown: Unknown) -> (&'static str, Kind) {
    let kind = Kind {
        api_version: K::API_VERSION,
        schema: generator.subschema_for::<K>().to_value(),
        unknown,
    };
    (K::KIND, kind)
}

/// As Multus' CRD has it.
fn network(generator: &mut SchemaGenerator) -> (&'static str, Kind) {
    let string = json!({"type": "string"});
    let properties = json!({
        "apiVersion": string,
        "kind": string,
        "metadata": generator.subschema_for::<ObjectMeta>(),
        "spec": {"type": "object", "properties": {"config": string}},
    });
    let kind = Kind {
        api_version: "k8s.cni.cncf.io/v1",
        schema: json!({"type": "object", "properties": properties}),
        unknown: Unknown::Error,
    };
    ("NetworkAttachmentDefinition", kind)
}

/// Fails if the API server would refuse the object, and otherwise gives the warnings about it.
pub fn check_shape(object: &Object) -> Result<Vec<String>> {
    let Faults { errors, warnings } = Faults::of(object);
    ensure!(errors.is_empty(), "{}", Problem::summary(&errors));
    Ok(warnings
        .iter()
        .map(|warning| format!("{}: {warning}", object.place))
        .collect())
}

impl Faults {
    /// Of a custom kind, only the metadata is known.
    fn of(object: &Object) -> Self {
        let mut faults = Self::default();
        let Some(kind) = object.known_kind().and_then(|(_, kind)| SCHEMAS.kinds.get(kind)) else {
            faults.find_in_custom(&object.json);
            return faults;
        };
        let api_version = &object.json["apiVersion"];
        if api_version.is_string() && api_version != kind.api_version {
            faults.refuse("apiVersion", format!("must be {}", kind.api_version));
        }
        faults.find(&object.json, &kind.schema, "", kind.unknown);
        faults
    }

    fn find_in_custom(&mut self, object: &Value) {
        for (key, _) in object.as_object().into_iter().flatten() {
            if key != "metadata" && key.eq_ignore_ascii_case("metadata") {
                self.refuse(key, "unknown field; did you mean metadata?".to_owned());
            }
        }
        self.find(&object["metadata"], &SCHEMAS.metadata, "metadata", Unknown::Error);
    }

    fn find(&mut self, value: &Value, schema: &Value, path: &str, mut unknown: Unknown) {
        // Go reads null as the zero value of any type.
        if value.is_null() {
            return;
        }
        let type_name = text(&schema["$ref"]).rsplit('/').next().unwrap_or_default();
        let schema = SCHEMAS.definitions.get(type_name).unwrap_or(schema);
        if let Some(expected) = wrong_type(value, schema, type_name) {
            let shown = printable(&value.to_string(), MAX_SHOWN);
            return self.refuse(path, format!("{shown} is not {expected}"));
        }
        if type_name == ObjectMeta::schema_name() {
            unknown = Unknown::Error;
            for Problem { field, message } in labels::check(value, path) {
                self.refuse(&field, message);
            }
        } else if type_name == core::PodSpec::schema_name() || type_name == core::PodStatus::schema_name() {
            unknown = Unknown::PassedOver;
        }

        for (index, item) in items(value).iter().enumerate() {
            self.find(item, &schema["items"], &format!("{path}[{index}]"), unknown);
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            let separator = if path.is_empty() { "" } else { "." };
            let path = format!("{path}{separator}{}", printable(key, MAX_SHOWN));
            match schema["properties"].as_object() {
                None => self.find(inner, &schema["additionalProperties"], &path, unknown),
                Some(known) if known.contains_key(key) => self.find(inner, &known[key], &path, unknown),
                Some(known) => self.note_unknown(key, known, &path, unknown),
            }
        }
    }

    fn note_unknown(&mut self, key: &str, known: &Map<String, Value>, path: &str, unknown: Unknown) {
        let meant = nearest(key, known.keys().map(String::as_str));
        let message = match meant {
            Some(meant) => format!("unknown field; did you mean {meant}?"),
            None => "unknown field".to_owned(),
        };
        // No version adds a field that differs from another only in case, nor one beside `metadata`.
        let is_surely_wrong =
            meant.is_some_and(|meant| meant.eq_ignore_ascii_case(key)) || known.contains_key("metadata");
        if is_surely_wrong || unknown == Unknown::Error {
            self.refuse(path, message);
        } else if unknown == Unknown::Warning {
            keep(&mut self.warnings, path, message);
        }
    }

    fn refuse(&mut self, path: &str, message: String) {
        keep(&mut self.errors, path, message);
    }
}

fn keep(list: &mut Vec<Problem>, path: &str, message: String) {
    if list.len() < MAX_FAULTS {
        list.push(Problem {
            field: path.to_owned(),
            message,
        });
    }
}

/// What the value should be, if it is something else.
fn wrong_type(value: &Value, schema: &Value, type_name: &str) -> Option<&'static str> {
    let fits_32_bits = value.as_i64().is_some_and(|number| i32::try_from(number).is_ok());
    let (is_right, expected) = match (text(&schema["type"]), text(&schema["format"])) {
        _ if type_name.ends_with(".Quantity") => (canonical_quantity(value).is_some(), "a quantity"),
        _ if type_name.ends_with(".IntOrString") => (fits_32_bits || value.is_string(), "a whole number or a string"),
        ("string", "date-time") => (text(value).parse::<jiff::Timestamp>().is_ok(), "a time"),
        ("string", _) => (value.is_string(), "a string; put it in quotes"),
        ("boolean", _) => (value.is_boolean(), "true or false"),
        ("integer", "int32") => (fits_32_bits, "a whole number that fits"),
        ("integer", _) => (value.is_i64(), "a whole number that fits"),
        ("array", _) => (value.is_array(), "a list"),
        ("object", _) => (value.is_object(), "a map"),
        _ => return None,
    };
    (!is_right).then_some(expected)
}
