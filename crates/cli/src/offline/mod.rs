//! Has the engine admit a Pod as the API server would, with the input in place of the cluster.

mod missing_namespace;
mod source;
mod variants;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use futures::FutureExt;
use podusher_engine::{
    Effect, Exemption, FactKey, Operation, Policy, Presets, Snapshot, Template, User,
    evaluate::{Admitted, Decision, Effort, Examination, Facts, Origin, Review, admit, decide, examine},
    operation_between,
};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use self::source::NotInInput;
pub use self::{missing_namespace::Doubt, source::Online};
use crate::input::{self, Object, Submission, as_sent, check_fact};

pub struct Admission {
    pub snapshot: Snapshot,
    facts: Facts,
    presets: Presets,
    /// By name.
    exemptions: BTreeMap<String, Arc<Exemption>>,
    pub online: Option<Online>,
    /// What the input left open, and a policy depends on.
    pub assumptions: BTreeSet<String>,
    /// About the objects that stand for the cluster's.
    pub warnings: Vec<String>,
    /// Whether some rule changes a Pod only when the API server calls a second time.
    pub has_unsettled_policy: bool,
}

/// What became of a [`Submission`].
pub struct Tried<'a> {
    /// It is about no object.
    pub request: Review<'a>,
    /// The object as the first webhook got it.
    pub sent: Value,
    pub admitted: Admitted,
    pub doubt: Option<Doubt>,
}

