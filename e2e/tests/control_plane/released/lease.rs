//! During an upgrade, old and new replicas share one Lease.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podusher_e2e::{Api, ControlPlane, NAMESPACE, items, release, text, wait_for};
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
