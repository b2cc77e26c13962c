//! Seeded policies and Pods that the API server accepts, made of the parts in `generated.yaml`.

use std::ops::Range;

use podusher_e2e::{Api, ControlPlane, items, text, yaml};
use podusher_engine::{
    FactKey, Policy, Protected, Snapshot, User,
    evaluate::{Attempt, Facts, Origin, Review},
};
use proptest::{prelude::Strategy, strategy::ValueTree, test_runner::TestRunner};
use serde_json::{Value, json};

pub struct Generator {
    parts: Value,
    changes: Vec<Value>,
    runner: TestRunner,
}

/// A namespace with policies of its own.
pub struct Tenant {
    pub name: String,
    namespace: Value,
    pub snapshot: Snapshot,
}

impl Generator {
    pub fn new() -> Self {
        let parts = yaml(include_str!("../../../crates/engine/tests/parts/generated.yaml"));
        let of_pod_security = yaml(include_str!("../../../crates/engine/tests/parts/pod_security.yaml"));
        let lists = of_pod_security.as_object().unwrap().values().chain([&parts["changes"]]);
        Self {
            changes: lists.flat_map(items).cloned().collect(),
            parts,
            runner: TestRunner::default(),
        }
    }

    fn number(&mut self, range: Range<usize>) -> usize {
        range.new_tree(&mut self.runner).unwrap().current()
    }

    fn one_of(&mut self, pointer: &str) -> Value {
        let choices = items(self.parts.pointer(pointer).unwrap()).to_vec();
        choices[self.number(0..choices.len())].clone()
    }

    /// Creates the namespace, and stores one or two policies for it. Each has the fields of `extra` too.
    pub fn tenant(&mut self, cluster: &ControlPlane, name: String, extra: &Value) -> Tenant {
        let is_odd = self.number(0..2) == 1;
        cluster.namespace(&name, &json!({"tenant": name, "odd": is_odd.to_string()}));
        let accounts = format!("/api/v1/namespaces/{name}/serviceaccounts");
        cluster
            .post(&accounts, &json!({"metadata": {"name": "agent"}}))
            .assert_ok();
        let mut policies = Vec::new();
        for number in 0..self.number(1..3) {
            let (policy, mut spec) = (format!("{name}-{number}"), self.policy(&name));
            json_patch::merge(&mut spec, extra);
            cluster.store_policy(&policy, &spec);
            policies.push(Policy::compile(&policy, &spec).into());
        }
        Tenant {
            namespace: cluster.get(&format!("/api/v1/namespaces/{name}")).assert_ok(),
            snapshot: Snapshot::new(policies, Protected::default()),
            name,
        }
    }

    fn policy(&mut self, namespace: &str) -> Value {
        let mut spec = json!({"match": {"namespaceSelector": {"matchLabels": {"tenant": namespace}}}});
        let exemptions = self.one_of("/exemptions").to_string().replace("NAMESPACE", namespace);
        let mut chosen = json!({"exemptions": yaml(&format!("[{exemptions}]"))[0]});
        chosen["match"]["podSelector"] = self.one_of("/podSelectors");
        let features: Vec<_> = self.parts["features"].as_object().unwrap().keys().cloned().collect();
        for feature in features {
            chosen["features"][&feature] = self.one_of(&format!("/features/{feature}"));
        }
        // Claims are matched by their namespace alone.
        if !chosen["features"]["accelerators"]["claims"].is_null() {
            chosen["match"]["podSelector"] = Value::Null;
        }
        // This leaves out what came out null.
        json_patch::merge(&mut spec, &chosen);
        spec
    }

    /// Someone who may create Pods.
    pub fn requester(&mut self, cluster: &ControlPlane) -> (Api, User) {
        let names = self.one_of("/requesters");
        let mut names = items(&names).iter().map(|name| text(name).to_owned());
        let user = User {
            username: names.next().unwrap(),
            groups: names.chain(["system:masters".to_owned()]).collect(),
            ..User::default()
        };
        (cluster.as_user(&user.username, &user.groups), user)
    }

    pub fn pod(&mut self, changes: Range<usize>) -> Value {
        let container = |name| json!([{"name": name, "image": "app"}]);
        let spec = json!({"automountServiceAccountToken": false, "initContainers": container("init"), "containers": container("main")});
        let mut pod = json!({"metadata": {"name": "pod"}, "spec": spec});
        self.change(&mut pod, changes);
        pod
    }

    pub fn change(&mut self, pod: &mut Value, times: Range<usize>) {
        for _ in 0..self.number(times) {
            let place = ["/spec/containers/0", "/spec/initContainers/0"][self.number(0..2)];
            let choice = self.number(0..self.changes.len());
            let change = &self.changes[choice];
            for (part, place) in [("pod", ""), ("container", place)] {
                if let Some(patch) = change.get(part) {
                    json_patch::merge(pod.pointer_mut(place).unwrap(), patch);
                }
            }
            if let Some(entry) = change.get("env") {
                let env = &mut pod.pointer_mut(place).unwrap()["env"];
                *env = items(env).iter().chain([entry]).cloned().collect();
            }
        }
    }
}

impl Tenant {
    /// Has the engine answer for a new Pod. The cluster holds no Node and no network.
    pub fn ask<T>(&self, user: &User, pod: &Value, evaluate: impl Fn(&Snapshot, Review<'_>) -> Attempt<T>) -> T {
        let origin = Origin::Requested(user.clone());
        let review = Review::creation(&self.name, &origin, pod, jiff::Timestamp::now());
        let mut facts = Facts::default();
        facts.assume(FactKey::Namespace(self.name.clone()), Some(&self.namespace));
        loop {
            match evaluate(&self.snapshot, review.knowing(&facts)) {
                Attempt::Decided(answer) => return answer,
                Attempt::NeedsFacts(missing, _) => missing.0.into_iter().for_each(|key| facts.assume(key, None)),
                Attempt::NeedsTime => panic!("it was given the full effort"),
            }
        }
    }
}
