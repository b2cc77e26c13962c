//! The engine's invariants, over generated Pods and policies.

use std::collections::BTreeSet;

use podusher_engine::{
    Effect, Finding, Policy, Snapshot, User,
    evaluate::{self, Decision, Effort, Facts, Operation, Review},
};
use proptest::{prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner};
use serde_json::{Value, json};

use super::generators::{
    Change, Submission, any_json, is_valid, objects, odd_quantity, pods, policies, policies_without_rules, policy,
    submissions, unenforced_policy,
};
use crate::support::{about, attempt_with_facts, changing, creation, every_feature, mutate, snapshot, validate};

impl Submission {
    pub fn with_request<T>(&self, work: impl FnOnce(&Review<'_>) -> T) -> T {
        let user = User {
            username: self.user.into(),
            ..User::default()
        };
        let request = creation("ns", Some(&user));
        work(&match &self.change {
            Change::Create => request,
            Change::Update { stored } => changing(request, Operation::Update, stored),
            Change::Debug { stored } => changing(request, Operation::Debug, stored),
        })
    }

    fn mutate(&self, snapshot: &Snapshot) -> (Decision, Value) {
        self.with_request(|request| mutate(snapshot, request, &self.pod, &objects()))
    }

    /// The Pod that both webhooks let through, or the denial.
    fn admit(&self, snapshot: &Snapshot) -> Result<Value, String> {
        self.admit_among(snapshot, &objects())
    }

    pub fn admit_among(&self, snapshot: &Snapshot, objects: &[Value]) -> Result<Value, String> {
        let (mut decision, pod) = self.with_request(|request| mutate(snapshot, request, &self.pod, objects));
        if !decision.is_denied() {
            decision = self.with_request(|request| validate(snapshot, request, &pod, objects));
        }
        assert!(!decision.denial().unwrap_or_default().contains('\n'));
        decision.denial().map_or(Ok(pod), Err)
    }

    /// Whether the validating webhook would have to start over in the slow lane.
    fn is_slow(&self, snapshot: &Snapshot) -> bool {
        let quickly = |facts: &Facts| {
            self.with_request(|request| evaluate::validate(snapshot, &about(request, &self.pod, facts), Effort::Quick))
        };
        attempt_with_facts(&[], quickly).is_none()
    }
}

fn create(snapshot: &Snapshot, pod: &Value) -> (Decision, Value) {
    mutate(snapshot, &creation("ns", None), pod, &objects())
}

/// Reads a quantity without the engine's help.
fn approximate(amount: &str) -> f64 {
    for (power, letter) in (1..).zip("kMGTPE".chars()) {
        for (suffix, base) in [
            (format!("{}i", letter.to_ascii_uppercase()), 1024_f64),
            (letter.to_string(), 1000.0),
        ] {
            if let Some(number) = amount.strip_suffix(&suffix) {
                return approximate(number) * base.powi(power);
            }
        }
    }
    amount.replace("1000m", "1").parse().unwrap()
}

/// Every unknown field, by its path.
fn unknown_fields(value: &Value, path: &str) -> Vec<(String, Value)> {
    match value {
        _ if path.ends_with("/future") => vec![(path.into(), value.clone())],
        Value::Object(map) => map
            .iter()
            .flat_map(|(key, value)| unknown_fields(value, &format!("{path}/{key}")))
            .collect(),
        Value::Array(items) => items
            .iter()
            .zip(0..)
            .flat_map(|(value, index)| unknown_fields(value, &format!("{path}/{index}")))
            .collect(),
        _ => Vec::new(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn an_admitted_pod_is_valid_whole_and_stable(submission in submissions(), policies in policies()) {
        let (snapshot, pod) = (snapshot(&policies), submission.pod.clone());
        let (decision, result) = submission.mutate(&snapshot);
        if decision.is_denied() {
            prop_assert!(decision.patch.is_empty());
            return Ok(());
        }
        let mut patched = pod.clone();
        json_patch::patch(&mut patched, &decision.patch).unwrap();
        prop_assert_eq!(&patched, &result);
        prop_assert!(is_valid(&result), "{result}");
        prop_assert_eq!(unknown_fields(&result, ""), unknown_fields(&pod, ""));

        let (again, same) = Submission { pod: result.clone(), ..submission }.mutate(&snapshot);
        prop_assert_eq!(same, result);
        // The rule `greedy` adds what a guard then takes away, so together they make a patch that changes nothing.
        let is_undone = again.findings.iter().any(|finding| finding.feature == "greedy");
        prop_assert!((again.patch.is_empty() || is_undone) && !again.is_denied(), "{again:?}");
    }

    #[test]
    fn a_review_that_was_written_down_gets_the_same_answer(submission in submissions(), policies in policies()) {
        let snapshot = snapshot(&policies);
        let answers = submission.with_request(|request| attempt_with_facts(&objects(), |facts| {
            let review = about(request, &submission.pod, facts);
            let read: Review<'_> = serde_json::from_str(&serde_json::to_string(&review).unwrap()).unwrap();
            let again = evaluate::validate(&snapshot, &read, Effort::Full);
            evaluate::validate(&snapshot, &review, Effort::Full).map(|first| (first, again))
        }));
        let Some((first, evaluate::Attempt::Decided(again))) = answers else { panic!("a fact was lost") };
        prop_assert_eq!(first.findings, again.findings);
    }

    #[test]
    fn the_backstop_passes_exactly_what_the_guards_leave_alone(pod in pods(), policies in policies_without_rules()) {
        let snapshot = snapshot(&policies);
        let (decision, _) = create(&snapshot, &pod);
        // A network works without `/etc/podnetinfo`, and a host path on an older server without a recursive mount.
        let is_optional = |finding: &&Finding| {
            ["podnetinfo", "CONTAINER_NAME", "recursiveReadOnly"].iter().any(|word| finding.describe().contains(word))
        };
        let mut findings = decision.findings.iter().filter(|finding| !is_optional(finding));
        let guarded = findings.any(|finding| finding.effect != Effect::Warn && finding.feature != "defaultScheduler");
        let backstop = validate(&snapshot, &creation("ns", None), &pod, &objects());
        prop_assert_eq!(backstop.is_denied(), guarded);
    }

    #[test]
    fn a_second_policy_admits_what_was_denied_only_by_fixing_it(
        submission in submissions(),
        mut policies in policies(),
        name in select(&["a", "z"]),
        second in policy(json!(["Enforce"])),
    ) {
        let before = snapshot(&policies);
        policies.insert(name.into(), second);
        if let Ok(pod) = submission.admit(&snapshot(&policies))
            && let Err(denial) = (Submission { pod, ..submission }).admit(&before)
        {
            // The manual's exception: a resource that one policy counts as a device is one to all.
            prop_assert!(denial.contains("whose scheme no policy names"), "{denial}");
        }
    }

    #[test]
    fn what_was_admitted_is_no_violation_once_a_scheduler_has_written_to_it(mut pod in pods(), mut policies in policies_without_rules()) {
        // The audit does not know the creator, and says so where an exemption depends on that.
        for spec in policies.values_mut() {
            spec["exemptions"] = json!([]);
            spec["rules"] = json!([{"name": "unpinned", "validations": [{"expression": "object.spec.?nodeName.orValue('') == ''"}]}]);
        }
        pod["spec"]["nodeName"] = "".into();
        let snapshot = snapshot(policies.iter().filter(|(_, spec)| spec["mode"] == "Enforce"));
        let Ok(mut pod) = (Submission { user: "tenant", change: Change::Create, pod }).admit(&snapshot) else {
            return Ok(());
        };
        pod["spec"]["nodeName"] = "unknown".into();
        for key in ["hami.io/vgpu-node", "volcano.sh/vgpu-node", "huawei.com/Ascend910", "ALIYUN_COM_GPU_MEM_IDX"] {
            pod["metadata"]["annotations"][key] = "allocated".into();
        }
        let pod = evaluate::as_authored(pod);
        let audit = attempt_with_facts(&objects(), |facts| evaluate::examine(&snapshot, &about(&creation("ns", None), &pod, facts)));
        for finding in audit.unwrap().iter().flat_map(|examination| &examination.findings) {
            let is_of_guard = matches!(&*finding.feature, "nvidiaGpuEnv" | "accelerators" | "podSecurity" | "unpinned");
            prop_assert!(!is_of_guard || finding.effect == Effect::Warn, "{finding}");
        }
    }

    #[test]
    fn warn_and_audit_policies_make_no_difference(
        submission in submissions(),
        mut policies in policies(),
        name in select(&["a", "z"]),
        unenforced in unenforced_policy(),
    ) {
        policies.insert(name.into(), unenforced);
        let all = snapshot(&policies);
        let only = snapshot(policies.iter().filter(|(_, spec)| spec["mode"] == "Enforce"));
        prop_assert_eq!(submission.admit(&all), submission.admit(&only));
        prop_assert_eq!(submission.mutate(&all).0.patch, submission.mutate(&only).0.patch);
        prop_assert_eq!(submission.is_slow(&all), submission.is_slow(&only));
    }

    #[test]
    fn a_container_keeps_its_images_variable_only_beside_a_count_that_kubernetes_reads(amount in odd_quantity()) {
        let policy = json!({"features": {"accelerators": {}}});
        let pod = json!({"spec": {"containers": [{"name": "main", "resources": {"limits": {"nvidia.com/gpu": amount}}}]}});
        let (decision, result) = create(&snapshot([(&"p".to_owned(), &policy)]), &pod);
        if !decision.is_denied() && result["spec"]["containers"][0]["env"].is_null() {
            // Within this range a float is exact. Kubernetes keeps only 32 bits of an exponent.
            let count = approximate(&amount.replace("e4294967296", ""));
            prop_assert!((1.0..=1e6).contains(&count), "{amount}");
        }
    }

    #[test]
    fn warn_foretells_what_enforce_does(pod in pods(), policies in policies_without_rules()) {
        let in_mode = |mode: &str| {
            let (name, mut spec) = policies.clone().pop_first().unwrap();
            spec["mode"] = mode.into();
            snapshot([(&name, &spec)])
        };
        let (enforced, _) = create(&in_mode("Enforce"), &pod);
        let mut warned = validate(&in_mode("Warn"), &creation("ns", None), &pod, &objects());
        warned.findings.retain(|finding| !(enforced.is_denied() && finding.effect.is_change()));
        let outline = |findings: &[Finding]| findings.iter().map(|f| (f.effect, f.describe())).collect::<Vec<_>>();
        prop_assert_eq!(outline(&warned.findings), outline(&enforced.findings));
    }

    #[test]
    fn the_patch_applies_to_json_of_any_shape(spec in any_json(), metadata in any_json(), policies in policies()) {
        let mut pod = json!({"metadata": metadata, "spec": {"containers": [spec.clone()], "initContainers": spec}});
        let (decision, result) = create(&snapshot(&policies), &pod);
        json_patch::patch(&mut pod, &decision.patch).unwrap();
        prop_assert!(decision.is_denied() || pod == result);
    }
}

#[test]
fn the_generator_turns_on_every_feature() {
    let mut runner = TestRunner::deterministic();
    let generator = policy(json!(["Enforce"]));
    let mut generated = BTreeSet::new();
    for _ in 0..100 {
        let spec = generator.new_tree(&mut runner).unwrap().current();
        generated.extend(Policy::compile("p", &spec).features());
    }
    assert_eq!(generated, every_feature(), "add it to `features` in generators.rs");
}

#[test]
fn the_generator_names_every_vendor_and_scheme() {
    let mut runner = TestRunner::deterministic();
    let generator = policy(json!(["Enforce"]));
    let mut generated = String::new();
    for _ in 0..100 {
        let spec = generator.new_tree(&mut runner).unwrap().current();
        assert_eq!(Policy::compile("p", &spec).problems(), []);
        generated += &spec["features"]["accelerators"].to_string();
    }
    let settings = &podusher_api::spec_schema()["properties"]["features"]["properties"]["accelerators"]["properties"];
    for choices in [
        &settings["vendors"]["items"],
        &settings["sharing"]["items"]["properties"]["scheme"],
    ] {
        for name in choices["enum"].as_array().unwrap() {
            assert!(
                generated.contains(&name.to_string()),
                "add {name} to `accelerators` in generators.rs"
            );
        }
    }
}
