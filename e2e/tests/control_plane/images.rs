//! The image guard, against a real registry and the real cosign.

use k8s_openapi::ByteString;
use podusher_e2e::{
    ControlPlane, PROVENANCE, Registry, Replica, Reply, deployment, items, pod, policy, repository, says, text, wait,
    wait_for, yaml,
};
use serde_json::{Value, json};

use crate::other_webhooks::neighbour;

const LEGACY: &str = "sign --new-bundle-format=false";
const ISSUER: &str = "https://issuer.example";
const SUBJECT: &str = "https://git.example/acme/app/.github/workflows/release.yml@refs/tags/v1";

fn start() -> (Registry, ControlPlane, Replica) {
    let (registry, cluster) = (Registry::start(), ControlPlane::start());
    let operator = cluster.operator(&[
        &format!("--registry-plain-http={}", registry.host),
        "--webhook-timeout=30s",
    ]);
    (registry, cluster, operator)
}

pub fn pod_of(image: &str) -> Value {
    let mut pod = pod("{}");
    pod["spec"]["containers"][0]["image"] = image.into();
    pod
}

fn image_in(reply: &Reply) -> Value {
    reply.assert_ok()["spec"]["containers"][0]["image"].take()
}

fn signed_by_good(registry: &Registry) -> Value {
    json!({"features": {"images": {"allow": [{"prefix": registry.host, "signers": [{"key": registry.public_key("good")}]}]}}})
}

/// Returns their names.
fn push_images_for_keys(registry: &Registry) -> Vec<&'static str> {
    let plans: [(_, &[_]); 10] = [
        ("unsigned", &[]),
        ("bundle", &[("sign", "good")]),
        ("legacy", &[(LEGACY, "good")]),
        ("other-key", &[("sign", "other"), (LEGACY, "other")]),
        ("both-keys", &[("sign", "other"), ("sign", "good")]),
        ("attested", &[("sign", "good"), ("attest", "good")]),
        (
            "legacy-attested",
            &[(LEGACY, "good"), ("attest --new-bundle-format=false", "good")],
        ),
        ("attested-by-other", &[("sign", "good"), ("attest", "other")]),
        ("attested-only", &[("attest", "good")]),
        ("hidden-by-stranger", &[(LEGACY, "good"), ("sign", "other")]),
    ];
    for (name, steps) in plans {
        let digest = registry.push(name, "{}");
        steps
            .iter()
            .for_each(|(how, key)| registry.vouch(how, key, name, &digest));
    }
    // A good signature, hung on another image of its repository.
    let signed = registry.push("moved", "{}");
    registry.vouch(LEGACY, "good", "moved", &signed);
    let tag = |digest: &str| format!("{}.sig", digest.replace(':', "-"));
    let hex = std::fs::read_to_string(registry.file(format!(
        "docker/registry/v2/repositories/moved/_manifests/tags/{}/current/link",
        tag(&signed)
    )))
    .unwrap();
    let data = registry.file(format!(
        "docker/registry/v2/blobs/sha256/{}/{}/data",
        &hex[7..9],
        &hex[7..]
    ));
    let other = registry.push("moved", r#"{"User":"1"}"#);
    registry.manifest("moved", &tag(&other), &std::fs::read_to_string(data).unwrap());
    plans.iter().map(|(name, _)| *name).chain(["moved"]).collect()
}

fn push_keyless_images(registry: &Registry) -> String {
    let read = |name: &str| std::fs::read_to_string(repository("e2e/tests/control_plane/keyless").join(name)).unwrap();
    let images: Value = serde_json::from_str(&read("images.json")).unwrap();
    for (name, content) in images.as_object().unwrap() {
        for blob in items(&content["blobs"]) {
            registry.blob(name, "", &serde_json::from_value::<ByteString>(blob.clone()).unwrap().0);
        }
        for pair in items(&content["manifests"]) {
            registry.manifest(name, text(&pair[0]), text(&pair[1]));
        }
    }
    std::fs::write(registry.file("root.json"), read("trusted_root.json")).unwrap();
    read("trusted_root.json")
}

