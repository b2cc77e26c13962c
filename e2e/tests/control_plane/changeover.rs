//! The CA changes, or the certificates' source does, and the API server trusts every ready replica throughout.

use podusher_e2e::{Api, ControlPlane, Identity, MUTATING, Replica, free_port, wait, wait_for};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::GUARD;

fn write_files(cluster: &ControlPlane, folder: &str, identity: &Identity) {
    let folder = cluster.file(folder);
    std::fs::create_dir_all(&folder).unwrap();
    for (name, text) in identity.files() {
        std::fs::write(folder.join(name), text).unwrap();
    }
}

/// Starts a replica with the certificate in `folder`, or else with a rotated one.
fn spawn(cluster: &ControlPlane, port: u16, public_port: u16, folder: Option<&str>) -> Replica {
    let Some(folder) = folder else {
        return cluster.spawn_operator(port, public_port, &["--enable-leader-election"]);
    };
    let folder = format!("--webhook-cert-dir={folder}");
    let flags = ["--enable-leader-election", "--disable-cert-rotation", &folder];
    cluster.spawn_operator(port, public_port, &flags)
}

fn published(cluster: &Api) -> String {
    let configuration = cluster.get(&format!("{MUTATING}/podusher")).assert_ok();
    let bundle = &configuration["webhooks"][0]["clientConfig"]["caBundle"];
    let bytes: k8s_openapi::ByteString = serde_json::from_value(bundle.clone()).unwrap();
    String::from_utf8(bytes.0).unwrap()
}

fn count(bundle: &str) -> usize {
    CertificateDer::pem_slice_iter(bundle.as_bytes()).count()
}

/// The API server keeps its connection, so only a new one shows what is being served.
fn is_trusted_by(bundle: &str, replica: &Replica) -> bool {
    Api::at(&format!("https://127.0.0.1:{}", replica.port), bundle)
        .get("/")
        .status
        == 403
}

/// Waits for something, and checks all along that a call to any of these that is ready would succeed.
fn wait_while_trusted(cluster: &Api, replicas: &[&Replica], what: &str, mut check: impl FnMut() -> bool) {
    wait(what, || {
        let is_over = check();
        for replica in replicas {
            if replica.probes.get("/readyz").is_ok() {
                let bundle = published(cluster);
                assert!(is_trusted_by(&bundle, replica), "while waiting for {what}");
            }
        }
        is_over
    });
}

#[test]
fn a_new_ca_reaches_the_replicas_one_after_the_other() {
    let cluster = ControlPlane::start();
    let mut identity = Identity::new(&["127.0.0.1"]);
    write_files(&cluster, "leader", &identity);
    write_files(&cluster, "follower", &identity);
    let port = free_port();
    let leader = spawn(&cluster, port, port, Some("leader")).ready();
    let follower = spawn(&cluster, free_port(), port, Some("follower")).ready();
    cluster.apply_policy("p", GUARD);
    let load = podusher_e2e::Load::start(&cluster, "default");

    let both = [&leader, &follower];
    let orders = [
        [("leader", &leader), ("follower", &follower)],
        [("follower", &follower), ("leader", &leader)],
    ];
    for order in orders {
        identity = Identity::new(&["127.0.0.1"]);
        for (folder, replica) in order {
            write_files(&cluster, folder, &identity);
            wait_while_trusted(&cluster, &both, "the new certificate", || {
                is_trusted_by(&identity.authority, replica)
            });
        }
        wait_while_trusted(&cluster, &both, "the old CA to go", || {
            published(&cluster) == identity.authority
        });
    }
    load.assert_flawless();
}

#[test]
fn replicas_roll_from_the_users_own_certificate_to_rotated_ones_and_back() {
    let cluster = ControlPlane::start();
    write_files(&cluster, "own", &Identity::new(&["127.0.0.1"]));
    let port = free_port();
    let mut old = spawn(&cluster, port, port, Some("own")).ready();
    cluster.apply_policy("p", GUARD);
    assert_eq!(cluster.certificate_file("ca.crt"), "");

    for folder in [None, Some("own")] {
        let new = spawn(&cluster, free_port(), port, folder);
        wait_while_trusted(&cluster, &[&old, &new], "the new replica", || {
            new.probes.get("/readyz").is_ok()
        });
        assert_eq!(count(&published(&cluster)), 2);

        old.signal("TERM");
        wait_for("the lead", &1.0, || new.probes.metric(&["podusher_leader"]));
        // It is no longer ready, but the Service may still lead to it.
        assert!(is_trusted_by(&published(&cluster), &old));
        wait_while_trusted(&cluster, &[&new], "the old CA to go", || {
            count(&published(&cluster)) == 1
        });
        old = new;
    }
}

#[test]
fn a_replica_stays_unready_while_no_leader_publishes_its_ca() {
    let cluster = ControlPlane::start();
    let port = free_port();
    let leader = spawn(&cluster, port, port, None).ready();
    cluster.apply_policy("p", GUARD);
    write_files(&cluster, "own", &Identity::new(&["127.0.0.1"]));

    leader.signal("STOP");
    let new = spawn(&cluster, free_port(), port, Some("own"));
    wait("the reason to be logged", || {
        new.log().contains("publish this replica's CA")
    });
    podusher_e2e::says(&new.probes.get("/readyz").text, &["do not trust"]);
    leader.signal("CONT");
    let new = new.ready();
    assert!(is_trusted_by(&published(&cluster), &new));
}
