//! Everything about a request but its Pod.

use std::{borrow::Cow, cell::OnceCell, sync::Arc};

use serde_json::Value;

use super::difference::Difference;
use crate::{
    model::{
        exemption::Exemption,
        facts::{Facts, Lookup, LookupError, Missing},
        json::text,
        objects::Namespace,
        review::{Change, Request, Review},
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
    /// The objects of the namespace, void ones too.
    pub(crate) exemptions: &'a [Arc<Exemption>],
    pub(crate) difference: Difference<'a>,
    /// The scheduler that the Pod named when it was sent, before any change of this pass.
    pub(crate) sent_scheduler: String,
    pod_name: String,
    /// Most requests meet no rule, so these two are built only when one reads them.
    request_json: OnceCell<Value>,
    namespace_json: OnceCell<Value>,
}

impl<'a> Attributes<'a> {
    /// `pod` is the review's, which a mutation has taken out of it.
    pub(crate) fn new(review: &'a Review<'_>, pod: PodView<'_>) -> Result<Self, Missing> {
        let (request, facts) = (review.request(), &*review.facts);
        let mut missing = Missing::default();
        let exemptions = facts.exemptions(request.namespace, &mut missing);
        let only_its_name = || Cow::Owned(Namespace::named(request.namespace));
        let (namespace, namespace_error) = match facts.namespace(request.namespace, &mut missing) {
            Lookup::Found(namespace) => (Cow::Borrowed(namespace), None),
            Lookup::Absent => (only_its_name(), None),
            Lookup::Failed(error) => (only_its_name(), Some(error)),
            Lookup::Pending => return Err(missing),
        };
        if !missing.0.is_empty() {
            return Err(missing);
        }
        Ok(Self {
            exemptions,
            request,
            facts,
            namespace,
            namespace_error,
            difference: Difference::default(),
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
        match self.request.change {
            Change::Debug(stored) => PodView::new(stored),
            Change::Create | Change::Update(_) | Change::Resize(_) => pod,
        }
    }

    pub(crate) fn old_object(&self) -> &Value {
        self.request.change.stored().unwrap_or(&Value::Null)
    }

    pub(crate) fn request_json(&self) -> &Value {
        self.request_json.get_or_init(|| self.request.to_json(&self.pod_name))
    }

    pub(crate) fn namespace_json(&self) -> &Value {
        self.namespace_json.get_or_init(|| self.namespace.to_json())
    }
}
