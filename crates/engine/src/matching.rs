//! Which policies apply to a Pod, and under which exemptions.

use std::{borrow::Cow, cell::OnceCell};

use serde_json::Value;

use crate::{
    Facts, Finding, Mismatch, Missing, Namespace, Operation, Policy, Problem, Request,
    cel::{Budget, Context, Globals, Steps},
    exemption::Exemption,
    facts::{FactKey, Lookup},
    pod,
    review::Report,
    rules::Rule,
};

/// With two changes to each, as the guards make, a patch stays well within what the API server accepts.
const MAX_CONTAINERS: usize = 2500;

/// A policy that matches the Pod.
pub(crate) struct Matched<'a> {
    pub(crate) policy: &'a Policy,
    /// The exemptions whose conditions hold, images apart.
    pub(crate) exemptions: Vec<&'a Exemption>,
}

impl<'a> Matched<'a> {
    fn unless_too_large(self, pod: &Value, report: &mut Report) -> Option<Self> {
        if pod::count_containers(pod) <= MAX_CONTAINERS {
            return Some(self);
        }
        let policy = self.policy;
        let mut parts = policy.features().into_iter().chain(policy.rules());
        if parts.any(|part| !self.lifts_pod(part, pod)) {
            report.push(Finding::over_limit(
                policy.name.clone(),
                policy.mode,
                "2,500 containers",
            ));
        }
        None
    }

    pub(crate) fn lifts_container(&self, feature: &str, image: &str) -> bool {
        self.exemptions
            .iter()
            .any(|exemption| exemption.lifts(feature) && exemption.fits_image(image))
    }

    /// The rules that no exemption lifts.
    pub(crate) fn rules(&self, pod: &Value) -> Vec<&'a Rule> {
        self.policy
            .rules
            .iter()
            .filter(|rule| !self.lifts_pod(&rule.name, pod))
            .collect()
    }

    pub(crate) fn lifts_pod(&self, feature: &str, pod: &Value) -> bool {
        self.exemptions.iter().any(|exemption| exemption.lifts(feature))
            && pod::containers(pod).all(|container| self.lifts_container(feature, container.image()))
    }
}

/// A request, with the facts about its namespace settled.
pub(crate) struct Scene<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) facts: &'a Facts,
    /// Has only its name if it is absent, or could not be read.
    pub(crate) namespace: Cow<'a, Namespace>,
    /// Why it could not be read.
    pub(crate) unreadable: Option<String>,
    pod_name: String,
    request_json: OnceCell<Value>,
    namespace_json: OnceCell<Value>,
}

impl<'a> Scene<'a> {
    pub(crate) fn new(request: Request<'a>, pod: &Value, facts: &'a Facts) -> Result<Self, Missing> {
        let (mut missing, known) = (Missing::default(), facts.namespaces.get(request.namespace));
        let bare = || Cow::Owned(Namespace::bare(request.namespace));
        let (namespace, unreadable) = match missing.require(known, || FactKey::Namespace(request.namespace.to_owned()))
        {
            Lookup::Found(namespace) => (Cow::Borrowed(namespace), None),
            Lookup::Failed(reason) => (bare(), Some(reason)),
            Lookup::Absent | Lookup::Pending => (bare(), None),
        };
        let pod_name = pod::text(&pod["metadata"]["name"]).to_owned();
        missing.or(Self {
            request,
            facts,
            namespace,
            unreadable,
            pod_name,
            request_json: OnceCell::new(),
            namespace_json: OnceCell::new(),
        })
    }

    /// Why a policy certainly does not match.
    pub(crate) fn mismatch<'p>(&self, policy: &'p Policy, pod: &Value) -> Option<Mismatch<'p>> {
        let Some((namespaces, pods)) = policy.selectors() else {
            return Some(Mismatch::BrokenSelector);
        };
        let by_namespace = namespaces
            .failing_key(|key| self.namespace.label(key))
            .filter(|_| self.unreadable.is_none());
        let by_pod = || pods.failing_key(|key| pod::label(self.request.trusted(pod), key));
        by_namespace
            .map(Mismatch::NamespaceLabel)
            .or_else(|| by_pod().map(Mismatch::PodLabel))
    }

    /// Matches a policy, or says why not. One that may match but cannot be evaluated adds a finding instead.
    pub(crate) fn select<'p>(
        &self,
        policy: &'p Policy,
        pod: &Value,
        steps: &Steps,
        report: &mut Report,
    ) -> Result<Matched<'p>, Option<Mismatch<'p>>> {
        if let Some(mismatch) = self.mismatch(policy, pod) {
            return Err(Some(mismatch));
        }
        let trusted = self.request.trusted(pod);
        let holds = |exemption: &&Exemption| {
            exemption.fits(&self.request, &self.namespace, trusted) && exemption.fits_requester(&self.request)
        };
        let matched = Matched {
            policy,
            exemptions: policy.exemptions.iter().filter(holds).collect(),
        };
        let trouble = match self.unreadable.as_ref().filter(|_| policy.reads_namespace()) {
            Some(reason) => Some(reason.clone()),
            None if policy.conditions.is_empty() => None,
            None => match policy
                .conditions
                .first_false(&mut Context::new(trusted, self, &[], &Budget::new(steps)))
            {
                Ok(Some(name)) => return Err(Some(Mismatch::Condition(name))),
                Ok(None) => None,
                Err(error) => Some(error.to_string()),
            },
        };
        let broken = || {
            (!policy.problems.is_empty())
                .then(|| format!("it does not compile: {}", Problem::summary(&policy.problems)))
        };
        let Some(trouble) = trouble.or_else(broken) else {
            return matched.unless_too_large(pod, report).ok_or(None);
        };
        // An exemption by labels cannot be trusted while they are unknown.
        if self.unreadable.is_some() || !matched.lifts_pod("*", pod) {
            report.push(policy.failure("", &trouble));
        }
        Err(None)
    }
}

impl Globals for Scene<'_> {
    fn old_object(&self) -> &Value {
        match self.request.operation {
            Operation::Create => &Value::Null,
            Operation::Debug(stored) | Operation::Update(stored) => stored,
        }
    }

    fn request(&self) -> &Value {
        self.request_json.get_or_init(|| self.request.to_json(&self.pod_name))
    }

    fn namespace(&self) -> &Value {
        self.namespace_json.get_or_init(|| self.namespace.to_json())
    }
}
