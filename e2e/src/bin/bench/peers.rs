//! Other ways to make the same changes to a Pod, each set up for one namespace.

use std::process::Command;

use podusher_e2e::{ControlPlane, MUTATING, NAMESPACE, Replica, VALIDATING, binary, free_port};
use serde_json::{Value, json};

use crate::work;

const API: &str = "/apis/admissionregistration.k8s.io";

/// The fastest form that we know, for the containers in `LIST`.
const AS_JSON_PATCH: &str = "
object.spec.LIST.transformList(i, c, has(c.securityContext)
  ? JSONPatch{op: 'add', path: '/spec/LIST/' + string(i) + '/securityContext/allowPrivilegeEscalation', value: false}
  : JSONPatch{op: 'add', path: '/spec/LIST/' + string(i) + '/securityContext', value: {'allowPrivilegeEscalation': false}})
+ object.spec.LIST.transformList(i, c, !('nvidia.com/gpu' in c.?resources.?limits.orValue({})), has(c.env)
  ? JSONPatch{op: 'add', path: '/spec/LIST/' + string(i) + '/env/-', value: {'name': 'NVIDIA_VISIBLE_DEVICES', 'value': 'void'}}
  : JSONPatch{op: 'add', path: '/spec/LIST/' + string(i) + '/env', value: [{'name': 'NVIDIA_VISIBLE_DEVICES', 'value': 'void'}]})";
const SCHEDULER_PATCH: &str = "object.spec.schedulerName == 'default-scheduler' ? [JSONPatch{op: 'add', path: '/spec/schedulerName', value: 'batch'}] : []";

/// Refuses a Pod whose fixes a later webhook has undone. It knows only the one variable.
const BACKSTOP: &str = "
object.spec.LIST.all(c, !c.?securityContext.?allowPrivilegeEscalation.orValue(true)
  && c.?env.orValue([]).map(e, e.name == 'NVIDIA_VISIBLE_DEVICES', e.?value.orValue('') == 'void')
    == ('nvidia.com/gpu' in c.?resources.?limits.orValue({}) ? [] : [true]))";

fn for_both_lists(expression: &str) -> [String; 2] {
    ["containers", "initContainers"].map(|list| expression.replace("LIST", list))
}

fn rules() -> Value {
    json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}])
}

/// `stem` is the path of a kind of in-tree policy, less its ending.
fn bind(cluster: &ControlPlane, stem: &str, side: &str, mut policy: Value, mut binding: Value) {
    policy["matchConstraints"] = json!({"namespaceSelector": work::side(cluster, side), "resourceRules": rules()});
    binding["policyName"] = side.into();
    for (ending, spec) in [("policies", policy), ("policybindings", binding)] {
        let object = json!({"metadata": {"name": side}, "spec": spec});
        cluster.post(&format!("{API}/{stem}{ending}"), &object).assert_ok();
    }
}

pub fn mutating_policy(cluster: &ControlPlane, side: &str) {
    let [regular, init] = for_both_lists(AS_JSON_PATCH);
    let patch = format!("{regular} + (has(object.spec.initContainers) ? {init} : []) + ({SCHEDULER_PATCH})");
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}});
    let policy = json!({"reinvocationPolicy": "Never", "mutations": [mutation]});
    bind(cluster, "v1beta1/mutatingadmission", side, policy, json!({}));
}

/// `further` are validations of the user's own, in the same policy.
pub fn backstop(cluster: &ControlPlane, side: &str, further: &[&str]) {
    let [regular, init] = for_both_lists(BACKSTOP);
    let mut validations =
        vec![json!({"expression": format!("{regular} && (!has(object.spec.initContainers) || {init})")})];
    validations.extend(further.iter().map(|expression| json!({"expression": expression})));
    let policy = json!({"validations": validations});
    bind(
        cluster,
        "v1/validatingadmission",
        side,
        policy,
        json!({"validationActions": ["Deny"]}),
    );
}

fn entry(cluster: &ControlPlane, side: &str, url: &str, authority: &str) -> Value {
    json!({
        "name": format!("{side}.example.com"), "rules": rules(), "namespaceSelector": work::side(cluster, side), "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "clientConfig": {"url": url, "caBundle": k8s_openapi::ByteString(authority.into())},
    })
}

fn register(cluster: &ControlPlane, kind: &str, side: &str, entry: &Value) {
    cluster
        .post(
            kind,
            &json!({"metadata": {"name": format!("bench-{side}")}, "webhooks": [entry]}),
        )
        .assert_ok();
}

pub fn webhook(cluster: &ControlPlane, side: &str, url: &str, authority: &str) {
    register(cluster, MUTATING, side, &entry(cluster, side, url, authority));
}

/// A validating entry whose match condition is just `false`, which is the least that any condition can cost.
pub fn empty_condition(cluster: &ControlPlane, side: &str, url: &str, authority: &str) {
    let mut entry = entry(cluster, side, url, authority);
    entry["matchConditions"] = json!([{"name": "never", "expression": "false"}]);
    register(cluster, VALIDATING, side, &entry);
}

/// A server that answers every review with the same patch, and its CA.
pub fn canned(cluster: &ControlPlane) -> (Replica, String) {
    let port = free_port();
    let server = cluster
        .spawn(Command::new(binary("canned-webhook")), port, port)
        .ready();
    (server, cluster.secret(NAMESPACE, "canned-webhook-cert", "ca.crt"))
}
