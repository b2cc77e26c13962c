//! `import` from a cluster: the result does what Kubernetes' own policy did.

use podusher_e2e::{ControlPlane, documents, pod, says, wait};
use serde_json::json;

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs Kubernetes 1.34")]
fn an_imported_policy_gives_the_verdicts_of_its_source() {
    let cluster = ControlPlane::start();
    cluster.namespace("team", &json!({"tenant": "true"}));
    cluster
        .kubectl("apply -f crates/cli/tests/import/kubernetes.yaml")
        .assert_ok();
    let outcomes = || {
        let tries = [
            ("team", "images.example.com/a"),
            ("team", "elsewhere.example.com/a"),
            ("default", "elsewhere.example.com/a"),
        ];
        tries.map(|(namespace, image)| {
            let reply = cluster.try_pod(namespace, &pod(&format!("{{image: {image}}}")));
            (reply.is_ok(), reply.json()["metadata"]["labels"]["checked"].take())
        })
    };
    let expected = [(true, json!("yes")), (false, json!(null)), (true, json!("yes"))];
    wait("Kubernetes' policies", || outcomes() == expected);

    let imported = cluster.plugin("import", "");
    says(
        &imported.stderr,
        &["keep it running for services", "copy of the ConfigMap \"registries\""],
    );
    assert_eq!(documents(&imported.stdout)[0]["items"].as_array().unwrap().len(), 2);
    cluster
        .kubectl("delete -f crates/cli/tests/import/kubernetes.yaml")
        .assert_ok();
    wait("them to go", || {
        outcomes().iter().all(|outcome| *outcome == (true, json!(null)))
    });

    let _operator = cluster.operator(&[]);
    cluster.kubectl_with("apply -f -", &imported.stdout).assert_ok();
    cluster.await_all_ready();
    assert_eq!(outcomes(), expected);
}
