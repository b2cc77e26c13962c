//! Drives the engine as the operator does.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use podusher_engine::{
    Exemption, Exemptions, Fact, FactKey, ImageAnswer, ImageQuestion, Platform, Policy, Protected, Snapshot, Topic,
    User,
    evaluate::{self, Attempt, Decision, Effort, Facts, Mutated, Operation, Origin, Review},
};
use serde_json::Value;

/// The features of the CRD.
pub fn every_feature() -> BTreeSet<&'static str> {
    let features = podusher_api::spec_schema()["properties"]["features"]["properties"].as_object();
    features.unwrap().keys().map(String::as_str).collect()
}

pub fn snapshot<'a>(policies: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Snapshot {
    let compiled = policies
        .into_iter()
        .map(|(name, spec)| Arc::new(Policy::compile(name, spec)));
    Snapshot::new(compiled, Protected::new(Protected::DEFAULT).unwrap())
}

/// A request that is not yet [about] any Pod. Without a user, the Pod is one that exists already.
pub fn creation<'a>(namespace: &'a str, user: Option<&User>) -> Review<'a> {
    let time = "2030-01-01T00:00:00Z".parse().unwrap();
    Review {
        origin: Cow::Owned(user.cloned().map_or(Origin::Existing, Origin::Requested)),
        ..Review::creation(namespace, &Origin::Existing, &Value::Null, time)
    }
}

/// The whole question.
pub fn about<'a>(request: &'a Review<'_>, pod: &'a Value, facts: &'a Facts) -> Review<'a> {
    Review {
        facts: Cow::Borrowed(facts),
        ..request.about(Cow::Borrowed(pod))
    }
}

/// Makes attempts until one needs no more facts, which come from `objects`. `None` if that one needs more time.
///
/// Every user but `tenant` has every right.
pub fn attempt_with_facts<T>(objects: &[Value], evaluate: impl Fn(&Facts) -> Attempt<T>) -> Option<T> {
    let mut facts = Facts::default();
    loop {
        let missing = match evaluate(&facts) {
            Attempt::Decided(answer) => return Some(answer),
            Attempt::NeedsTime => return None,
            Attempt::NeedsFacts(missing, _) => missing,
        };
        for key in missing.0 {
            if let FactKey::Right(user, _) = &key {
                let fact = if user.username == "tenant" {
                    Fact::Absent
                } else {
                    Fact::Granted
                };
                facts.insert(key, fact);
                continue;
            }
            if let FactKey::Image(question) = &key {
                let answer = about_image(question);
                facts.insert(key, Fact::Image(answer.into()));
                continue;
            }
            if let FactKey::Exemptions(namespace) = &key {
                let all = objects.iter().filter(|object| object["kind"] == "Exemption");
                let compiled = all.map(|object| Arc::new(Exemption::of_object(object, creation("", None).time)));
                let fact = Exemptions::new(compiled).fact(namespace);
                facts.insert(key, fact);
                continue;
            }
            let found = objects.iter().find(|object| FactKey::of(object).as_ref() == Some(&key));
            facts.assume(key, found);
        }
    }
}

/// The images under `trusted` are signed, and the others run as root and ask for a channel.
fn about_image(question: &ImageQuestion) -> ImageAnswer {
    let is_trusted = question.repository.starts_with("trusted/");
    match question.topic {
        Topic::Digest => ImageAnswer::Digest(format!("sha256:{}", "a".repeat(64))),
        Topic::Signatures(_) if is_trusted => ImageAnswer::Signed,
        Topic::Signatures(_) => ImageAnswer::Unsigned(0),
        Topic::Platforms => ImageAnswer::Platforms(vec![Platform {
            env: vec![(
                if is_trusted {
                    "NVIDIA_VISIBLE_DEVICES"
                } else {
                    "NVIDIA_IMEX_CHANNELS"
                }
                .into(),
                "0".into(),
            )],
            user: if is_trusted { "1000" } else { "" }.into(),
        }]),
    }
}

/// Both calls of the mutating webhook, with one patch for the two.
pub fn mutate(snapshot: &Snapshot, request: &Review<'_>, pod: &Value, objects: &[Value]) -> (Decision, Value) {
    let call = |webhook: fn(&Snapshot, Review<'_>, Effort) -> Attempt<Mutated>, sent: &Value| {
        let answer = attempt_with_facts(objects, |facts| {
            webhook(snapshot, about(request, sent, facts), Effort::Full)
        });
        let Mutated { decision, pod } = answer.unwrap();
        (decision, pod)
    };
    let (mut early, pod) = call(evaluate::mutate_early, pod);
    if early.is_denied() {
        return (early, pod);
    }
    let (mut decision, pod) = call(evaluate::mutate, &pod);
    if !decision.is_denied() {
        early.findings.retain(|finding| !decision.findings.contains(finding));
        decision.findings.splice(..0, early.findings);
        decision.patch.splice(..0, early.patch);
    }
    (decision, pod)
}

pub fn validate(snapshot: &Snapshot, request: &Review<'_>, pod: &Value, objects: &[Value]) -> Decision {
    attempt_with_facts(objects, |facts| {
        evaluate::validate(snapshot, &about(request, pod, facts), Effort::Full)
    })
    .unwrap()
}

/// The same request, for a change of a stored Pod.
pub fn changing<'a>(request: Review<'a>, operation: Operation, stored: &'a Value) -> Review<'a> {
    Review {
        operation,
        stored: Cow::Borrowed(stored),
        ..request
    }
}
