//! Quantities, which the engine must store as the API server does.

use podusher_e2e::{ControlPlane, pod};
use podusher_engine::canonical_quantity;
use serde_json::json;

#[test]
fn each_spelling_is_stored_as_the_api_server_stores_it() {
    let cluster = ControlPlane::start();
    let numbers = [
        "0",
        "1",
        "+1",
        "01",
        "8",
        "1.",
        "1.0",
        "1.500",
        "0.5",
        "1000",
        "1001",
        "1024",
        "0.0001",
        "123456789012345678901",
    ];
    let suffixes = ["", "m", "u", "k", "E", "Ki", "Gi", "Ei", "e0", "e3", "E4", "e-3", "e+6"];
    let mut faults = Vec::new();
    for number in numbers {
        let spellings = suffixes.map(|suffix| format!("{number}{suffix}"));
        let mut sent = pod("{}");
        let containers = spellings.iter().zip(0..).map(|(spelling, index)| {
            json!({"name": format!("c{index}"), "image": "app", "resources": {"limits": {"memory": spelling}}})
        });
        sent["spec"]["containers"] = containers.collect();
        let stored = cluster.try_pod("default", &sent).assert_ok();
        for (index, spelling) in spellings.iter().enumerate() {
            let theirs = &stored["spec"]["containers"][index]["resources"]["limits"]["memory"];
            let ours = canonical_quantity(&json!(spelling));
            if *theirs != json!(ours) {
                faults.push(format!("{spelling} is stored as {theirs}, not {ours:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
