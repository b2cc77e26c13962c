//! Whether a policy applies to a Pod, and under which exemptions.

use std::{borrow::Cow, fmt, sync::Arc};

use podusher_api::Widening;
use serde_json::Value;

use super::Policy;
use crate::{
    cel::{Budget, Context, Steps},
    model::{
        exemption::{EVERYTHING, Exemption, Images},
        finding::{Finding, Limit, PolicyInfo},
        problem::Problem,
        review::Change,
        text::quoted,
    },
    review::{attributes::Attributes, enabled::Enabled, scope::MatchedPolicy},
    rules::{Environment, Rule},
    subject::pod::{Container, PodView},
};

/// Why a policy does not match a Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch<'a> {
    /// No policy touches the namespace.
    Protected,
    /// A kubelet made the Pod for a static one.
    Mirror,
    /// A selector does not compile.
    BrokenSelector,
    /// This label of the namespace fails `namespaceSelector`.
    NamespaceLabel(&'a str),
    /// This label of the Pod fails `podSelector`.
    PodLabel(&'a str),
    /// This one of `matchConditions` is false.
    Condition(&'a str),
}

impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Protected => out.write_str("the namespace is protected"),
            Self::Condition(name) => write!(out, "the matchCondition {} is false", quoted(name)),
            Self::Mirror => out.write_str("it is a mirror Pod"),
            Self::BrokenSelector => out.write_str("a selector does not compile"),
            Self::NamespaceLabel(key) => write!(out, "namespaceSelector fails on the label {}", quoted(key)),
            Self::PodLabel(key) => write!(out, "podSelector fails on the label {}", quoted(key)),
        }
    }
}

pub(crate) enum Selection<'p> {
    Matches(Matched<'p>),
    Mismatch(Mismatch<'p>),
    /// It may match, but cannot be evaluated.
    Fails(Finding),
    /// It could not have been evaluated, but the Pod is exempt from all of it.
    Exempt,
}

impl<'p> Selection<'p> {
    pub(crate) fn matched(self) -> Option<Matched<'p>> {
        match self {
            Self::Matches(matched) => Some(matched),
            Self::Mismatch(_) | Self::Fails(_) | Self::Exempt => None,
        }
    }
}

/// A policy that matches the Pod.
pub(crate) struct Matched<'p> {
    pub(crate) policy: &'p Policy,
    /// The exemptions whose conditions hold, images apart.
    pub(crate) exemptions: Vec<Arc<Exemption>>,
    /// The policy's, with what those exemptions set.
    params: Cow<'p, Value>,
}

impl Policy {
    /// Why its selectors certainly do not match. Labels that cannot be read rule nothing out.
    pub(crate) fn mismatch(&self, pod: PodView<'_>, attributes: &Attributes<'_>) -> Option<Mismatch<'_>> {
        let Some((namespaces, pods)) = self.selectors() else {
            return Some(Mismatch::BrokenSelector);
        };
        if attributes.namespace_error.is_none()
            && let Some(key) = namespaces.failing_key(|key| attributes.namespace.label(key))
        {
            return Some(Mismatch::NamespaceLabel(key));
        }
        // An update must not get out of a rule by taking off the label that the rule guards.
        if let Change::Update(stored) = attributes.request.change
            && self.parts.rules.iter().any(Rule::lists_updates)
            && pods.matches(|key| PodView::new(stored).label(key))
        {
            return None;
        }
        let trusted = attributes.trusted(pod);
        pods.failing_key(|key| trusted.label(key)).map(Mismatch::PodLabel)
    }

    /// Its own exemptions, and then the objects of the request's namespace that it does not void. The newest comes last.
    pub(crate) fn exemptions_for<'a>(
        &'a self,
        attributes: &'a Attributes<'_>,
    ) -> impl Iterator<Item = &'a Arc<Exemption>> {
        let objects = attributes
            .exemptions
            .iter()
            .filter(|object| object.policy() == Some(self.name()));
        self.parts
            .exemptions
            .iter()
            .chain(objects.filter(|object| self.voids(object).is_none()))
    }

    pub(crate) fn select(&self, pod: PodView<'_>, attributes: &Attributes<'_>, steps: &Steps) -> Selection<'_> {
        if let Some(mismatch) = self.mismatch(pod, attributes) {
            return Selection::Mismatch(mismatch);
        }
        if let Some(error) = &attributes.namespace_error
            && self.reads_namespace()
        {
            return Selection::Fails(self.info.total_failure(error));
        }

        let trusted = attributes.trusted(pod);
        let matched = Matched::new(self, trusted, attributes).with_params_for(pod);
        let fail = |reason: &dyn fmt::Display| {
            // An exemption by labels cannot be trusted while they are unknown.
            if attributes.namespace_error.is_none() && matched.exempts_pod(EVERYTHING, pod) {
                return Selection::Exempt;
            }
            Selection::Fails(self.info.total_failure(reason))
        };
        let budget = Budget::new(steps);
        let environment = matched.environment(attributes, steps);
        match self
            .parts
            .conditions
            .first_false(&mut Context::new(trusted.json(), &environment, &[], &budget))
        {
            Ok(None) => {}
            Ok(Some(name)) => return Selection::Mismatch(Mismatch::Condition(name)),
            Err(error) => return fail(&error),
        }
        if !self.problems.is_empty() {
            return fail(&format_args!(
                "it does not compile: {}",
                Problem::summary(&self.problems)
            ));
        }
        if pod.count_containers() > Limit::Containers.most() {
            if self.part_names().all(|part| matched.exempts_pod(part, pod)) {
                return Selection::Exempt;
            }
            return Selection::Fails(Finding::over_limit(
                self.info.name.clone(),
                self.info.mode,
                Limit::Containers,
            ));
        }
        Selection::Matches(matched)
    }
}

