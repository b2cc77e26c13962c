//! Turns a policy's JSON into a [`Policy`], and names everything that is wrong with it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use podusher_api::{AdmissionPolicySpec, Match, Mode, WorkloadAction, Workloads};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Parts, Policy, Selectors,
    exemption::Vocabulary,
    grants::Grants,
    novelty,
    spec::{self, NotUnderstood},
    standby::Obstacle,
};
use crate::{
    cel::Steps,
    features::{self, feature::Blocks},
    model::{
        exemption::Exemption,
        finding::PolicyInfo,
        json::{entries, items},
        names,
        problem::{Problem, Problems},
        review::Operation,
        selector::Selector,
        size,
        text::printable,
    },
    review::needs::{Call, Needs, Phase},
    rules::compile::Compiler,
};

const MAX_PARAMS_BYTES: usize = 64 << 10;
/// For working out the constants of all its expressions.
const STEPS_TO_CHECK: u64 = 1_000_000;

impl Policy {
    /// Compiles a policy from its name and `spec`.
    ///
    /// During an upgrade a policy can hold keys that this version has never heard of. They are no problem: what is
    /// known is enforced, and [`Policy::unknown_keys`] names the rest.
    pub fn compile(name: &str, spec: &Value) -> Self {
        let mut problems = Problems::default();
        if !names::is_dns_subdomain(name) {
            problems.add(
                "metadata.name",
                "must be a DNS subdomain: lower-case letters, digits, - and .",
            );
        }
        let json = spec::check(spec, &mut problems);
        let typed = match decode(&json, &mut problems) {
            Some(typed) => typed,
            None => salvage(&json),
        };
        let selectors = compile_selectors(&json["match"], &mut problems);
        let parts = compile_parts(&typed, &json, &mut problems);
        let needs = needs(&typed, &parts, &mut problems);
        let warnings = problems.take_warnings();
        let problems = problems.into_vec();

        // What is compiled holds most text twice: as it was written, and in the form that is matched.
        let mut bytes = size_of::<Self>() + 2 * size::bytes(spec, 0) + parts.expressions.program_bytes;
        bytes += size::bytes(&parts.params, size::OBJECT_BYTES);
        for problem in problems.iter().chain(&warnings).chain(parts.expressions.mistakes()) {
            bytes += problem.field.len() + problem.message.len();
        }
        let mut policy = Self {
            info: PolicyInfo {
                name: name.into(),
                mode: typed.mode,
                failure_policy: typed.failure_policy,
            },
            priority: typed.priority,
            selectors,
            needs,
            standby: None,
            novelties: novelty::find(&json, &parts.expressions.functions),
            parts: parts.into(),
            workloads: typed.workloads.unwrap_or_default(),
            help: one_line(typed.help.as_deref()),
            problems,
            warnings,
            unknown_keys: spec::unknown_fields(spec)
                .into_iter()
                .map(|problem| problem.field)
                .collect(),
            bytes,
            digest: digest(&json),
            if_enforced: None,
        };
        policy.settle_mode();
        if typed.standby == Some(true) {
            policy.ask_for_standby();
        }
        policy
    }

    /// The same policy as one that does not compile, for a reason. It takes next to no memory.
    #[must_use]
    pub fn abandoned(&self, reason: &str) -> Self {
        let problems = vec![Problem {
            field: "spec".into(),
            message: reason.into(),
        }];
        let mut policy = Self {
            info: self.info.clone(),
            priority: self.priority,
            selectors: self.selectors.clone(),
            needs: Needs::guard(),
            standby: self.standby.map(|_| Err(Obstacle::NeedsWebhook("it does not compile"))),
            parts: Arc::default(),
            workloads: Workloads::default(),
            help: None,
            problems,
            warnings: Vec::new(),
            novelties: Vec::new(),
            unknown_keys: Vec::new(),
            bytes: 0,
            digest: self.digest,
            if_enforced: None,
        };
        policy.settle_mode();
        policy
    }

    /// Until now it has the needs of an enforcing policy. What any other would change is worked out on the final Pod.
    fn settle_mode(&mut self) {
        if self.is_enforced() {
            return;
        }
        let mut enforced = self.clone();
        enforced.info.mode = Mode::Enforce;
        self.if_enforced = Some(enforced.into());
        self.needs.validate_what_it_mutates();
        self.needs.retain(|call| call.phase == Phase::Validate);
    }
}

