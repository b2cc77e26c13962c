//! What the author of a rule with a slip is told, beside what Kubernetes tells the author of its own policies.

use podusher_e2e::{ControlPlane, POLICIES, Reply, items, pod, policy, says, wait};
use serde_json::{Value, json};

const KUBERNETES: &str = "/apis/admissionregistration.k8s.io";

/// A line is the place of an expression, and the expression.
fn rule(line: &str) -> Value {
    let (place, expression) = line.split_once(' ').unwrap();
    let named = json!([{"name": "it", "expression": expression}]);
    match place {
        "validation" => json!({"validations": [{"expression": expression}]}),
        "condition" => json!({"matchConditions": named, "validations": [{"expression": "true"}]}),
        "variable" => json!({"variables": named, "validations": [{"expression": "size(variables.it) > 0"}]}),
        "message" => json!({"validations": [{"expression": "true", "messageExpression": expression}]}),
        "apply" => {
            json!({"mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}]})
        }
        "patch" => json!({"mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}]}),
        other => panic!("no such place: {other}"),
    }
}

fn spec(line: &str) -> Value {
    let mut rule = rule(line);
    rule["name"] = "rule".into();
    json!({"rules": [rule]})
}

fn try_ours(cluster: &ControlPlane, line: &str) -> Reply {
    cluster.post(&format!("{POLICIES}?dryRun=All"), &policy("tried", &spec(line)))
}

/// Whether Kubernetes refuses it, or warns of it in the policy's status.
fn kubernetes_reports(cluster: &ControlPlane, name: &str, line: &str) -> bool {
    let mut spec = rule(line);
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    spec["matchConstraints"] = json!({"resourceRules": [pods]});
    let is_mutating = spec["mutations"].is_array();
    let mut path = format!("{KUBERNETES}/v1/validatingadmissionpolicies");
    if is_mutating {
        spec["reinvocationPolicy"] = "Never".into();
        path = format!("{KUBERNETES}/v1beta1/mutatingadmissionpolicies");
    }
    let reply = cluster.post(&path, &json!({"metadata": {"name": name}, "spec": spec}));
    if !reply.is_ok() {
        says(&reply.text, &["xpression"]);
        return true;
    }
    // A mutating policy has no status.
    let status = || cluster.get(&format!("{path}/{name}")).assert_ok()["status"].take();
    wait("Kubernetes' type check", || {
        is_mutating || status()["observedGeneration"] == 1
    });
    !items(&status()["typeChecking"]["expressionWarnings"]).is_empty()
}

#[test]
#[cfg_attr(not(mutating_admission_policy), ignore = "needs Kubernetes 1.34")]
fn every_mistake_is_reported_and_nothing_else() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&["--audit-interval=0s"]);
    let _checker = cluster.component(
        "kube-controller-manager",
        &["--controllers=validatingadmissionpolicy-status-controller"],
    );
    wait("the webhook for policies", || {
        !try_ours(&cluster, "validation objekt").is_ok()
    });
    let is_silent = |reply: &Reply| reply.is_ok() && reply.warnings.is_empty();

    let mistakes: Vec<_> = include_str!("mistakes.txt").lines().collect();
    let missed: Vec<_> = mistakes
        .iter()
        .filter(|line| is_silent(&try_ours(&cluster, line)))
        .collect();
    assert!(missed.is_empty(), "not reported: {missed:#?}");
    for line in include_str!("no_mistakes.txt").lines() {
        let reply = try_ours(&cluster, line);
        assert!(
            is_silent(&reply),
            "{line}: {:?} {}",
            reply.warnings,
            reply.json()["message"]
        );
    }

    let mut theirs = 0;
    for (index, line) in mistakes.iter().enumerate() {
        theirs += usize::from(kubernetes_reports(&cluster, &index.to_string(), line));
    }
    println!("Kubernetes reports {theirs} of {} mistakes", mistakes.len());
    // That shows that these are mistakes by its standard too, and that the list goes further.
    assert!((50..mistakes.len()).contains(&theirs), "{theirs}");
}

#[test]
fn a_slip_warns_and_a_result_of_the_wrong_type_refuses_unless_it_is_stored() {
    let cluster = ControlPlane::start();
    let never_bool = "validation object.spec.containers.filter(c, c.name == 'a')";
    cluster.namespace("old", &json!({"old": "true"}));
    let mut stored = spec(never_bool);
    stored["match"] = json!({"namespaceSelector": {"matchLabels": {"old": "true"}}});
    cluster.store_policy("stored", &stored);
    let _operator = cluster.operator(&[]);
    cluster.await_all_ready();
    cluster.await_reason("stored", "TypeChecked", "Mistakes");
    says(&cluster.try_pod("old", &pod("{}")).denial(), &["expected a bool"]);
    says(
        &try_ours(&cluster, never_bool).denial(),
        &["must give a bool", "use all() or exists()"],
    );

    let slip = cluster.post(
        POLICIES,
        &policy("slip", &spec("validation true &&\n !has(object.spec.hostNetwrok)")),
    );
    says(
        &slip.warnings.concat(),
        &[
            "spec.rules[0].validations[0].expression",
            "2:",
            "did you mean hostNetwork?",
        ],
    );
    cluster.await_reason("slip", "TypeChecked", "Mistakes");
    cluster.await_reason("slip", "Ready", "InForce");
    cluster.store_policy("slip", &spec("validation !has(object.spec.hostNetwork)"));
    cluster.await_reason("slip", "TypeChecked", "NoMistakes");
}
