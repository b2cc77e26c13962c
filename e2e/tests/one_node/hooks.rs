//! The hooks example, from its image.

use crate::cluster::{Node, shell};

#[test]
#[ignore = "needs the one-node cluster and a base image: make e2e-hooks"]
fn the_example_runs_from_its_image() {
    let node = Node::attach();
    shell("ctr images import target/podusher-hooks-image.tar");
    node.kubectl("apply -k config/hooks-example").ok();
    node.kubectl("-n podusher-hooks set image deployment/podusher-hooks podusher-hooks=localhost/podusher-hooks:e2e")
        .ok();
    node.kubectl("-n podusher-hooks rollout status deployment/podusher-hooks --timeout=4m").ok();
    node.assert_hooks_example_works();
}