fn digest(spec: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    spec["match"]["matchConditions"].hash(&mut hasher);
    // Updates of the labels that select a Pod are watched, whatever their values.
    let pods = &spec["match"]["podSelector"];
    for (key, _) in entries(&pods["matchLabels"]) {
        key.hash(&mut hasher);
    }
    for requirement in items(&pods["matchExpressions"]) {
        requirement["key"].hash(&mut hasher);
    }
    for (key, value) in entries(spec) {
        if !matches!(key, "match" | "priority" | "help") {
            (key, value).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// YAML's block strings hold line breaks, and a denial must not.
fn one_line(text: Option<&str>) -> Option<Arc<str>> {
    let words: Vec<_> = text?.split_whitespace().collect();
    if words.is_empty() {
        return None;
    }
    Some(printable(&words.join(" "), usize::MAX).into())
}

/// `None` unless the spec is sound so far.
fn decode(spec: &Value, problems: &mut Problems) -> Option<AdmissionPolicySpec> {
    if problems.count() > 0 {
        return None;
    }
    match serde_path_to_error::deserialize(spec) {
        Ok(typed) => Some(typed),
        Err(error) => {
            problems.add(&format!("spec.{}", error.path()), error.inner());
            None
        }
    }
}

/// As much of a malformed spec as tells which Pods it matches and what should become of them.
fn salvage(spec: &Value) -> AdmissionPolicySpec {
    fn read<T: DeserializeOwned + Default>(value: &Value) -> T {
        T::deserialize(value).unwrap_or_default()
    }
    AdmissionPolicySpec {
        mode: read(&spec["mode"]),
        failure_policy: read(&spec["failurePolicy"]),
        matches: read(&spec["match"]),
        ..AdmissionPolicySpec::default()
    }
}

/// `None` if `spec.match` cannot be read, which must not pass for matching everything.
fn compile_selectors(source: &Value, problems: &mut Problems) -> Option<Selectors> {
    let source = Option::<Match>::deserialize(source).ok()?.unwrap_or_default();
    let namespaces = Selector::compile(
        source.namespace_selector.as_ref(),
        "spec.match.namespaceSelector",
        problems,
    );
    let pods = Selector::compile(source.pod_selector.as_ref(), "spec.match.podSelector", problems);
    Some(Selectors {
        namespaces: namespaces?,
        pods: pods?,
    })
}

fn compile_parts(spec: &AdmissionPolicySpec, json: &Value, problems: &mut Problems) -> Parts {
    let not_understood = NotUnderstood::find(json);
    let mut parts = Parts::default();
    if let Some(blocks) = &spec.features {
        let matches = spec.matches.clone().unwrap_or_default();
        let has_pod_selector = matches
            .pod_selector
            .is_some_and(|selector| selector.keys().next().is_some());
        let blocks = Blocks {
            features: blocks,
            selects_pods: has_pod_selector || !matches.match_conditions.is_empty(),
        };
        for feature in features::ALL {
            parts.features.extend((feature.compile)(&blocks, problems));
        }
    }

    parts.params = spec.params.clone().unwrap_or_default();
    if parts.params.to_string().len() > MAX_PARAMS_BYTES {
        problems.add("spec.params", "must have at most 64 KiB as JSON");
        parts.params.take();
    }
    let steps = Steps::at_most(STEPS_TO_CHECK, "steps to check a policy");
    let fixed_params = fixed_params(spec, &parts.params);
    let mut compiler = Compiler::new(&mut parts.expressions, problems, [&parts.params, &fixed_params], &steps);
    if let Some(matches) = &spec.matches {
        parts.conditions = compiler.policy_conditions(&matches.match_conditions);
    }
    let of_policy = spec.matches.iter().map(|matches| &matches.pod_selector);
    for selector in of_policy
        .chain(spec.exemptions.iter().map(|exemption| &exemption.pod_selector))
        .flatten()
    {
        selector.keys().for_each(|key| compiler.note_selecting_label(key));
    }
    for (index, rule) in spec.rules.iter().enumerate() {
        if !not_understood.rules.contains(&index) {
            parts.rules.push(compiler.rule(rule, &format!("spec.rules[{index}]")));
        }
    }

    for (index, rule) in spec.rules.iter().enumerate() {
        if parts.has_feature(&rule.name) {
            let message = "is that of a feature which is on, so an exemption could not tell them apart";
            problems.add(&format!("spec.rules[{index}].name"), message);
        }
    }

    if !spec.exemptions.is_empty() || spec.grants.is_some() {
        compile_exemptions(spec, &not_understood, &mut parts, problems);
    }
    parts
}

/// The parameters that no exemption can set. Only by those can it be told beforehand which fields a rule reads.
fn fixed_params(spec: &AdmissionPolicySpec, params: &Value) -> Value {
    let mut fixed = params.clone();
    if let Some(fixed) = fixed.as_object_mut() {
        let set = spec
            .exemptions
            .iter()
            .filter_map(|exemption| exemption.terms.params.as_ref());
        for name in set
            .flat_map(serde_json::Map::keys)
            .chain(spec.grants.iter().flat_map(|grants| &grants.params))
        {
            fixed.remove(name);
        }
    }
    fixed
}

fn compile_exemptions(
    spec: &AdmissionPolicySpec,
    not_understood: &NotUnderstood,
    parts: &mut Parts,
    problems: &mut Problems,
) {
    let mut liftable: Vec<_> = features::keys().map(str::to_owned).collect();
    liftable.extend(not_understood.features.iter().cloned());
    liftable.extend(spec.rules.iter().map(|rule| rule.name.clone()));
    liftable.extend(features::check_ids());
    for rule in &spec.rules {
        liftable.extend((0..rule.validations.len()).map(|position| format!("{}/{position}", rule.name)));
        liftable.extend((!rule.mutations.is_empty()).then(|| format!("{}/mutations", rule.name)));
    }
    let vocabulary = Vocabulary {
        liftable: &liftable,
        params: &parts.params,
    };
    let mut exemptions = Vec::new();
    for (index, source) in spec.exemptions.iter().enumerate() {
        if !not_understood.exemptions.contains(&index) {
            exemptions.extend(Exemption::compile(
                source,
                vocabulary,
                &format!("spec.exemptions[{index}]"),
                problems,
            ));
        }
    }
    // An exemption that names a feature lifts it under whichever spelling the policy has.
    for feature in parts.features.iter().filter(|feature| feature.name != feature.feature) {
        // A rule may have had the name before the feature did, and its exemptions must lift no more than they did.
        if parts.rules.iter().all(|rule| rule.name != feature.feature) {
            for exemption in &mut exemptions {
                exemption.extend_to(feature.name, feature.feature);
            }
        }
    }
    // A key from a newer version may narrow what is granted.
    let grants = spec.grants.as_ref().filter(|_| !not_understood.grants);
    parts.grants = grants.map(|grants| Grants::compile(grants, vocabulary, problems));
    parts.exemptions = exemptions.into_iter().map(Arc::new).collect();
}

fn needs(spec: &AdmissionPolicySpec, parts: &Parts, problems: &mut Problems) -> Needs {
    let mut needs = Needs::default();
    for feature in &parts.features {
        needs.extend(&feature.needs);
    }
    for rule in &parts.rules {
        needs.extend(&rule.needs);
    }
    if problems.count() > 0 {
        // Nobody knows what a broken policy was meant to do, so its failure policy covers everything.
        needs.extend(&Needs::guard());
    } else if spec.early == Some(true) && can_run_early(parts) {
        needs.add(Call::pod(Operation::Create, Phase::Early));
    } else if spec.early == Some(true) {
        let message = "has no effect, as the policy has no mutations, networkResources or defaultScheduler";
        problems.warn("spec.early", message);
    }
    if spec
        .workloads
        .as_ref()
        .is_some_and(|workloads| workloads.action == WorkloadAction::Ignore)
    {
        needs.retain(|call| call != Call::WORKLOAD);
    }
    needs
}

fn can_run_early(parts: &Parts) -> bool {
    parts.providers().next().is_some() || parts.rules.iter().any(|rule| rule.mutates_on(Operation::Create))
}
