//! What is being asked.
//!
//! A [`Review`] is the whole question, and holds all that its answer depends on besides the policies. So one that has
//! been written down gets the same answer again. Inside the engine, a [`Request`] is a view of all but its Pod and facts.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{facts::Facts, json::text, user::User};

/// One question about one object. Its parts may be borrowed, so that asking again copies nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<'a> {
    /// The request's namespace. The object's own field may be empty.
    pub namespace: Cow<'a, str>,
    /// What is being done to the object.
    pub operation: Operation,
    /// Where the object comes from.
    pub origin: Cow<'a, Origin>,
    /// Whether nothing will be stored.
    pub dry_run: bool,
    /// What the client calls itself in the request's options, such as `kubectl-run`.
    pub field_manager: Option<Cow<'a, str>>,
    /// The time, against which exemptions expire.
    pub time: Timestamp,
    /// The object as it is sent.
    pub object: Cow<'a, Value>,
    /// The object as it is stored. Null for a creation.
    pub stored: Cow<'a, Value>,
    /// What the author of a custom controller's template wrote, as a Pod. The controller may add to that.
    pub partial_template: Option<Cow<'a, Value>>,
    /// What is known of the cluster so far.
    pub facts: Cow<'a, Facts>,
}

/// What is being done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Operation {
    /// It is being created.
    Create,
    /// A Pod gains ephemeral containers.
    Debug,
    /// It is being updated.
    Update,
    /// The resources of a Pod's containers are being changed in place.
    Resize,
}

/// Where an object comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Origin {
    /// This user is sending it to the API server.
    Requested(User),
    /// A controller will make it of a template, and is probably this user.
    Expected(User),
    /// It already exists, and nothing records who created it.
    Existing,
}

impl<'a> Review<'a> {
    /// The creation of an object, with no facts yet.
    pub fn creation(namespace: &'a str, origin: &'a Origin, object: &'a Value, time: Timestamp) -> Self {
        Self {
            namespace: namespace.into(),
            operation: Operation::Create,
            origin: Cow::Borrowed(origin),
            dry_run: false,
            field_manager: None,
            time,
            object: Cow::Borrowed(object),
            stored: Cow::default(),
            partial_template: None,
            facts: Cow::default(),
        }
    }

    /// Asks about an object that already exists, as if it were new.
    pub fn of_existing(object: &'a Value, time: Timestamp) -> Self {
        Self::creation(text(&object["metadata"]["namespace"]), &Origin::Existing, object, time)
    }

    /// The same question, with these facts.
    #[must_use]
    pub fn knowing<'b>(&'b self, facts: &'b Facts) -> Review<'b> {
        Review {
            facts: Cow::Borrowed(facts),
            ..self.about(Cow::Borrowed(&*self.object))
        }
    }

    /// The same question, about another object.
    #[must_use]
    pub fn about<'b>(&'b self, object: Cow<'b, Value>) -> Review<'b> {
        Review {
            namespace: Cow::Borrowed(&self.namespace),
            operation: self.operation,
            origin: Cow::Borrowed(&*self.origin),
            dry_run: self.dry_run,
            field_manager: self.field_manager.as_deref().map(Cow::Borrowed),
            time: self.time,
            object,
            stored: Cow::Borrowed(&*self.stored),
            partial_template: self.partial_template.as_deref().map(Cow::Borrowed),
            facts: Cow::Borrowed(&*self.facts),
        }
    }

    pub(crate) fn request(&self) -> Request<'_> {
        let change = match self.operation {
            Operation::Create => Change::Create,
            Operation::Debug => Change::Debug(&self.stored),
            Operation::Update => Change::Update(&self.stored),
            Operation::Resize => Change::Resize(&self.stored),
        };
        Request {
            namespace: &self.namespace,
            change,
            origin: &self.origin,
            dry_run: self.dry_run,
            field_manager: self.field_manager.as_deref(),
            now: self.time,
        }
    }
}

/// The circumstances of an object's admission.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) change: Change<'a>,
    pub(crate) origin: &'a Origin,
    pub(crate) dry_run: bool,
    field_manager: Option<&'a str>,
    pub(crate) now: Timestamp,
}

/// An [`Operation`], with the object as it is stored.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Change<'a> {
    Create,
    Debug(&'a Value),
    Update(&'a Value),
    Resize(&'a Value),
}

impl<'a> Change<'a> {
    pub(crate) fn operation(self) -> Operation {
        match self {
            Self::Create => Operation::Create,
            Self::Debug(_) => Operation::Debug,
            Self::Update(_) => Operation::Update,
            Self::Resize(_) => Operation::Resize,
        }
    }

    pub(crate) fn stored(self) -> Option<&'a Value> {
        match self {
            Self::Create => None,
            Self::Debug(stored) | Self::Update(stored) | Self::Resize(stored) => Some(stored),
        }
    }

    fn subresource(self) -> Option<&'static str> {
        match self {
            Self::Create | Self::Update(_) => None,
            Self::Debug(_) => Some("ephemeralcontainers"),
            Self::Resize(_) => Some("resize"),
        }
    }
}

impl Request<'_> {
    /// CEL's `request`. What is unknown is absent, so that a rule which reads it says so.
    pub(crate) fn to_json(self, pod_name: &str) -> Value {
        let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
        let resource = json!({"group": "", "version": "v1", "resource": "pods"});
        let operation = match self.change {
            Change::Create => "CREATE",
            Change::Debug(_) | Change::Update(_) | Change::Resize(_) => "UPDATE",
        };
        let mut request = json!({
            "kind": kind,
            "requestKind": kind,
            "resource": resource,
            "requestResource": resource,
            "namespace": self.namespace,
            "dryRun": self.dry_run,
            "operation": operation,
        });
        let kind = if operation == "CREATE" {
            "CreateOptions"
        } else {
            "UpdateOptions"
        };
        request["options"] = json!({"apiVersion": "meta.k8s.io/v1", "kind": kind});
        if self.dry_run {
            request["options"]["dryRun"] = json!(["All"]);
        }
        if let Some(manager) = self.field_manager {
            request["options"]["fieldManager"] = manager.into();
        }
        if let Some(subresource) = self.change.subresource() {
            request["subResource"] = subresource.into();
            request["requestSubResource"] = subresource.into();
        }
        if let Origin::Requested(user) | Origin::Expected(user) = self.origin {
            request["userInfo"] = json!(user);
        }
        if !pod_name.is_empty() {
            request["name"] = pod_name.into();
        }
        request
    }
}
