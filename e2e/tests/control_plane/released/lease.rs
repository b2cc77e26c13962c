//! During an upgrade, old and new replicas share one Lease.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podusher_e2e::{
    Api, ControlPlane, NAMESPACE, Replica, VALIDATING, items,
    release::{self, Release, V0_2},
    says, text, wait, wait_for, yaml,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

const RECORDS: &str = "podusher.dev/replicas";
const DETAILS: &str = "podusher.dev/details";

// These three are the releases' own types. Never change them: one entry that an old replica cannot read hides the whole
// annotation from it.

#[derive(Serialize, Deserialize)]
struct Record {
    revision: Option<u64>,
    renewed: Timestamp,
}

/// Written since 0.2.0. They hold only for the record that was renewed at the same time.
#[derive(Serialize, Deserialize)]
struct Details {
    level: u32,
    needs: Needs,
    renewed: Timestamp,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Needs {
    issuers: Vec<String>,
    uses_secret: bool,
    is_incomplete: bool,
}

fn by_replica<T: DeserializeOwned>(lease: &Value, annotation: &str) -> BTreeMap<String, T> {
    let written = lease["metadata"]["annotations"][annotation].as_str();
    serde_json::from_str(written.unwrap_or("{}")).unwrap()
}

fn roster(lease: &Value) -> BTreeMap<String, Record> {
    by_replica(lease, RECORDS)
}

fn details(lease: &Value) -> BTreeMap<String, Details> {
    by_replica(lease, DETAILS)
}

fn leases() -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases")
}

/// Starts today's operator on a release's Lease, and returns that Lease too.
fn join(cluster: &ControlPlane, release: Release) -> (Replica, Value) {
    let frozen = release.value("lease.json");
    cluster.post(&leases(), &frozen).assert_ok();
    (cluster.operator(&[]), frozen)
}

/// Renews the frozen records as their replicas would, since a silent one soon counts as dead.
fn renew_old_replicas(cluster: &Api, frozen: &Value) {
    let path = format!("{}/podusher", leases());
    let mut lease = cluster.get(&path).assert_ok();
    let renewed = Timestamp::now();
    let mut records = roster(&lease);
    for (name, record) in roster(frozen) {
        records.insert(name, Record { renewed, ..record });
    }
    let mut all_details = details(&lease);
    for (name, details) in details(frozen) {
        all_details.insert(name, Details { renewed, ..details });
    }
    lease["metadata"]["annotations"][RECORDS] = json!(records).to_string().into();
    lease["metadata"]["annotations"][DETAILS] = json!(all_details).to_string().into();
    let reply = cluster.put(&path, &lease);
    assert!(reply.is_ok() || reply.status == 409, "{}", reply.text);
}

#[test]
fn old_and_new_replicas_read_each_others_records() {
    for release in release::ALL {
        share_the_lease_with(release);
    }
}

fn share_the_lease_with(release: Release) {
    let cluster = ControlPlane::start();
    let (operator, frozen) = join(&cluster, release);

    let mut old = BTreeMap::new();
    for (name, record) in roster(&frozen) {
        old.insert(name, record.revision.unwrap().to_string());
    }
    assert_eq!(old.len(), 2);
    let inspection = Api::at(&format!("http://{}", operator.inspection()), "");
    wait_for("the old replicas and their revisions", &old, || {
        let answer = inspection
            .post("/graphql", &json!({"query": "{ replica { name revision } }"}))
            .assert_ok();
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
        let records = roster(&cluster.get(&format!("{}/podusher", leases())).assert_ok());
        records
            .iter()
            .filter(|(name, record)| !old.contains_key(*name) && record.revision.is_some())
            .count()
    });
}

#[test]
fn old_and_new_replicas_keep_each_others_details() {
    for release in release::since(V0_2) {
        let cluster = ControlPlane::start();
        let (_operator, frozen) = join(&cluster, release);
        let old = details(&frozen);
        assert_eq!(old.len(), 2);

        let mut lease = Value::Null;
        wait("the new replica to write after the old ones", || {
            lease = cluster.get(&format!("{}/podusher", leases())).assert_ok();
            let records = roster(&lease);
            if !old.keys().all(|name| records.contains_key(name)) {
                renew_old_replicas(&cluster, &frozen);
                return false;
            }
            let last = records.iter().max_by_key(|(_, record)| record.renewed);
            last.is_some_and(|(name, _)| !old.contains_key(name))
        });
        let written = details(&lease);
        for (name, record) in roster(&lease) {
            let details = &written[&name];
            assert_eq!(details.renewed, record.renewed, "{name}");
            if let Some(frozen) = old.get(&name) {
                assert_eq!((details.level, &details.needs), (frozen.level, &frozen.needs), "{name}");
            } else {
                assert!(old.values().all(|frozen| details.level >= frozen.level));
                assert!(details.needs.uses_secret && !details.needs.issuers.is_empty());
            }
        }
    }
}

#[test]
fn a_newer_value_waits_for_the_old_replicas_to_go() {
    let cluster = ControlPlane::start();
    cluster.store_policy(
        "p",
        &yaml("{features: {accelerators: {}, podSecurity: {version: v1.36}}}"),
    );
    let (_operator, frozen) = join(&cluster, V0_2);
    let entries = || cluster.get(&format!("{VALIDATING}/podusher")).text;

    wait(
        "the policy to be held back, and the entries that every replica serves",
        || {
            renew_old_replicas(&cluster, &frozen);
            cluster.status("p").to_string().contains("NotUnderstood") && entries().contains("pods.podusher.dev")
        },
    );
    says(&cluster.status("p").to_string(), &["former release", "v1.36"]);
    assert!(!entries().contains("sources.podusher.dev"));

    cluster.await_reason("p", "Ready", "InForce");
    assert!(entries().contains("sources.podusher.dev"));
}
