//! What verifying images costs: the first time against cosign, and then against a policy without the feature.

use podusher_e2e::{ControlPlane, Registry, review};
use serde_json::{Value, json};

use crate::{cpu::cpu_of, median, milliseconds, report, work};

const IMAGES: usize = 7;
const PODS: usize = 1000;

fn pod_of(image: &str) -> Value {
    let mut pod = work::pod(3);
    for container in pod["spec"]["containers"].as_array_mut().unwrap() {
        container["image"] = image.into();
    }
    pod
}

pub fn compare() {
    let registry = Registry::start();
    for number in 0..=IMAGES {
        let name = format!("app{number}");
        registry.vouch(
            "sign",
            "good",
            &name,
            &registry.push(&name, r#"{"Env":["PATH=/bin","NVIDIA_VISIBLE_DEVICES=all"]}"#),
        );
    }
    let image = |number: usize| format!("{}/app{number}:v1", registry.host);
    let clusters = [(); 2].map(|()| ControlPlane::start());
    let [without, with] = clusters
        .each_ref()
        .map(|cluster| cluster.operator(&[&format!("--registry-plain-http={}", registry.host)]));
    let usual = review(&clusters[0].try_pod("default", &pod_of(&image(IMAGES))).assert_ok());
    let mut policy = work::policy(&json!({}));
    clusters[0].apply_policy("one", &policy.to_string());
    policy["features"]["images"] =
        json!({"allow": [{"prefix": registry.host, "signers": [{"key": registry.public_key("good")}]}]});
    clusters[1].apply_policy("one", &policy.to_string());

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for image in (0..IMAGES).map(image) {
        ours.push(milliseconds(|| {
            drop(clusters[1].try_pod("default", &pod_of(&image)).assert_ok())
        }));
        theirs.push(milliseconds(|| {
            drop(
                registry
                    .cosign(&format!("verify --key good.pub --insecure-ignore-tlog {image}"))
                    .assert_ok(),
            )
        }));
    }
    let (ours, theirs) = (median(ours), median(theirs));
    println!("a Pod's whole admission, with a new image: {ours:.1} ms; cosign verify: {theirs:.1} ms");
    report("a first verification against cosign's", ours / theirs, 0.5);

    for cluster in &clusters {
        work::many(PODS, |_| {
            drop(cluster.try_pod("default", &pod_of(&image(IMAGES))).assert_ok())
        });
    }
    let count = |words: &str| f64::from(u32::try_from(registry.count_requests(words)).unwrap());
    println!(
        "requests for the tag of 1,000 Pods: {}",
        count(&format!("HEAD /v2/app{IMAGES}/"))
    );
    report(
        "fetches of their image's content, against those for one Pod",
        count(&format!("GET /v2/app{IMAGES}/")) / count("GET /v2/app0/"),
        1.0,
    );

    let [plain, cached] = cpu_of([
        (&without, &clusters[0].direct(&without), &usual),
        (&with, &clusters[1].direct(&with), &usual),
    ]);
    println!("without the feature: {plain:.0} µs; with a cached image: {cached:.0} µs");
    report("CPU for a cached review against one without", cached / plain, 1.25);
    report("MiB without the feature", without.memory("VmHWM"), 24.0);
    report("MiB with it", with.memory("VmHWM"), 32.0);
}