impl<'p> Matched<'p> {
    /// The policy as it applies without any exemption.
    pub(crate) fn bare(policy: &'p Policy) -> Self {
        Self {
            policy,
            exemptions: Vec::new(),
            params: Cow::Borrowed(&policy.parts.params),
        }
    }

    fn new(policy: &'p Policy, pod: PodView<'_>, attributes: &Attributes<'_>) -> Self {
        let request = attributes.request;
        let mut matched = Self::bare(policy);
        for exemption in policy.exemptions_for(attributes) {
            if !exemption.has_expired(request.now)
                && exemption.fits_pod(pod, attributes)
                && exemption.fits_requester(request.origin)
            {
                matched.exemptions.push(exemption.clone());
            }
        }
        matched
    }

    fn with_params_for(mut self, pod: PodView<'_>) -> Self {
        for exemption in &self.exemptions {
            if let Some(params) = exemption
                .terms()
                .params
                .as_ref()
                .filter(|_| exemption.fits_every_image(pod))
            {
                for (name, value) in params {
                    self.params.to_mut()[name] = value.clone();
                }
            }
        }
        self
    }

    /// What its expressions are run with.
    pub(crate) fn environment<'a>(&'a self, attributes: &'a Attributes<'a>, steps: &'a Steps) -> Environment<'a> {
        Environment {
            policy: &self.policy.info,
            devices: &*self.policy.parts,
            params: &self.params,
            attributes,
            steps,
        }
    }

    /// Whether an exemption names single checks of a feature or a rule.
    pub(crate) fn lifts_checks_of(&self, part: &str, pod: PodView<'_>) -> bool {
        self.exemptions
            .iter()
            .any(|exemption| exemption.lifts_checks_of(part) && exemption.fits_some_image(pod))
    }

    /// Whether an exemption names the check that made a finding.
    pub(crate) fn lifts_check(&self, finding: &Finding, images: &Images<'_>) -> bool {
        let check = finding.check_id();
        self.exemptions
            .iter()
            .any(|exemption| exemption.lifts(&check) && exemption.fits_images_of(finding, images))
    }

    /// Whether exemptions lift one part of a rule, such as its `mutations`, from all of a Pod's containers.
    pub(crate) fn lifts_from_rule(&self, rule: &Rule, check: &dyn fmt::Display, pod: PodView<'_>) -> bool {
        self.lifts_checks_of(&rule.name, pod) && self.exempts_pod(&format!("{}/{check}", rule.name), pod)
    }

    /// For an object that is no Pod. One controller makes all generated claims, so only its namespace can tell.
    pub(crate) fn by_namespace(policy: &'p Policy, attributes: &Attributes<'_>) -> Self {
        let mut matched = Self::new(policy, PodView::new(&serde_json::Value::Null), attributes);
        matched.exemptions.retain(|exemption| exemption.is_by_namespace_alone());
        matched
    }

    /// The rules that no exemption lifts.
    pub(crate) fn rules(&self, pod: PodView<'_>) -> Vec<&'p Rule> {
        self.policy
            .parts
            .rules
            .iter()
            .filter(|rule| !self.exempts_pod(&rule.name, pod))
            .collect()
    }
}

impl MatchedPolicy for Matched<'_> {
    fn info(&self) -> &PolicyInfo {
        &self.policy.info
    }

    fn features(&self) -> &[Enabled] {
        &self.policy.parts.features
    }

    fn exempts_container(&self, part: &str, container: Container<'_>) -> bool {
        self.exemptions
            .iter()
            .any(|exemption| exemption.lifts(part) && exemption.fits_image(container.image()))
    }

    fn exempts_check(&self, feature: &str, check: &str, container: Container<'_>) -> bool {
        self.lifts_checks_of(feature, container.pod())
            && self.exempts_container(&format!("{feature}/{check}"), container)
    }

    fn widenings(&self, pod: PodView<'_>, container: Option<Container<'_>>) -> Vec<&Widening> {
        let fits = |exemption: &&Arc<Exemption>| match container {
            Some(container) => exemption.fits_image(container.image()),
            None => exemption.fits_every_image(pod),
        };
        let widening = self
            .exemptions
            .iter()
            .filter(|exemption| exemption.terms().allow.is_some());
        widening
            .filter(fits)
            .filter_map(|exemption| exemption.terms().allow.as_ref())
            .collect()
    }

    fn exempts_pod(&self, part: &str, pod: PodView<'_>) -> bool {
        self.exemptions.iter().any(|exemption| exemption.lifts(part))
            && pod
                .containers()
                .all(|container| self.exempts_container(part, container))
    }
}