impl Admission {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            facts: Facts::default(),
            presets: Presets::default(),
            exemptions: BTreeMap::new(),
            online: None,
            assumptions: BTreeSet::new(),
            warnings: Vec::new(),
            has_unsettled_policy: false,
        }
    }

    /// Takes a Namespace, a LimitRange or the like for the cluster's, and says whether the object is such.
    pub fn add_if_fact(&mut self, object: &Object, default_namespace: &str) -> Result<bool> {
        if object.is_exemption() {
            let exemption = input::exemption(object)?;
            self.warnings.extend(input::warning_on(&exemption, &self.snapshot));
            self.exemptions.insert(object.name().to_owned(), exemption);
            return Ok(true);
        }
        let mut key = FactKey::of(&object.json);
        // Another group may have a kind of the same name.
        if object.known_kind().is_none() || (key.is_none() && !Presets::KINDS.contains(&object.kind())) {
            return Ok(false);
        }
        let warnings = check_fact(object, default_namespace).context(object.place.clone())?;
        self.warnings.extend(warnings);
        let namespace = object.namespace_or(default_namespace);
        if let Some(FactKey::Network(own, _)) = &mut key {
            namespace.clone_into(own);
        }
        match key {
            Some(key) => self.facts.assume(key, Some(&object.json)),
            None => self.presets.add(object.kind(), namespace, &object.json),
        }
        Ok(true)
    }

    /// What becomes of one request. `user` and `groups` say who sends it, if that is not a workload's controller.
    pub fn submit<'s>(
        &mut self,
        submission: &'s Submission<'_>,
        user: Option<&str>,
        groups: &[String],
    ) -> Result<Tried<'s>> {
        let creator = submission.template.as_ref().and_then(Template::creator);
        let user = match user {
            Some(name) => requester(name, groups),
            None => creator.unwrap_or_default(),
        };
        let mut request = creation(&submission.namespace, &user);
        if let Some(template) = submission.template.as_ref().filter(|template| template.is_partial()) {
            request.partial_template = Some(Cow::Owned(template.to_pod(&submission.namespace)));
        }
        let sent = match &submission.template {
            Some(template) => self.prepare(submission, template),
            None => as_sent(submission.object),
        };
        if let Some(change) = &submission.change {
            let mut needed = None;
            if submission.template.is_some() {
                request.stored = Cow::Owned(self.prepare(submission, &change.stored_pod()?));
                needed = operation_between(&request.stored, &sent).context(submission.object.place.clone())?;
            } else {
                request.stored = Cow::Owned(as_sent(change.stored));
            }
            request.operation = change.operation.or(needed).unwrap_or(Operation::Update);
            if let Some(needed) = needed.filter(|needed| *needed != request.operation) {
                bail!(
                    "{}: that change needs the operation {needed:?}",
                    submission.object.place
                );
            }
        }
        let admitted = self.admit(&request, &sent);
        let doubt = self.doubt(&request, &sent, &admitted);
        Ok(Tried {
            request,
            sent,
            admitted,
            doubt,
        })
    }

    /// The Pod as the first webhook would get it.
    fn prepare(&mut self, submission: &Submission<'_>, template: &Template<'_>) -> Value {
        let mut pod = template.to_pod(&submission.namespace);
        let unknown_classes = self.presets.fill(&mut pod, &submission.namespace);
        if self.snapshot.has_expressions() {
            for class in unknown_classes {
                self.assumptions
                    .insert(format!("{class} adds nothing, since it is not in the input"));
            }
        }
        let kind = submission.object.kind();
        if template.is_partial() && self.any_policy(selects_by_pod_labels) {
            self.assumptions
                .insert(format!("the controller of a {kind} gives its Pods no further labels"));
        }
        if template.is_partial() && self.snapshot.has_expressions() {
            self.assumptions.insert(format!(
                "the controller of a {kind} adds whatever a rule misses in its template"
            ));
        }
        pod
    }

    pub fn admit(&mut self, request: &Review<'_>, pod: &Value) -> Admitted {
        let is_anonymous = matches!(&*request.origin, Origin::Requested(user) if user.username.is_empty());
        if is_anonymous && pod["kind"] == "Pod" && self.any_policy(exempts_by_requester) {
            let assumption = "whoever creates a bare Pod, or that of a custom kind, has no exemption by user or group; \
                              say who with --as";
            self.assumptions.insert(assumption.to_owned());
        }
        let mut admitted = self.call(request, pod);
        for scheme in &admitted.imitated {
            self.assumptions.insert(format!(
                "{scheme}'s webhook has given each share of a GPU what it usually does"
            ));
        }
        if self.snapshot.has_expressions() && !admitted.decision.patch.is_empty() {
            self.warn_of_second_call(request, &mut admitted);
        }
        admitted
    }

    /// The API server calls again when another webhook has changed the Pod, so that should change nothing.
    fn warn_of_second_call(&mut self, request: &Review<'_>, first: &mut Admitted) {
        let second = self.call(request, &first.pod);
        if second.pod == first.pod {
            return;
        }
        for mut finding in second.decision.findings {
            if finding.effect.is_change() && finding.mode == podusher_api::Mode::Enforce {
                finding.effect = Effect::Warn;
                finding.remedy = "that happens only on a second call, so reorder the rules".into();
                first.decision.findings.push(finding);
                self.has_unsettled_policy = true;
            }
        }
    }

    fn call(&mut self, request: &Review<'_>, pod: &Value) -> Admitted {
        let mut source = NotInInput {
            snapshot: &self.snapshot,
            exemptions: &self.exemptions,
            online: self.online.as_ref(),
            assumptions: &mut self.assumptions,
        };
        let review = request.about(Cow::Borrowed(pod));
        let evaluation = |facts: &Facts, effort| admit(&self.snapshot, &review.knowing(facts), &self.presets, effort);
        let answer = decide(evaluation, Effort::Full, &mut source, &mut self.facts).now_or_never();
        answer.unwrap_or_else(|| unreachable!("with the input for a cluster, nothing is waited for"))
    }

    /// What each policy on its own makes of a Pod.
    pub fn examine(&mut self, request: &Review<'_>, pod: &Value) -> Vec<Examination<'_>> {
        let snapshot = &self.snapshot;
        let mut source = NotInInput {
            snapshot,
            exemptions: &self.exemptions,
            online: self.online.as_ref(),
            assumptions: &mut self.assumptions,
        };
        let review = request.about(Cow::Borrowed(pod));
        let evaluation = |facts: &Facts, _| examine(snapshot, &review.knowing(facts));
        let answer = decide(evaluation, Effort::Full, &mut source, &mut self.facts).now_or_never();
        answer.unwrap_or_else(|| unreachable!("with the input for a cluster, nothing is waited for"))
    }

    fn any_policy(&self, test: fn(&Policy) -> bool) -> bool {
        self.snapshot.policies().iter().any(|policy| test(policy))
    }
}

/// A request to create a Pod that is yet to be named.
pub fn creation<'a>(namespace: &'a str, user: &User) -> Review<'a> {
    Review {
        origin: Cow::Owned(Origin::Requested(user.clone())),
        ..Review::creation(namespace, &Origin::Existing, &Value::Null, jiff::Timestamp::now())
    }
}

fn requester(name: &str, groups: &[String]) -> User {
    let mut groups = groups.to_vec();
    groups.push("system:authenticated".into());
    User {
        username: name.to_owned(),
        groups,
        ..User::default()
    }
}

/// What becomes of a Pod. Later variants are worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Verdict {
    Admitted,
    Changed,
    Denied,
}

impl Verdict {
    pub fn of(decision: &Decision) -> Self {
        if decision.is_denied() {
            Self::Denied
        } else if decision.patch.is_empty() {
            Self::Admitted
        } else {
            Self::Changed
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Admitted => "admitted",
            Self::Changed => "changed",
            Self::Denied => "denied",
        }
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

fn exempts_by_requester(policy: &Policy) -> bool {
    policy.exemptions().any(Exemption::depends_on_requester)
}

fn selects_by_pod_labels(policy: &Policy) -> bool {
    policy.selectors().is_some_and(|(_, pods)| !pods.selects_everything())
        || policy
            .exemptions()
            .any(|exemption| exemption.source.pod_selector.is_some())
}
