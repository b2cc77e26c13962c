//! Certificates rotate without a failed request.

use std::collections::BTreeSet;

use podusher_e2e::{Api, ControlPlane, Identity, Load, NAMESPACE, pod, privileged_pod, review, wait};

use crate::GUARD;

#[test]
fn the_leaf_and_the_ca_rotate_under_load() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&["--cert-lifetime=6s", "--ca-lifetime=18s"]);
    cluster.apply_policy("p", GUARD);
    let load = Load::start(&cluster, "default");
    let (mut leaves, mut authorities) = (BTreeSet::new(), BTreeSet::new());
    wait("two new CAs", || {
        leaves.insert(cluster.certificate_file("tls.key"));
        authorities.insert(cluster.certificate_file("ca.key"));
        // The API server keeps its connection, so only a new one shows what is being served.
        cluster
            .direct(&operator)
            .post("/mutate", &review(&pod("{}")))
            .assert_ok();
        authorities.len() == 3
    });
    assert!(leaves.len() >= 5, "{}", leaves.len());
    load.assert_flawless();
}

#[test]
fn a_start_with_expired_or_corrupt_certificates_recovers() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&["--cert-lifetime=3s", "--ca-lifetime=10s"]);
    cluster.apply_policy("p", GUARD);
    drop(operator);
    let stopped = jiff::Timestamp::now();
    wait("the CA to expire", || {
        jiff::Timestamp::now().duration_since(stopped).as_secs() > 10
    });
    for _ in ["expired", "corrupt"] {
        let operator = cluster.operator(&[]);
        wait("Pods to be guarded", || {
            cluster.try_pod("default", &privileged_pod()).is_denied()
        });
        drop(operator);
        let garbage = serde_json::json!({"data": {"ca.crt": "bm8=", "tls.key": "/w=="}});
        cluster
            .patch(
                &format!("/api/v1/namespaces/{NAMESPACE}/secrets/podusher-webhook-cert"),
                &garbage,
            )
            .assert_ok();
    }
}

#[test]
fn a_users_own_certificates_are_served_and_reloaded() {
    let cluster = ControlPlane::start();
    let install = || {
        let identity = Identity::new(&["127.0.0.1"]);
        for (name, text) in identity.files() {
            std::fs::write(cluster.file(name), text).unwrap();
        }
        identity
    };
    install();
    let operator = cluster.operator(&[
        "--disable-cert-rotation",
        "--webhook-cert-dir=.",
        "--mutator-path=/pods/fix",
    ]);
    cluster.apply_policy("p", GUARD);
    cluster.try_pod("default", &privileged_pod()).denial();
    assert_eq!(cluster.certificate_file("tls.crt"), "");

    let authority = install().authority;
    wait("the new certificate", || {
        Api::at(&format!("https://127.0.0.1:{}", operator.port), &authority)
            .get("/")
            .status
            == 403
    });
    wait("the new CA", || {
        cluster.try_pod("default", &privileged_pod()).is_denied()
    });
}

#[test]
fn a_replica_in_a_pod_follows_a_change_of_the_clusters_ca() {
    let mut cluster = ControlPlane::start();
    let port = podusher_e2e::free_port();
    let _operator = cluster
        .spawn(cluster.as_in_a_pod(&podusher_e2e::binary("podusher")), port, port)
        .ready();
    cluster.change_authority();
    cluster.apply_policy("p", GUARD);
    cluster.try_pod("default", &privileged_pod()).denial();
}