#[test]
fn every_verdict_is_cosigns_but_for_two_where_cosign_errs() {
    let (registry, cluster, _operator) = start();
    let names = push_images_for_keys(&registry);
    let root = push_keyless_images(&registry);
    let mut keys = Vec::new();
    for (name, algorithm, hash) in [
        ("rsa", "RSA -pkeyopt rsa_keygen_bits:3072", "sha256"),
        ("p384", "EC -pkeyopt ec_paramgen_curve:P-384", "sha384"),
    ] {
        let mut openssl = std::process::Command::new("openssl");
        openssl
            .args(["genpkey", "-algorithm"])
            .args(algorithm.split(' '))
            .arg("-out")
            .arg(registry.file("private.pem"));
        podusher_e2e::run(&mut openssl, "").assert_ok();
        registry
            .cosign(&format!("import-key-pair --key private.pem --output-key-prefix {name}"))
            .assert_ok();
        registry.vouch("sign", name, name, &registry.push(name, "{}"));
        keys.push((
            json!({"key": registry.public_key(name)}),
            format!("--key {name}.pub --insecure-ignore-tlog --signature-digest-algorithm {hash}"),
            vec![name, "bundle"],
        ));
    }
    let by_identity = |subject: &str, issuer: &str| {
        let flags = format!(
            "--trusted-root root.json --certificate-oidc-issuer {issuer} --certificate-identity-regexp ^{}$",
            subject.replace('*', ".*")
        );
        (
            json!({"issuer": issuer, "subject": subject}),
            flags,
            vec!["keyless", "keyless-legacy"],
        )
    };
    let signers = [
        (
            json!({"key": registry.public_key("good")}),
            "--key good.pub --insecure-ignore-tlog".to_owned(),
            names,
        ),
        by_identity(SUBJECT, ISSUER),
        by_identity("https://git.example/acme/*", ISSUER),
        by_identity("https://git.example/acme", ISSUER),
        by_identity(SUBJECT, "https://other.example"),
    ];

    let (mut differences, mut admitted) = (Vec::new(), 0);
    for (signer, flags, names) in signers.into_iter().chain(keys) {
        for attestations in [&[][..], &[PROVENANCE]] {
            let source = json!({"prefix": registry.host, "signers": [signer], "attestations": attestations});
            cluster.apply_policy(
                "p",
                &json!({"features": {"images": {"allow": [source], "trustedRoot": root}}}).to_string(),
            );
            for name in &names {
                let image = format!("{}/{name}:v1", registry.host);
                let accepts = |command: &str| registry.cosign(&format!("{command} {flags} {image}")).code == Some(0);
                let theirs = (attestations.is_empty() || accepts(&format!("verify-attestation --type {PROVENANCE}")))
                    && accepts("verify");
                let reply = cluster.try_pod("default", &pod_of(&image));
                if !reply.is_ok() {
                    says(&reply.denial(), &[&image, "get one from"]);
                }
                admitted += usize::from(reply.is_ok());
                if reply.is_ok() != theirs {
                    differences.push((*name, reply.is_ok()));
                }
            }
        }
    }
    // cosign takes any bundled attestation for a signature, and a stranger's bundle hides a good signature from it.
    assert_eq!(
        differences,
        [
            ("attested-only", false),
            ("hidden-by-stranger", true),
            ("attested-only", false)
        ]
    );
    assert_eq!(admitted, 17);

    let public = json!({"prefix": registry.host, "signers": [{"issuer": ISSUER, "subject": SUBJECT}]});
    cluster.apply_policy("p", &json!({"features": {"images": {"allow": [public]}}}).to_string());
    let denial = cluster
        .try_pod("default", &pod_of(&format!("{}/keyless:v1", registry.host)))
        .denial();
    says(&denial, &["could not be evaluated", "set trustedRoot"]);
}

#[test]
fn a_pod_runs_what_was_verified_wherever_and_whenever_it_names_an_image() {
    let (registry, cluster, operator) = start();
    let [app, next, unsigned] =
        ["app", "next", "unsigned"].map(|name| (format!("{}/{name}:v1", registry.host), registry.push(name, "{}")));
    for (name, (_, digest)) in [("app", &app), ("next", &next)] {
        registry.vouch("sign", "good", name, digest);
    }
    let pinned = |(image, digest): &(String, String)| format!("{image}@{digest}");
    cluster.apply_policy("p", &signed_by_good(&registry).to_string());
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| assert_eq!(image_in(&cluster.try_pod("default", &pod_of(&app.0))), pinned(&app)));
        }
    });
    assert_eq!(registry.count_requests("/app/blobs/"), 1);
    cluster.create_pod("default", &pod_of(&app.0)).assert_ok();

    // The tag moves to something that nobody signed.
    registry.push("app", r#"{"User":"0"}"#);
    let path = "/api/v1/namespaces/default/pods/pod";
    let set_image = |image: &str| {
        cluster.patch(
            path,
            &json!([{"op": "add", "path": "/spec/containers/0/image", "value": image}]),
        )
    };
    let mut another = pod_of(&app.0);
    another["metadata"]["name"] = "another".into();
    wait("the tag's new digest", || {
        let reply = cluster.try_pod("default", &another);
        assert!(reply.is_denied() || image_in(&reply) == pinned(&app));
        reply.is_denied()
    });
    assert_eq!(image_in(&set_image(&app.0)), pinned(&app));
    says(
        &set_image(&unsigned.0).denial(),
        &["has no signature", "the key that ends in"],
    );
    set_image(&format!("{}@{}", app.0, unsigned.1)).denial();
    assert_eq!(image_in(&set_image(&next.0)), pinned(&next));
    let debug = |image: &str| {
        let patch = json!({"spec": {"ephemeralContainers": [{"name": "shell", "image": image}]}});
        cluster.patch(&format!("{path}/ephemeralcontainers?dryRun=All"), &patch)
    };
    debug(&unsigned.0).denial();
    assert_eq!(
        debug(&next.0).assert_ok()["spec"]["ephemeralContainers"][0]["image"],
        pinned(&next)
    );

    let template = deployment("web", &pod_of(&unsigned.0));
    let applied = cluster.post("/apis/apps/v1/namespaces/default/deployments", &template);
    assert_eq!(
        applied.assert_ok()["spec"]["template"]["spec"]["containers"][0]["image"],
        unsigned.0
    );
    says(&applied.warnings.concat(), &["has no signature"]);
    says(&operator.log(), &["images/signature"]);

    let _injector = neighbour(&cluster, "z-mesh", &json!({}), |pod| {
        let sidecar = json!({"name": "proxy", "image": pod["metadata"]["annotations"]["sidecar"]});
        if sidecar["image"].is_null() {
            json!([])
        } else {
            json!([{"op": "add", "path": "/spec/containers/-", "value": sidecar}])
        }
    });
    let with_sidecar = |image: &str| {
        let mut pod = pod_of(&next.0);
        pod["metadata"] = json!({"name": "meshed", "annotations": {"sidecar": image}});
        cluster.try_pod("default", &pod)
    };
    wait("the injector", || with_sidecar(&unsigned.0).is_denied());
    assert_eq!(
        with_sidecar(&next.0).assert_ok()["spec"]["containers"][1]["image"],
        pinned(&next)
    );
}

