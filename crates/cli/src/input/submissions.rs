//! What the objects of the input would send to the API server: Pods, and the objects that Pods refer to.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::ByteString;
use podusher_engine::{Operation, Pipeline, Template, Templates, printable, text};
use serde_json::{Value, json};

use super::{
    object::Object,
    remarks::Remarks,
    workloads::{MAX_TITLE_LENGTH, workloads},
};

/// One request.
pub struct Submission<'a> {
    pub object: &'a Object,
    /// Its kind, namespace and name.
    pub title: String,
    /// The title, with the template's path where that needs saying.
    pub heading: String,
    pub namespace: String,
    /// `None` for an object that Pods refer to.
    pub template: Option<Template<'a>>,
    /// `None` for a creation.
    pub change: Option<Change<'a>>,
}

/// What a submission takes the place of.
pub struct Change<'a> {
    pub stored: &'a Object,
    /// `None` if the difference is to tell.
    pub operation: Option<Operation>,
}

/// `is_listed` says of a group and a resource whether a policy counts it as a workload.
pub fn submissions<'a>(
    objects: &'a [Object],
    default_namespace: &str,
    is_listed: impl Fn(&str, &str) -> bool,
    remarks: &mut Remarks,
) -> Vec<Submission<'a>> {
    let mut all = Vec::new();
    for object in objects {
        if let Some(pipeline) = Pipeline::of_object(&object.json) {
            all.extend(Submission::of_referred(object, pipeline, default_namespace, remarks));
            continue;
        }
        for workload in workloads(std::slice::from_ref(object), default_namespace, &is_listed, remarks) {
            for template in &workload.templates {
                all.push(Submission {
                    object,
                    title: workload.title.clone(),
                    heading: workload.heading(template),
                    namespace: workload.namespace.clone(),
                    template: Some(template.clone()),
                    change: None,
                });
            }
        }
    }
    all
}

/// Makes each submission a change of the stored object that has its kind, namespace and name.
pub fn pair_with_stored<'a>(
    submissions: &mut [Submission<'a>],
    stored: &'a [Object],
    default_namespace: &str,
    operation: Option<Operation>,
) -> Result<()> {
    for submission in submissions {
        let object = submission.object;
        let is_same = |old: &&Object| {
            (old.kind(), old.name()) == (object.kind(), object.name())
                && old.namespace_or(default_namespace) == submission.namespace
        };
        let Some(stored) = stored.iter().find(is_same) else {
            bail!("{}: {} is not among the old objects", object.place, submission.title);
        };
        ensure!(
            object.kind() == "Pod" || submission.template.is_none(),
            "{}: a workload makes new Pods, so test it without an old one",
            object.place
        );
        submission.change = Some(Change { stored, operation });
    }
    Ok(())
}

impl<'a> Submission<'a> {
    fn of_referred(
        object: &'a Object,
        pipeline: &Pipeline,
        default_namespace: &str,
        remarks: &mut Remarks,
    ) -> Option<Self> {
        let namespace = object.namespace_or(default_namespace);
        let title = printable(
            &format!("{} {namespace}/{}", object.kind(), object.name()),
            MAX_TITLE_LENGTH,
        );
        let judged = pipeline.resources[0].api_version();
        if object.json["apiVersion"] != judged && !object.group().is_empty() {
            remarks.skip(Some(title), &object.place, &format!("only {judged} is read from files"));
            return None;
        }
        Some(Self {
            object,
            heading: title.clone(),
            title,
            namespace: namespace.to_owned(),
            template: None,
            change: None,
        })
    }

    /// Whether it is of a kind that most manifests hold, and that is worth a word only if a policy objects.
    pub fn is_incidental(&self) -> bool {
        self.template.is_none() && self.object.group().is_empty() && self.change.is_none()
    }
}

impl Change<'_> {
    pub fn stored_pod(&self) -> Result<Template<'_>> {
        let pod = Templates::of(&self.stored.json).found.pop();
        pod.with_context(|| format!("{}: spec.containers: is required", self.stored.place))
    }
}

/// An object that Pods refer to, as a webhook gets it. The API server has moved a Secret's `stringData` by then.
pub fn as_sent(object: &Object) -> Value {
    let mut sent = object.json.clone();
    if !sent["data"].is_object() {
        sent["data"] = json!({});
    }
    for (key, value) in object.json["stringData"].as_object().into_iter().flatten() {
        sent["data"][key] = json!(ByteString(text(value).into()));
    }
    sent
}
