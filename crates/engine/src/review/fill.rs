//! A feature's fill as a JSON patch in CEL, which the API server applies itself while every replica is down.

use serde_json::{Value, json};

use super::settled::List;
use crate::schema::AUTHORED_CONTAINERS;

/// Sets what a new Pod leaves unset. It must give just what the feature would, and may pass over Pods that it could fix.
///
/// Fills run in their own order, which puts the entries of `env` in the order of their names, as the engine does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fill {
    place: Place,
    fields: &'static [&'static str],
    /// In CEL.
    value: String,
    when: String,
    /// Whether the webhook makes it only if every policy that has such a fill would.
    needs_consent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// This comes first, so that it can note what the others are about to do.
    Annotation,
    Spec,
    Container,
    Mount,
    /// The end of a list in the container.
    List,
}

impl Fill {
    fn new(place: Place, fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self {
            fields,
            value: value.to_string(),
            place,
            when,
            needs_consent: false,
        }
    }

    /// Sets a field of the Pod's spec.
    pub(crate) fn spec(fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self::new(Place::Spec, fields, value, when)
    }

    /// Sets a field of each container `c` of which `when` holds.
    pub(crate) fn set(fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self::new(Place::Container, fields, value, when)
    }

    /// Sets a field of each mount `m` of a container `c`, where `when` holds.
    pub(crate) fn set_in_mounts(fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self::new(Place::Mount, fields, value, when)
    }

    /// Sets an annotation to what an expression gives.
    pub(crate) fn annotation(key: &'static [&'static str; 1], expression: String, when: String) -> Self {
        Self {
            value: expression,
            ..Self::new(Place::Annotation, key, &Value::Null, when)
        }
    }

    /// Adds to a list of each container `c` of which `when` holds.
    pub(crate) fn push(fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self::new(Place::List, fields, value, when)
    }

    pub(crate) fn by_consent(self) -> Self {
        Self {
            needs_consent: true,
            ..self
        }
    }

    /// Whether `other`, of another policy, can keep this from being made.
    pub(crate) fn can_be_vetoed_by(&self, other: &Self) -> bool {
        self.needs_consent && (self.fields, &self.value) == (other.fields, &other.value) && self.when != other.when
    }

    /// Leaves out the containers that `other` would, unless the test `other_applies` fails.
    pub(crate) fn heed(&mut self, other: &Self, other_applies: &str) {
        self.when = format!("{} && (!({other_applies}) || {})", self.when, other.when);
    }

    pub(crate) fn size(&self) -> usize {
        self.value.len() + self.when.len()
    }

    /// Gives a list of `JSONPatch`.
    pub(crate) fn expression(&self) -> String {
        let when = &self.when;
        match self.place {
            Place::Annotation => format!("({when}) ? [{}] : []", self.annotation_operation()),
            Place::Spec => format!("({when}) ? [{}] : []", self.operation("object.spec", r#""/spec""#)),
            Place::Container | Place::Mount | Place::List => AUTHORED_CONTAINERS
                .map(|list| self.for_each_container(list))
                .join(" + "),
        }
    }

    fn for_each_container(&self, list: &str) -> String {
        let when = &self.when;
        let containers = format!("object.spec.?{list}.orValue([])");
        let path = format!(r#""/spec/{list}/" + string(i)"#);
        if self.place != Place::Mount {
            return format!(
                "{containers}.transformList(i, c, {when}, {})",
                self.operation("c", &path)
            );
        }
        let operation = self.operation("m", &format!(r#"{path} + "/volumeMounts/" + string(j)"#));
        let mounts = List::Mounts.cel();
        format!("{containers}.transformList(i, c, {mounts}.transformList(j, m, {when}, {operation})).flatten()")
    }

    fn annotation_operation(&self) -> String {
        let (key, value) = (self.fields[0], &self.value);
        let path = json!(format!("/metadata/annotations/{}", key.replace('/', "~1")));
        format!(
            r#"has(object.metadata.annotations) ? JSONPatch{{op: "add", path: {path}, value: {value}}} : JSONPatch{{op: "add", path: "/metadata/annotations", value: {{{}: {value}}}}}"#,
            json!(key)
        )
    }

    /// A patch cannot reach through a field that is absent, so it adds the first such, with the rest inside.
    fn operation(&self, owner: &str, owner_path: &str) -> String {
        let add = |fields: &[&str], end: &str, value: &str| {
            let path = json!(format!("/{}{end}", fields.join("/")));
            format!(r#"JSONPatch{{op: "add", path: {owner_path} + {path}, value: {value}}}"#)
        };
        let unless_present = |fields: &[&str], value: &str, otherwise: &str| {
            let field = fields.join(".");
            format!("!has({owner}.{field}) ? {} : {otherwise}", add(fields, "", value))
        };

        let mut value = self.value.clone();
        let mut operation = add(self.fields, "", &value);
        if self.place == Place::List {
            let append = add(self.fields, "/-", &value);
            value = format!("[{value}]");
            operation = unless_present(self.fields, &value, &append);
        }
        for depth in (1..self.fields.len()).rev() {
            value = format!("{{{}: {value}}}", json!(self.fields[depth]));
            operation = unless_present(&self.fields[..depth], &value, &operation);
        }
        operation
    }
}