#[test]
fn what_an_image_itself_asks_for_is_judged_on_every_platform_and_in_every_forecast() {
    let (registry, cluster, operator) = start();
    registry.push(
        "stock",
        r#"{"User":"1000:1000","Env":["NVIDIA_VISIBLE_DEVICES=all","NVIDIA_DRIVER_CAPABILITIES=all"]}"#,
    );
    registry.push("root", "{}");
    registry.push("odd", r#"{"User":"1000","eNV":["NVIDIA_IMEX_CHANNELS=0"]}"#);
    let children = [r#"{"User":"1"}"#, r#"{"Env":["NVIDIA_IMEX_CHANNELS=hush"]}"#]
        .map(|settings| registry.image("multi", "child", settings, &[0; 1024]));
    let index =
        json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": children});
    registry.manifest("multi", "v1", &index.to_string());
    let named = |name: &str| pod_of(&format!("{}/{name}:v1", registry.host));
    let mut older = named("multi");
    older["metadata"]["name"] = "older".into();
    cluster.create_pod("default", &older).assert_ok();

    let mut spec =
        yaml("{features: {accelerators: {}, podSecurity: {level: Restricted}}, grants: {from: [images/variable]}}");
    spec["features"]["images"] = json!({"allow": [{"prefix": registry.host}]});
    let file = cluster.file("p.json");
    std::fs::write(&file, policy("p", &spec).to_string()).unwrap();
    let plugin =
        |words: &str, input: &str| cluster.plugin(&format!("{words} --registry-plain-http={}", registry.host), input);
    says(
        &plugin(&format!("preview -f {}", file.display()), "").assert_ok(),
        &["older", "NVIDIA_IMEX_CHANNELS"],
    );
    let (test, requests) = (format!("test -p {} -", file.display()), registry.count_requests(""));
    says(
        &plugin(&test, &older.to_string()).assert_ok(),
        &["Assumed that the images in"],
    );
    assert_eq!(registry.count_requests(""), requests);
    assert_eq!(plugin(&format!("{test} --online"), &older.to_string()).code, Some(1));

    cluster.apply_policy("p", &spec.to_string());
    cluster.try_pod("default", &named("stock")).assert_ok();
    for (name, words) in [
        ("multi", "sets \"NVIDIA_IMEX_CHANNELS\""),
        ("odd", "repeats the key Env"),
        ("root", "set securityContext.runAsUser"),
        ("absent", "does not have"),
    ] {
        let denial = cluster.try_pod("default", &named(name)).denial();
        says(&denial, &[words]);
        assert!(!denial.contains("hush"));
    }
    wait_for("the audit", &json!(1), || cluster.status("p")["audit"]["denied"].take());
    says(
        &plugin("doctor", "").stdout,
        &[&format!("the policy p asks {}", registry.host)],
    );
    assert!(operator.probes.metric(&["registry_lookups_total", "fetched"]) > 0.0);
    plugin("request imex -f - --reason test", &named("multi").to_string()).assert_ok();
    plugin("approve imex --yes", "").assert_ok();
    wait("the exemption", || cluster.try_pod("default", &named("multi")).is_ok());
}
