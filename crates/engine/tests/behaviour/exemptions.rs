//! `Exemption` objects: what they give, and all that they leave as it was.

use std::{collections::BTreeSet, sync::Arc};

use podusher_api::ExemptionState;
use podusher_engine::{Exemption, Exemptions, Finding, evaluate::Review};
use proptest::{prelude::*, sample::Index};
use serde_json::{Value, json};

use super::generators::{Policies, Submission, is_valid, objects, policies, policy, submissions};
use crate::support::{creation, mutate, snapshot, validate};

/// Some policies, of which `a` grants anything, and a request.
#[derive(Debug)]
struct Scene {
    policies: Policies,
    submission: Submission,
    /// The terms of two exemptions that bear on the request.
    terms: [Value; 2],
}

fn scenes() -> impl Strategy<Value = Scene> {
    (
        policy(json!(["Enforce"])),
        policies(),
        submissions(),
        any::<[Index; 2]>(),
    )
        .prop_map(|(mut own, mut policies, submission, picks)| {
            let cap = json!({"expression": "object.spec.containers.size() <= params.most"});
            let rules = own["rules"].as_array().into_iter().flatten().cloned();
            own["rules"] = rules.chain([json!({"name": "cap", "validations": [cap]})]).collect();
            own["params"] = json!({"most": 1, "fixed": 1});
            let allow = json!({"capabilities": ["NET_RAW"], "hostPaths": [{"pathPrefix": "/data"}]});
            own["grants"] = json!({"from": ["*"], "allow": allow, "params": ["most"], "maxDuration": "30d"});
            policies.insert("a".into(), own);
            let mut scene = Scene {
                policies,
                submission,
                terms: [Value::Null, Value::Null],
            };
            let mut choices = vec![json!({"allow": allow}), json!({"params": {"most": 2}})];
            for denial in scene.denials(&[]).iter().filter(|denial| &*denial.policy == "a") {
                choices.push(json!({"from": [denial.check_id()]}));
            }
            scene.terms = picks.map(|pick| pick.get(&choices).clone());
            scene
        })
}

impl Scene {
    fn admit(&self, exemptions: &[Value]) -> Result<Value, String> {
        self.submission
            .admit_among(&snapshot(&self.policies), &[&objects(), exemptions].concat())
    }

    /// What the validating webhook refuses in the Pod as it was sent.
    fn denials(&self, exemptions: &[Value]) -> Vec<Finding> {
        let (snapshot, objects) = (snapshot(&self.policies), [&objects(), exemptions].concat());
        let judge = |request: &Review<'_>| validate(&snapshot, request, &self.submission.pod, &objects);
        let mut findings = self.submission.with_request(judge).findings;
        findings.retain(Finding::denies);
        findings
    }
}

/// One for the policy `a` and the namespace `ns`, unless `changes` say otherwise.
fn exemption(name: &str, terms: &Value, changes: &Value) -> Value {
    let spec = json!({"policy": "a", "namespace": "ns", "expires": "2030-01-15T00:00:00Z"});
    let mut object = json!({"kind": "Exemption", "metadata": {"name": name}, "spec": spec});
    json_patch::merge(&mut object["spec"], terms);
    json_patch::merge(&mut object, changes);
    object
}

