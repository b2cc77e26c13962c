//! What the image guard refuses in a policy, and what it asks about.

use std::collections::BTreeMap;

use podusher_engine::{Policy, Problem};
use serde_json::{Value, json};

use crate::support::{creation, mutate, snapshot};

#[test]
fn a_setting_that_could_not_keep_its_promise_is_refused() {
    const ED25519: &str = "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=\n-----END PUBLIC KEY-----";
    let signed_by = |signer: Value| json!({"allow": [{"prefix": "a.example", "signers": [signer]}]});
    let keyless = json!([{"issuer": "i", "subject": "s"}]);
    for (images, words) in [
        (json!({}), "allow: is required"),
        (json!({"allow": [{"prefix": "acme"}]}), "must be a registry"),
        (json!({"allow": [{"prefix": "a.example/*"}]}), "must be a registry"),
        (json!({"allow": [{"prefix": "a.example/app:1"}]}), "must be a registry"),
        (
            json!({"allow": [{"prefix": "https://a.example"}]}),
            "must be a registry",
        ),
        (
            json!({"allow": [{"prefix": "a.example"}, {"prefix": "a.example/"}]}),
            "listed twice",
        ),
        (json!({"allow": [{"prefix": "a.example", "signers": null}]}), "signers"),
        (
            json!({"allow": [{"prefix": "a.example", "attestations": ["t"]}]}),
            "need signers",
        ),
        (
            json!({"allow": [{"prefix": "a.example", "signers": keyless}], "digests": "Ignore"}),
            "need digests",
        ),
        (
            json!({"allow": [{"prefix": "a.example"}], "digests": "Ignore", "config": "Check"}),
            "needs digests",
        ),
        (
            json!({"allow": [{"prefix": "a.example"}], "trustedRoot": "{}"}),
            "trusted root",
        ),
        (signed_by(json!({"key": ED25519})), "P-256"),
        (signed_by(json!({"issuer": "i"})), "both issuer and subject"),
        (signed_by(json!({"issuer": "i", "subject": "*"})), "anyone"),
    ] {
        let summary = Problem::summary(Policy::compile("p", &json!({"features": {"images": images}})).problems());
        assert!(summary.contains(words), "{images}: {summary}");
    }
}

#[test]
fn the_longest_prefix_decides_and_a_volume_is_pinned_and_verified_but_runs_nothing() {
    let signed = json!({"prefix": "a.example/signed", "signers": [{"issuer": "i", "subject": "s"}]});
    let spec = json!({"features": {"accelerators": {}, "images": {"allow": [{"prefix": "a.example"}, signed]}}});
    let snapshot = snapshot(&BTreeMap::from([("p".to_owned(), spec)]));
    let with_volume = |reference: &str| {
        let pod =
            json!({"spec": {"containers": [], "volumes": [{"name": "model", "image": {"reference": reference}}]}});
        mutate(&snapshot, &creation("ns", None), &pod, &[])
    };
    let (decision, pod) = with_volume("a.example/model");
    assert_eq!(decision.denial(), None);
    assert_eq!(
        pod["spec"]["volumes"][0]["image"]["reference"],
        format!("a.example/model:latest@sha256:{}", "a".repeat(64))
    );
    let denial = with_volume("a.example/signed/model").0.denial().unwrap();
    assert!(
        denial.contains("the volume \"model\"") && denial.contains("has no signature"),
        "{denial}"
    );
}
