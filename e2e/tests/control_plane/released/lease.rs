//! During an upgrade, old and new replicas share one Lease.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podusher_e2e::{Api, ControlPlane, MUTATING, NAMESPACE, items, release, says, text, wait, wait_for, yaml};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const ANNOTATION: &str = "podusher.dev/replicas";

/// The release's own type. Never change it: one record that it cannot read hides the whole roster from an old replica.
#[derive(Serialize, Deserialize)]
struct Record {
    revision: Option<u64>,
    renewed: Timestamp,
}

fn roster(lease: &Value) -> BTreeMap<String, Record> {
    serde_json::from_str(text(&lease["metadata"]["annotations"][ANNOTATION])).unwrap()
}

fn leases() -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases")
}

/// Renews the frozen records as their replicas would, since a silent one soon counts as dead.
fn renew_old_replicas(cluster: &Api, frozen: &Value) {
    let path = format!("{}/podusher", leases());
    let mut lease = cluster.get(&path).ok();
    let mut records = roster(&lease);
    for (name, record) in roster(frozen) {
        records.insert(
            name,
            Record {
                renewed: Timestamp::now(),
                ..record
            },
        );
    }
    lease["metadata"]["annotations"][ANNOTATION] = json!(records).to_string().into();
    let reply = cluster.put(&path, &lease);
    assert!(reply.is_ok() || reply.status == 409, "{}", reply.text);
}

#[test]
fn old_and_new_replicas_read_each_others_records() {
    let cluster = ControlPlane::start();
    let frozen = release::value("lease.json");
    cluster.post(&leases(), &frozen).ok();
    let operator = cluster.operator(&[]);

    let mut old = BTreeMap::new();
    for (name, record) in roster(&frozen) {
        old.insert(name, record.revision.unwrap().to_string());
    }
    assert_eq!(old.len(), 2);
    let inspection = Api::at(&format!("http://{}", operator.inspection()), "");
    wait_for("the old replicas and their revisions", &old, || {
        let answer = inspection
            .post("/graphql", &json!({"query": "{ replica { name revision } }"}))
            .ok();
        let mut seen = BTreeMap::new();
        for replica in items(&answer["data"]["replica"]) {
            if old.contains_key(text(&replica["name"])) {
                seen.insert(text(&replica["name"]).to_owned(), text(&replica["revision"]).to_owned());
            }
        }
        renew_old_replicas(&cluster, &frozen);
        seen
    });

    wait_for("the new replica to say that it serves", &1, || {
        let records = roster(&cluster.get(&format!("{}/podusher", leases())).ok());
        records
            .iter()
            .filter(|(name, record)| !old.contains_key(*name) && record.revision.is_some())
            .count()
    });
}

#[test]
fn a_newer_field_waits_for_the_old_replicas_to_go() {
    let cluster = ControlPlane::start();
    let frozen = release::value("lease.json");
    cluster.post(&leases(), &frozen).ok();
    let _operator = cluster.operator(&[]);
    cluster.store_policy(
        "p",
        &yaml("{early: true, features: {defaultScheduler: {schedulerName: mine}}}"),
    );
    let early = || cluster.get(&format!("{MUTATING}/0-podusher")).status;

    wait("the policy to be held back", || {
        renew_old_replicas(&cluster, &frozen);
        cluster.status("p").to_string().contains("NotUnderstood")
    });
    says(&cluster.status("p").to_string(), &["0.1.0", "spec.early"]);
    wait("the entry that every replica serves", || {
        renew_old_replicas(&cluster, &frozen);
        cluster
            .get(&format!("{MUTATING}/podusher"))
            .text
            .contains("pods.podusher.dev")
    });
    assert_eq!(early(), 404);

    cluster.await_reason("p", "Ready", "InForce");
    assert_eq!(early(), 200);
}