/// Two policies that want two values of one variable are refused together, or else each for lacking its own.
fn checks(denials: &[Finding]) -> BTreeSet<(String, Option<String>)> {
    denials
        .iter()
        .map(|denial| {
            (
                denial.check_id().replace("twoValues", "noDevices"),
                denial.container.clone(),
            )
        })
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    #[test]
    fn one_that_is_void_or_for_others_changes_nothing(scene in scenes()) {
        let without = scene.admit(&[]);
        for changes in [
            json!({"spec": {"namespace": "other"}}),
            json!({"spec": {"policy": "b"}}),
            json!({"spec": {"policy": "absent"}}),
            json!({"spec": {"serviceAccounts": ["other"]}}),
            json!({"spec": {"serviceAccounts": ["other/default"]}}),
            json!({"spec": {"podSelector": {"matchLabels": {"tier": "c"}}}}),
            json!({"spec": {"podSelector": {}}}),
            json!({"spec": {"images": ["other/*"]}}),
            json!({"spec": {"expires": null}}),
            json!({"spec": {"expires": "2030-02-15T00:00:00Z"}}),
            json!({"spec": {"params": {"fixed": 2}}}),
            json!({"spec": {"params": {"most": "2"}}}),
            json!({"spec": {"allow": {"capabilities": ["SYS_ADMIN"]}}}),
            json!({"spec": {"allow": {"hostPaths": [{"pathPrefix": "/data/../etc"}]}}}),
            json!({"spec": {"narrowedByNewerVersion": true}}),
            json!({"metadata": {"deletionTimestamp": "2029-12-31T00:00:00Z"}}),
        ] {
            prop_assert_eq!(&scene.admit(&[exemption("e", &scene.terms[0], &changes)]), &without, "{}", changes);
        }
    }

    #[test]
    fn the_pod_stays_valid_and_what_was_admitted_is_stable(mut scene in scenes()) {
        let exemptions = [exemption("e", &scene.terms[0], &json!({})), exemption("f", &scene.terms[1], &json!({}))];
        let (snapshot, objects) = (snapshot(&scene.policies), [&objects()[..], &exemptions].concat());
        let fix = |submission: &Submission| submission.with_request(|request| mutate(&snapshot, request, &submission.pod, &objects));
        let (decision, fixed) = fix(&scene.submission);
        if !decision.is_denied() {
            prop_assert!(is_valid(&fixed), "{fixed}");
            scene.submission.pod = fixed.clone();
            prop_assert_eq!(fix(&scene.submission).1, fixed);
        }
    }

    #[test]
    fn it_lifts_nothing_outside_its_terms(scene in scenes()) {
        let terms = &scene.terms[0];
        let mut untouched = scene.denials(&[]);
        untouched.retain(|denial| {
            let is_in_terms = match denial.check_id().as_str() {
                "cap/0" if terms["params"].is_object() => true,
                "podSecurity/capabilities" | "podSecurity/hostPathVolumes" | "podSecurity/volumeTypes" if terms["allow"].is_object() => true,
                check => terms["from"][0] == check,
            };
            !is_in_terms || &*denial.policy != "a"
        });
        let with = checks(&scene.denials(&[exemption("e", terms, &json!({}))]));
        prop_assert!(checks(&untouched).is_subset(&with), "{untouched:#?} {with:?}");
    }

    #[test]
    fn it_lifts_nothing_that_another_policy_asks_too(mut scene in scenes()) {
        scene.policies.insert("twin".into(), scene.policies["a"].clone());
        let with = scene.denials(&[exemption("e", &scene.terms[0], &json!({}))]);
        prop_assert!(checks(&scene.denials(&[])).is_subset(&checks(&with)));
    }

    #[test]
    fn two_give_what_their_terms_add_up_to_each_under_its_own_conditions(scene in scenes()) {
        let for_tier = json!({"spec": {"podSelector": {"matchLabels": {"tier": "a"}}}});
        let [first, second] = &scene.terms;
        let mut sum = first.clone();
        if scene.submission.pod["metadata"]["labels"]["tier"] == "a" {
            json_patch::merge(&mut sum, second);
            if first["from"].is_array() && first["from"] != sum["from"] {
                sum["from"] = json!([first["from"][0], second["from"][0]]);
            }
        }
        let two = scene.admit(&[exemption("e", first, &json!({})), exemption("f", second, &for_tier)]);
        prop_assert_eq!(two.ok(), scene.admit(&[exemption("e", &sum, &json!({}))]).ok());
    }

    #[test]
    fn an_object_and_a_policys_own_exemption_are_judged_alike(mut scene in scenes()) {
        let by_object = scene.admit(&[exemption("x", &scene.terms[0], &json!({"spec": {"images": ["trusted/*"]}}))]);
        let mut own = json!({"name": "x", "namespaces": ["ns"], "images": ["trusted/*"]});
        json_patch::merge(&mut own, &scene.terms[0]);
        let policy = scene.policies.get_mut("a").unwrap();
        let others = policy["exemptions"].as_array().into_iter().flatten().cloned();
        policy["exemptions"] = others.chain([own]).collect();
        prop_assert_eq!(by_object.ok(), scene.admit(&[]).ok());
    }
}

#[test]
fn past_a_limit_the_newest_is_void_and_says_so() {
    let policies = Policies::from([(
        "a".into(),
        json!({"features": {"podSecurity": {}}, "grants": {"from": ["*"]}}),
    )]);
    let now = creation("", None).time;
    for (count, namespaces, limit) in [
        (257, 1, "256 Exemptions in one namespace"),
        (10_001, 100, "10,000 Exemptions"),
    ] {
        let all: Vec<_> = (0..count)
            .map(|number| {
                let changes = json!({"spec": {"namespace": format!("n{}", number % namespaces)}});
                let object = exemption(
                    &format!("e{number:05}"),
                    &json!({"from": ["podSecurity/hostIPC"]}),
                    &changes,
                );
                Arc::new(Exemption::of_object(&object, now))
            })
            .collect();
        let index = Exemptions::new(all.iter().cloned());
        let state_of = |number: usize| index.state_of(&all[number], &snapshot(&policies), now);
        assert_eq!(state_of(count - 2), (ExemptionState::InForce, None));
        let (state, message) = state_of(count - 1);
        assert_eq!(state, ExemptionState::Void);
        assert!(message.unwrap().contains(limit));
    }
}
