//! Everything about a request but its Pod.

use std::{borrow::Cow, cell::OnceCell};

use serde_json::Value;

use crate::{
    model::{
        facts::{Facts, Lookup, LookupError, Missing},
        json::text,
        objects::Namespace,
        request::{Operation, Request},
    },
    subject::pod::PodView,
};

/// A request, with its namespace looked up. Kubernetes has the same name for it.
pub(crate) struct Attributes<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) facts: &'a Facts,
    /// Has only its name if it is absent, or could not be read.
    pub(crate) namespace: Cow<'a, Namespace>,
    pub(crate) namespace_error: Option<LookupError>,
    /// For an update of no image and no reviewed annotation: the annotations that it does change. Only a sharing scheme
    /// that writes one of those sees it, and a rule that asks for every update.
    pub(crate) routine_update: Option<Vec<&'a str>>,
    /// The scheduler that the Pod named when it was sent, before any change of this pass.
    pub(crate) sent_scheduler: String,
    pod_name: String,
    /// Most requests meet no rule, so these two are built only when one reads them.
    request_json: OnceCell<Value>,
    namespace_json: OnceCell<Value>,
}

impl<'a> Attributes<'a> {
    pub(crate) fn new(request: Request<'a>, pod: PodView<'_>, facts: &'a Facts) -> Result<Self, Missing> {
        let mut missing = Missing::default();
        let only_its_name = || Cow::Owned(Namespace::named(request.namespace));
        let (namespace, namespace_error) = match facts.namespace(request.namespace, &mut missing) {
            Lookup::Found(namespace) => (Cow::Borrowed(namespace), None),
            Lookup::Absent => (only_its_name(), None),
            Lookup::Failed(error) => (only_its_name(), Some(error)),
            Lookup::Pending => return Err(missing),
        };
        Ok(Self {
            request,
            facts,
            namespace,
            namespace_error,
            routine_update: None,
            sent_scheduler: text(&pod.spec()["schedulerName"]).to_owned(),
            pod_name: text(&pod.metadata()["name"]).to_owned(),
            request_json: OnceCell::new(),
            namespace_json: OnceCell::new(),
        })
    }

    /// The Pod to believe about all but new ephemeral containers. Whoever adds those can forge the rest of the request,
    /// and the API server drops that only after admission.
    pub(crate) fn trusted<'p>(&self, pod: PodView<'p>) -> PodView<'p>
    where
        'a: 'p,
    {
        match self.request.operation {
            Operation::Debug(stored) => PodView::new(stored),
            Operation::Create | Operation::Update(_) | Operation::Resize(_) => pod,
        }
    }

    pub(crate) fn old_object(&self) -> &Value {
        self.request.operation.stored().unwrap_or(&Value::Null)
    }

    pub(crate) fn request_json(&self) -> &Value {
        self.request_json.get_or_init(|| self.request.to_json(&self.pod_name))
    }

    pub(crate) fn namespace_json(&self) -> &Value {
        self.namespace_json.get_or_init(|| self.namespace.to_json())
    }
}
