//! One event of an API server's audit log.

use std::{borrow::Cow, collections::BTreeMap};

use jiff::Timestamp;
use podusher_engine::User;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditEvent<'a> {
    stage: String,
    verb: String,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user: User,
    impersonated_user: Option<User>,
    #[serde(default)]
    pub object_ref: ObjectRef,
    #[serde(default)]
    response_status: Status,
    #[serde(borrow)]
    pub request_object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub response_object: Option<&'a RawValue>,
    pub stage_timestamp: Option<Timestamp>,
    #[serde(borrow, default)]
    pub annotations: BTreeMap<Cow<'a, str>, Cow<'a, str>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ObjectRef {
    pub resource: String,
    subresource: String,
    namespace: String,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: String,
}

/// The annotation that the API server writes for each call of a mutating webhook.
#[derive(Deserialize)]
struct Mutation {
    configuration: String,
    mutated: bool,
}

impl<'a> AuditEvent<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    /// A request can be logged at several stages.
    pub fn is_complete(&self) -> bool {
        self.stage == "ResponseComplete"
    }

    pub fn has_succeeded(&self) -> bool {
        (200..300).contains(&self.response_status.code)
    }

    /// Whether a Pod was created, or was refused by admission.
    pub fn is_about_a_new_pod(&self) -> bool {
        let Status { code, message } = &self.response_status;
        let was_refused = ["admission webhook", "AdmissionPolicy", "violates PodSecurity"]
            .iter()
            .any(|words| message.contains(words));
        // Server-side apply is a patch with a whole Pod. If it is refused, nothing says whether it would have created one.
        let is_apply = self.verb == "patch"
            && self.request_uri.contains("fieldManager=")
            && self
                .request_object
                .is_some_and(|body| body.get().contains(r#""kind":"Pod""#));
        let is_creation = *code == 201 || (was_refused && (self.verb == "create" || is_apply));
        self.is_complete()
            && self.object_ref.resource == "pods"
            && self.object_ref.subresource.is_empty()
            && is_creation
    }

    pub fn is_dry_run(&self) -> bool {
        self.request_uri.contains("dryRun=")
    }

    pub fn namespace(&self) -> &str {
        &self.object_ref.namespace
    }

    pub fn requester(&self) -> &User {
        self.impersonated_user.as_ref().unwrap_or(&self.user)
    }

    pub fn was_changed_by_another_webhook(&self) -> bool {
        let calls = self
            .annotations
            .iter()
            .filter(|(key, _)| key.starts_with("mutation.webhook.admission.k8s.io/"));
        let mut mutations = calls.filter_map(|(_, call)| serde_json::from_str::<Mutation>(call).ok());
        mutations.any(|call| call.mutated && !matches!(&*call.configuration, "podusher" | "0-podusher"))
    }
}
