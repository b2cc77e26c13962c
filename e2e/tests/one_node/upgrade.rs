//! From the former release to today's, with kustomize and with Helm. `make e2e-upgrade` builds both.

use std::thread;

use podusher_e2e::{Load, MUTATING, NAMESPACE, POLICIES, policy, says, text, wait, yaml};

use crate::cluster::{GUARDS, IMAGE, Node, RELEASED_IMAGE, shell};

#[test]
#[ignore = "needs the one-node cluster and the released image: make e2e-upgrade"]
fn no_request_fails_and_no_pod_escapes_in_an_upgrade_or_a_roll_back() {
    let node = Node::attach();
    shell("ctr images import target/released/target/podusher-image.tar");
    let deploy = |folder: &str, image: &str| {
        shell(&format!("make -C {folder} deploy IMG={image}"));
        node.await_replicas();
        node.assert_replicas_run(image);
    };
    let path = || {
        let configuration = node.get(&format!("{MUTATING}/podusher")).assert_ok();
        text(&configuration["webhooks"][0]["clientConfig"]["service"]["path"]).to_owned()
    };
    let is_bare = || path().rsplit('/').next().unwrap().starts_with("revision-");
    let authority = || node.secret(NAMESPACE, "podusher-webhook-cert", "ca.key");

    deploy("target/released", RELEASED_IMAGE);
    node.apply_policy("guards", GUARDS);
    let (load, first_authority) = (Load::start(&node, "default"), authority());

    // The former release would take this value for invalid, and refuse every Pod.
    let newer = "{features: {podSecurity: {version: v1.36}}}";
    let newer = policy("newer", &yaml(newer));
    thread::scope(|scope| {
        scope.spawn(|| deploy(".", IMAGE));
        wait("the new value to be taken", || node.post(POLICIES, &newer).is_ok());
    });
    node.await_reason("newer", "Ready", "InForce");
    says(&node.plugin("doctor", "").stdout, &["newer", "v1.36"]);
    node.delete(&format!("{POLICIES}/newer")).assert_ok();
    wait("entries that only today's replicas serve", || !is_bare());
    node.apply_policy("guards", &format!("{{priority: 1, {GUARDS}}}"));
    load.await_progress();

    deploy("target/released", RELEASED_IMAGE);
    node.apply_policy("guards", &format!("{{priority: 2, {GUARDS}}}"));
    assert!(is_bare() && authority() == first_authority);
    load.assert_flawless();
    shell("make undeploy");
}

#[test]
#[ignore = "needs the one-node cluster and the released image: make e2e-upgrade"]
fn helm_upgrades_the_released_chart_with_its_values_and_no_request_fails() {
    let node = Node::emptied();
    shell("ctr images import target/released/target/podusher-image.tar");
    let values = format!("--set image={RELEASED_IMAGE},env.PODUSHER_AUDIT_INTERVAL=77m,networks=false");
    node.helm("target/released/config/helm", &values);
    node.apply_policy("guards", GUARDS);
    let load = Load::start(&node, "default");

    // This also keeps the old chart's defaults, so every newer value is absent.
    node.helm("config/helm", &format!("--reuse-values --set image={IMAGE}"));
    node.assert_replicas_run(IMAGE);
    says(&node.replicas()[0].to_string(), &["77m"]);
    // It takes the new CRD, and the new permissions.
    node.assert_early_policy_is_registered();
    load.assert_flawless();

    shell(&format!("helm uninstall podusher --namespace {NAMESPACE}"));
    node.assert_uninstalled();
}
