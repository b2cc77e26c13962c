//! A fill as a JSON patch in CEL.

use serde_json::json;

use crate::{
    review::{
        fill::{Fill, Place},
        settled::List,
    },
    schema::AUTHORED_CONTAINERS,
};

impl Fill {
    /// Gives a list of `JSONPatch`.
    pub(super) fn expression(&self) -> String {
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
        // Kubernetes 1.34 cannot flatten a list of lists, but it merges maps. So the paths are gathered as keys.
        let mounts = List::Mounts.cel();
        let paths =
            format!(r#"{mounts}.transformMapEntry(j, m, {when}, {{{path} + "/volumeMounts/" + string(j): m}})"#);
        format!(
            "{containers}.transformMapEntry(i, c, {paths}).transformList(path, m, {})",
            self.operation("m", "path")
        )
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
