//! Whether a verdict rests on the labels of a Namespace that the input lacks. The Pod is tried under each set of
//! labels and annotations that the policies can tell apart.

use std::sync::Arc;

use podusher_api::Mode;
use podusher_engine::{
    Computation, Fact, FactKey, Mismatch, Namespace, NamespaceReads, Policy, Selector,
    evaluate::{Admitted, Coverage, Examination, Review},
    quoted,
};
use serde_json::Value;

use super::{
    Admission,
    variants::{MAX_VARIANTS, Variant, Variants, describe},
};

/// How the Namespace could change a verdict.
pub enum Doubt {
    /// Without labels the Pod is admitted, but that proves nothing.
    MayBeDenied(String),
    /// Without labels the Pod is denied, and that verdict stands.
    MayBeAdmitted(String),
}

impl Admission {
    /// `admitted` is what became of `pod` in a namespace without labels.
    pub(super) fn doubt(&mut self, request: &Review<'_>, pod: &Value, admitted: &Admitted) -> Option<Doubt> {
        let namespace = &*request.namespace;
        if !matches!(
            self.facts.get(&FactKey::Namespace(namespace.to_owned())),
            Some(Fact::Absent)
        ) {
            return None;
        }
        let doubt = if admitted.decision.is_denied() {
            self.find_admission(pod, request).map(Doubt::MayBeAdmitted)
        } else {
            self.find_denial(pod, request).map(Doubt::MayBeDenied)
        };
        self.facts.assume(FactKey::Namespace(namespace.to_owned()), None);
        doubt
    }

    fn find_admission(&mut self, pod: &Value, request: &Review<'_>) -> Option<String> {
        let policies = self.policies_that_may_act_in(&request.namespace);
        let reads: Vec<_> = policies.iter().map(|policy| policy.namespace_reads()).collect();
        for variant in &Variants::new(reads.iter()).all {
            if !variant.is_empty() && !self.try_under(variant, request, pod).decision.is_denied() {
                let namespace = quoted(&request.namespace);
                return Some(format!(
                    "it would be admitted if the namespace {namespace} had {variant}"
                ));
            }
        }
        None
    }

    fn find_denial(&mut self, pod: &Value, request: &Review<'_>) -> Option<String> {
        let namespace = quoted(&request.namespace);
        let policies = self.policies_that_may_act_in(&request.namespace);
        let reads: Vec<_> = policies.iter().map(|policy| policy.namespace_reads()).collect();
        let has_computations = pod["kind"] == "Pod" && reads.iter().any(|read| !read.computations.is_empty());
        let variants = Variants::new(reads.iter());

        let mut computation = None;
        for variant in &variants.all {
            if variant.is_empty() && !has_computations {
                continue;
            }
            let admitted = self.try_under(variant, request, pod);
            if let Some(denial) = admitted.decision.denial() {
                return Some(format!(
                    "it would be denied if the namespace {namespace} had {variant}: {denial}"
                ));
            }
            if has_computations && computation.is_none() {
                computation = self.find_computation(&policies, &reads, request, &admitted.pod);
            }
        }
        if let Some(computation) = computation {
            return Some(format!("{computation} of the namespace {namespace}"));
        }
        variants
            .is_cut_short
            .then(|| format!("the policies tell over {MAX_VARIANTS} sets of labels of the namespace {namespace} apart"))
    }

    /// Leaves the namespace as the variant has it.
    fn try_under(&mut self, variant: &Variant, request: &Review<'_>, pod: &Value) -> Admitted {
        let key = FactKey::Namespace(request.namespace.to_string());
        self.facts.assume(key, Some(&variant.to_namespace(&request.namespace)));
        self.call(request, pod)
    }

    /// The enforcing policies, less those that select other namespaces by name.
    fn policies_that_may_act_in(&self, namespace: &str) -> Vec<Arc<Policy>> {
        let mut by_name = Selector::default();
        by_name.require(
            Namespace::NAME_LABEL,
            podusher_api::Operator::In,
            &[namespace.to_owned()],
        );
        let mut policies = Vec::new();
        for policy in self.snapshot.policies() {
            if let Some((namespaces, _)) = policy.selectors()
                && policy.mode() == Mode::Enforce
                && namespaces.intersection(&by_name).is_some()
            {
                policies.push(Arc::clone(policy));
            }
        }
        policies
    }

    /// Describes a test that may be made of the Pod, and that could fail for a value which was not tried.
    fn find_computation(
        &mut self,
        policies: &[Arc<Policy>],
        reads: &[NamespaceReads<'_>],
        request: &Review<'_>,
        pod: &Value,
    ) -> Option<String> {
        for examination in self.examine(request, pod) {
            let name = examination.policy.name();
            let Some(position) = policies.iter().position(|policy| policy.name() == name) else {
                continue;
            };
            for computation in &reads[position].computations {
                if may_run(computation, &examination) {
                    return Some(describe_computation(name, computation));
                }
            }
        }
        None
    }
}

fn may_run(computation: &Computation<'_>, examination: &Examination<'_>) -> bool {
    match examination.mismatch {
        None => !is_exempt_from(computation.rule, examination),
        // The condition that is false may be the one that computes.
        Some(Mismatch::Condition(_)) => computation.rule.is_none(),
        Some(_) => false,
    }
}

fn is_exempt_from(rule: Option<&str>, examination: &Examination<'_>) -> bool {
    for (exemption, coverage) in &examination.exemptions {
        let lifts_it = exemption.lifts(rule.unwrap_or("*"));
        // One with images may cover only some of the containers.
        if lifts_it && *coverage == Coverage::Covers && exemption.source.images.is_none() {
            return true;
        }
    }
    false
}

fn describe_computation(policy: &str, computation: &Computation<'_>) -> String {
    let test = match computation.rule {
        Some(rule) => format!("the rule {}", quoted(rule)),
        None => "a matchCondition".to_owned(),
    };
    let input = computation.key.as_ref().map_or("the metadata".to_owned(), describe);
    format!("{test} of the policy {} depends on {input}", quoted(policy))
}
