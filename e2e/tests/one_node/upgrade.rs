//! From release 0.1.0 to today's image and back. `make e2e-upgrade` builds both.

use podusher_e2e::{Load, MUTATING, NAMESPACE, text, wait};

use crate::cluster::{GUARDS, IMAGE, Node, shell};

const RELEASED_IMAGE: &str = "localhost/podusher:0.1.0";

#[test]
#[ignore = "needs the one-node cluster and the released image: make e2e-upgrade"]
fn no_request_fails_and_no_pod_escapes_in_an_upgrade_or_a_roll_back() {
    let node = Node::attach();
    shell("ctr images import target/released/target/podusher-image.tar");
    let deploy = |folder: &str, image: &str| {
        shell(&format!("make -C {folder} deploy IMG={image}"));
        node.await_replicas();
        assert!(
            node.replicas()
                .iter()
                .all(|replica| replica["spec"]["containers"][0]["image"] == image)
        );
    };
    let path = || {
        let configuration = node.get(&format!("{MUTATING}/podusher")).ok();
        text(&configuration["webhooks"][0]["clientConfig"]["service"]["path"]).to_owned()
    };
    let authority = || node.secret(NAMESPACE, "podusher-webhook-cert", "ca.key");

    deploy("target/released", RELEASED_IMAGE);
    node.apply_policy("guards", GUARDS);
    let (load, first_authority) = (Load::start(&node, "default"), authority());

    deploy(".", IMAGE);
    wait("entries that only today's replicas serve", || {
        path().contains("/revision-")
    });
    node.apply_policy("guards", &format!("{{priority: 1, {GUARDS}}}"));
    load.await_progress();

    deploy("target/released", RELEASED_IMAGE);
    node.apply_policy("guards", &format!("{{priority: 2, {GUARDS}}}"));
    assert_eq!((path(), authority()), ("/mutate".into(), first_authority));
    let tally = load.finish();
    println!("{} requests", tally.guarded);
    assert!(tally.escaped == 0 && tally.failures.is_empty(), "{tally:?}");
}
