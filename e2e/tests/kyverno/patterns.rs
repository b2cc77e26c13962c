//! Generated patterns and Pods. `PATTERN_SEEDS` asks for more rounds than one.

use podusher_e2e::{
    items,
    kyverno::{Trial, classic},
    yaml,
};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};

use crate::whole_pod;

const PATTERNS: usize = 60;
const PODS: usize = 16;
const ANCHORS: [&str; 5] = ["", "=", "X", "<", "^"];

/// Walks `fields.yaml`, which has the shape of a Pod.
struct Generator(TestRng);

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn one_of(&mut self, choices: &Value) -> Value {
        items(choices)[self.below(items(choices).len())].clone()
    }

    fn value(&mut self, shape: &Value) -> Value {
        match shape {
            Value::Array(item) => {
                let mut list = Vec::new();
                for number in 0..=self.below(2) {
                    list.push(self.value(&item[0]));
                    list[number]["name"] = format!("n{}", self.0.next_u32()).into();
                }
                list.into()
            }
            Value::Object(leaf) if leaf.contains_key("values") => self.one_of(&leaf["values"]),
            _ => {
                let mut fields = json!({});
                for (key, inner) in shape.as_object().unwrap() {
                    if ["spec", "containers", "image"].contains(&key.as_str()) || self.below(4) > 0 {
                        fields[key] = self.value(inner);
                    }
                }
                fields
            }
        }
    }

    fn pattern(&mut self, shape: &Value) -> Value {
        match shape {
            Value::Array(item) => json!([self.pattern(&item[0])]),
            Value::Object(leaf) if leaf.contains_key("values") => self.one_of(&leaf["patterns"]),
            _ => {
                let mut members: Vec<_> = shape.as_object().unwrap().iter().collect();
                let mut fields = json!({});
                for _ in 0..members.len().min(1 + self.below(3) / 2 + self.below(2)) {
                    let (key, inner) = members.remove(self.below(members.len()));
                    let key = match ANCHORS.get(self.below(12)) {
                        Some(&"^") if !inner.is_array() => format!("=({key})"),
                        Some(anchor) => format!("{anchor}({key})"),
                        None if self.below(3) == 0 => format!("=({key})"),
                        None => key.clone(),
                    };
                    fields[key] = self.pattern(inner);
                }
                fields
            }
        }
    }
}

#[test]
fn generated_patterns_give_kyvernos_verdicts() {
    let shape = yaml(include_str!("fields.yaml"));
    for seed in 0..std::env::var("PATTERN_SEEDS").map_or(1, |count| count.parse().unwrap()) {
        let mut generator = Generator(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
        let pods: Vec<_> = (0..PODS)
            .map(|number| whole_pod(&format!("pod{number}"), &generator.value(&shape)))
            .collect();
        let mut policies = Vec::new();
        for number in 0..PATTERNS {
            let validate = match number % 5 {
                0 => json!({"anyPattern": [generator.pattern(&shape), generator.pattern(&shape)]}),
                _ => json!({"pattern": generator.pattern(&shape)}),
            };
            policies.push(classic(&format!("p{number}"), &json!({"validate": validate})));
        }

        let trial = Trial::new(&policies, &pods);
        let notes = trial.import().stderr;
        assert!(!notes.contains(": check "), "{notes}");
        let (ours, kyvernos) = (trial.our_denials(), trial.kyvernos_report());
        let (mut compared, mut denied) = (0, 0);
        for (number, policy) in policies.iter().enumerate() {
            let name = format!("p{number}");
            if kyvernos.invalid.contains(&name) || notes.contains(&format!("\"{name}\" was not carried over")) {
                continue;
            }
            for (number, pod) in pods.iter().enumerate() {
                let [by_us, by_kyverno] = [&ours, &kyvernos.denials].map(|denials| {
                    denials
                        .get(&format!("pod{number}"))
                        .is_some_and(|names| names.contains(&name))
                });
                assert_eq!(
                    by_us, by_kyverno,
                    "seed {seed}: {}\n{pod}",
                    policy["spec"]["rules"][0]["validate"]
                );
                compared += 1;
                denied += usize::from(by_us);
            }
        }
        println!("seed {seed}: of {compared} verdicts, {denied} deny");
        assert!(compared > PATTERNS * PODS * 2 / 3 && denied > compared / 5 && denied < compared * 4 / 5);
    }
}
