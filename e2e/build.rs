//! Tells the tests which APIs `K8S_VERSION` has, so that a test of a newer one is reported as skipped.

fn main() {
    println!("cargo::rerun-if-env-changed=K8S_VERSION");
    println!("cargo::rustc-check-cfg=cfg(mutating_admission_policy, validating_admission_policy)");
    let minor = std::env::var("K8S_VERSION")
        .ok()
        .and_then(|version| version.split('.').nth(1)?.parse::<u32>().ok());
    if minor.is_none_or(|minor| minor >= 30) {
        println!("cargo::rustc-cfg=validating_admission_policy");
    }
    if minor.is_none_or(|minor| minor >= 34) {
        println!("cargo::rustc-cfg=mutating_admission_policy");
    }
}
