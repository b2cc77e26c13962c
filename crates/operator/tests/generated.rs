//! The generated files are what the code describes.

#[test]
fn the_committed_crd_and_schema_are_current() {
    for (command, file) in [
        ("crd admissionpolicies", "crds/admissionpolicies.podusher.dev.yaml"),
        ("crd exemptions", "crds/exemptions.podusher.dev.yaml"),
        ("crd exemptionrequests", "crds/exemptionrequests.podusher.dev.yaml"),
        ("schema", "crates/cli/schema.graphql"),
    ] {
        let printed = std::process::Command::new(env!("CARGO_BIN_EXE_podusher"))
            .args(command.split(' '))
            .output()
            .unwrap();
        let committed = std::fs::read(format!("{}/../../{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(printed.stdout == committed, "{file}: run make generate");
    }
}
