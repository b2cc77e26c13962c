//! The calls of release 0.1.0 still give its answers. `tests/v0_1.rs` holds their signatures.

use podusher_engine::{FactKey, Facts, Missing, Operation, Policy, Request, Snapshot, Standing, User, list_keys};
use serde_json::{Value, json};

use crate::support::snapshot;

fn one_policy(spec: &Value) -> Snapshot {
    snapshot([(&"p".to_owned(), spec)])
}

fn request(user: Option<&User>) -> Request<'_> {
    Request {
        namespace: "ns",
        operation: Operation::Create,
        user,
        dry_run: false,
        now: jiff::Timestamp::UNIX_EPOCH,
    }
}

fn facts(hurry: bool) -> Facts {
    let mut facts = Facts {
        hurry,
        ..Facts::default()
    };
    facts.insert(FactKey::Namespace("ns".into()), Ok(None));
    facts
}

#[test]
fn it_asks_for_facts_and_then_mutates_validates_and_examines() {
    let exemption = json!({"name": "admins", "from": ["*"], "users": ["admin"]});
    let snapshot = one_policy(&json!({"features": {"nvidiaGpuEnv": {}}, "exemptions": [exemption]}));
    let sent = json!({"spec": {"containers": [{"name": "c"}]}});
    let tenant = User::default();

    let missing = snapshot
        .validate(request(Some(&tenant)), &sent, &Facts::default())
        .unwrap_err();
    assert_eq!(missing, Missing([FactKey::Namespace("ns".into())].into()));
    assert!(
        snapshot
            .validate(request(Some(&tenant)), &sent, &facts(false))
            .unwrap()
            .is_denied()
    );

    let mut pod = sent.clone();
    let decision = snapshot
        .mutate(request(Some(&tenant)), &mut pod, &facts(false))
        .unwrap();
    assert!(!decision.patch.is_empty() && decision.denial().is_none());
    assert_eq!(pod["spec"]["containers"][0]["env"][0]["value"], "void");

    let examinations = snapshot.examine(request(None), &sent, &facts(false)).unwrap();
    assert_eq!(examinations[0].exemptions, [("admins", Standing::Unknown)]);
    assert_eq!(
        (examinations[0].is_violation(), examinations[0].doubt()),
        (true, Some("admins"))
    );
}

#[test]
fn a_slow_rule_is_unfinished_only_in_a_hurry() {
    let slow = json!({"expression": "lists.range(300).all(a, lists.range(300).all(b, true))"});
    let snapshot = one_policy(&json!({"rules": [{"name": "r", "validations": [slow]}]}));
    let is_unfinished = |hurry| {
        snapshot
            .validate(request(None), &json!({}), &facts(hurry))
            .unwrap()
            .unfinished
    };
    assert_eq!([true, false].map(is_unfinished), [true, false]);
}

#[test]
fn calls_and_list_keys_keep_their_meaning() {
    let calls = Policy::compile("p", &json!({"features": {"defaultScheduler": {}}})).calls();
    assert_eq!(
        (calls.mutate, calls.validate, calls.update, calls.only_networks),
        (true, false, false, None)
    );
    assert!(
        Policy::compile("p", &json!({"features": {"networkResources": {}}}))
            .calls()
            .only_networks
            .is_some()
    );
    assert_eq!(
        ["env", "finalizers", "args"].map(list_keys),
        [Some(&["name"][..]), Some(&[][..]), None]
    );
}
