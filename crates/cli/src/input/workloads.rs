//! Picks out the objects that make Pods, and checks that the API server could read their templates.

use anyhow::{Context, Result, bail, ensure};
use podusher_engine::{
    Flaws, Problem, Template, Templates, is_built_in_workload, is_dns_label, is_dns_subdomain, printable, text,
};

use super::{labels, object::Object, remarks::Remarks, shape::check_shape};

/// Has room for any valid kind, namespace and name.
pub(super) const MAX_TITLE_LENGTH: usize = 600;

/// A Pod, or an object with templates of Pods.
pub struct Workload<'a> {
    pub object: &'a Object,
    /// Its kind, namespace and name.
    pub title: String,
    pub namespace: String,
    pub templates: Vec<Template<'a>>,
}

/// `is_listed` says of a group and a resource whether a policy counts it as a workload.
pub fn workloads<'a>(
    objects: &'a [Object],
    default_namespace: &str,
    is_listed: impl Fn(&str, &str) -> bool,
    remarks: &mut Remarks,
) -> Vec<Workload<'a>> {
    let mut all = Vec::new();
    for object in objects {
        let templates = Templates::of(&object.json);
        // Without a cluster, a kind's resource can only be guessed.
        let resource = format!("{}s", object.kind().to_lowercase());
        let makes_pods = is_built_in_workload(object.group(), &resource) || is_listed(object.group(), &resource);
        if templates.found.is_empty() && !makes_pods && Templates::required_path(&object.json).is_none() {
            remarks.pass_over(object.kind());
            continue;
        }
        let workload = Workload::new(object, templates, default_namespace, remarks);
        all.extend(remarks.keep_error(workload.with_context(|| object.place.clone())));
    }
    all
}

impl<'a> Workload<'a> {
    /// Names one of its templates. Kubernetes' own kinds have just one, whose path goes without saying.
    pub fn heading(&self, template: &Template<'_>) -> String {
        if Templates::required_path(&self.object.json).is_some() {
            return self.title.clone();
        }
        format!("{}, {}", self.title, template.path())
    }

    fn new(
        object: &'a Object,
        templates: Templates<'a>,
        default_namespace: &str,
        remarks: &mut Remarks,
    ) -> Result<Self> {
        let warnings = check_shape(object)?;
        let mut flaws = Flaws::default();
        for template in &templates.found {
            let own = template.flaws();
            flaws.wrong_values.extend(own.wrong_values);
            flaws.unknown_fields.extend(own.unknown_fields);
        }
        ensure!(
            flaws.wrong_values.is_empty(),
            "{}",
            Problem::summary(&flaws.wrong_values)
        );
        if let Some(path) = Templates::required_path(&object.json)
            && templates.found.is_empty()
        {
            bail!("{path}.containers: is required, as a list of containers");
        }
        let namespace = object.namespace_or(default_namespace);
        ensure!(is_dns_label(namespace), "metadata.namespace: is not a valid name");
        ensure!(
            object.name().is_empty() || is_dns_subdomain(object.name()),
            "metadata.name: is not a valid name"
        );

        let name = match object.name() {
            "" => text(&object.json["metadata"]["generateName"]),
            name => name,
        };
        let title = printable(&format!("{} {namespace}/{name}", object.kind()), MAX_TITLE_LENGTH);
        remarks.warnings.extend(warnings);
        let mut doubtful = flaws.unknown_fields;
        // A custom controller may fill in placeholders first, so its labels need not be valid yet.
        for template in templates.found.iter().filter(|template| template.is_partial()) {
            let path = format!("{}.metadata", template.path());
            doubtful.extend(labels::check(&template.to_pod(namespace)["metadata"], &path));
        }
        for problem in doubtful {
            remarks.warnings.push(format!("{}: {problem}", object.place));
        }
        if templates.is_incomplete {
            let reason = format!("only its first {} are searched", Templates::LIMITS);
            remarks.skip(Some(format!("Part of {title}")), &object.place, &reason);
        } else if templates.found.is_empty() {
            let reason = "it holds no Pod template, and its controller gets one elsewhere";
            remarks.skip(Some(title.clone()), &object.place, reason);
        }
        Ok(Self {
            object,
            title,
            namespace: namespace.to_owned(),
            templates: templates.found,
        })
    }
}
