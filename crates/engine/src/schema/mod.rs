//! The one model of a Pod's shape: its fields, their types, the keys of its lists and its defaults.
//!
//! `pod.json` is generated from the OpenAPI of a real API server by `make pod-schema`, and a test holds it to that.
//! `later.json` adds what Kubernetes 1.35 to 1.37 bring. It follows their Go types, since the tests' API server is older.
//!
//! `request.json`, in the same form, describes what rules are given of the request and of the namespace.

mod lint;
mod types;
mod unpublished;

use std::sync::LazyLock;

use podusher_cel::schema::Objects;
pub use podusher_cel::schema::{Schema, Type};

pub use self::lint::Flaws;
pub(crate) use self::types::{TypeError, check_types};

pub(crate) const INIT_CONTAINERS: &str = "initContainers";
pub(crate) const CONTAINERS: &str = "containers";
pub(crate) const EPHEMERAL_CONTAINERS: &str = "ephemeralContainers";

/// The lists of containers that a Pod's author writes. Only `kubectl debug` adds to the third, the ephemeral one.
pub const AUTHORED_CONTAINERS: [&str; 2] = [INIT_CONTAINERS, CONTAINERS];
/// Every list of containers that a Pod has.
pub const ALL_CONTAINERS: [&str; 3] = [INIT_CONTAINERS, CONTAINERS, EPHEMERAL_CONTAINERS];

static OBJECTS: LazyLock<Objects> = LazyLock::new(|| {
    let mut objects = Objects::new();
    for file in [
        include_str!("pod.json"),
        include_str!("later.json"),
        include_str!("request.json"),
    ] {
        // Tests show that they parse.
        for (object, fields) in serde_json::from_str::<Objects>(file).unwrap_or_default() {
            objects.entry(object).or_default().extend(fields);
        }
    }
    for (object, fields) in &mut objects {
        for (name, field) in fields {
            field.omits_zero = unpublished::omits_zero(object, name, field.type_name);
        }
    }
    for (object, field, default) in unpublished::defaults() {
        if let Some(field) = objects.get_mut(object).and_then(|fields| fields.get_mut(field)) {
            field.default = Some(default);
        }
    }
    objects
});

/// The fields of a Pod, and their types.
pub static POD: Schema = Schema::new(&OBJECTS, "Pod");
pub(crate) static REQUEST: Schema = Schema::new(&OBJECTS, "Request");
pub(crate) static NAMESPACE: Schema = Schema::new(&OBJECTS, "Namespace");

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_means_what_its_path_makes_it() {
        let spec = POD.field("spec");
        let ports = spec.field(CONTAINERS).item().field("ports");
        assert_eq!(ports.list_keys(), Some(&["containerPort", "protocol"][..]));
        assert_eq!(ports.item().field("protocol").default_value(), Some(&json!("TCP")));
        assert_eq!(
            (spec.field("ports").kind(), spec.field("ports").list_keys()),
            (Type::Any, None)
        );
        assert_eq!(spec.field("overhead").field("cpu").kind(), Type::Quantity);
    }

    #[test]
    fn what_the_code_names_is_in_the_file() {
        let fields = POD.field("spec").fields();
        let lists: Vec<_> = fields
            .filter(|(_, list)| list.item().type_name().ends_with("Container"))
            .map(|(name, _)| name)
            .collect();
        assert_eq!(lists, [CONTAINERS, EPHEMERAL_CONTAINERS, INIT_CONTAINERS]);
        for (object, field, default) in unpublished::defaults() {
            assert_eq!(POD.of_type(object).field(field).default_value(), Some(&default));
        }
    }
}
