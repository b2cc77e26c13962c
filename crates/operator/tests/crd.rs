//! The committed CRD is the one that the code describes.

#[test]
fn the_committed_crd_is_current() {
    let printed = std::process::Command::new(env!("CARGO_BIN_EXE_podusher")).arg("crd").output().unwrap();
    let committed =
        std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../crds/admissionpolicies.podusher.dev.yaml"));
    assert!(printed.stdout == committed.unwrap(), "run: make generate");
}
