//! `report` and `preview`, in each of their forms.

use podusher_e2e::{ControlPlane, pod, policy, privileged_pod, says, yaml};
use serde_json::{Value, json};

const MARKUP: &str = "=cmd()<script>alert(1)</script><img src=x>";

fn tenants() -> Value {
    let rule = json!({"name": "owner", "validations": [{
        "expression": "!has(object.spec.hostname)",
        "messageExpression": "namespaceObject.metadata.annotations.owner",
    }]});
    let exemptions = json!([
        {"name": "agents", "from": ["*"], "namespaces": ["agents"], "expires": "2099-01-01T00:00:00Z"},
        {"name": "old", "from": ["*"], "namespaces": ["gone"], "expires": "2020-01-01T00:00:00Z", "reason": MARKUP},
    ]);
    json!({"mode": "Audit", "features": {"securityContext": {}}, "rules": [rule], "exemptions": exemptions})
}

#[test]
fn every_form_counts_the_same_pods_and_keeps_names_as_text() {
    let cluster = ControlPlane::start();
    let sound = pod("securityContext: {allowPrivilegeEscalation: false}");
    let mut named = sound.clone();
    named["spec"]["hostname"] = "host".into();
    let pods = [
        ("default", "pass", sound.clone()),
        ("default", "web-1", pod("{}")),
        ("default", "web-2", pod("{}")),
        ("default", "marked", named),
        ("agents", "exempt", privileged_pod()),
        ("agents", "modest", sound),
    ];
    for (namespace, name, mut pod) in pods {
        cluster.namespace(namespace, &Value::Null);
        pod["metadata"]["name"] = name.into();
        if name.starts_with("web") {
            let owner = json!({"apiVersion": "a/v1", "kind": MARKUP, "name": "web", "uid": "1", "controller": true});
            pod["metadata"]["ownerReferences"] = json!([owner]);
        }
        cluster.create_pod(namespace, &pod).assert_ok();
    }
    let annotation = json!({"metadata": {"annotations": {"owner": MARKUP}}});
    cluster.patch("/api/v1/namespaces/default", &annotation).assert_ok();
    cluster.store_policy("tenants", &tenants());
    let report = |flags: &str| cluster.plugin(&format!("report {flags}"), "").assert_ok();

    let data = yaml(&report("-o json"));
    assert_eq!(
        data["totals"],
        yaml("{pods: 6, pass: 2, changed: 2, denied: 1, exempt: 1, errors: 0}")
    );
    let exemptions = &data["exemptions"];
    assert_eq!(
        json!([exemptions[0]["expired"], exemptions[1]["pods"]]),
        json!([true, 1])
    );
    assert_eq!(yaml(&report("-o json -n agents"))["totals"]["pods"], 2);
    says(
        &report(""),
        &[
            "default/marked: policy tenants",
            "2020-01-01T00:00:00Z (expired)",
            "2 pass, 2 would be changed",
        ],
    );
    says(
        &report("-o csv"),
        &[
            "agents,exempt,Pod/exempt,tenants,exempt,agents,2099-01-01",
            "default,web-1,'=cmd()",
            "old,2020-01-01T00:00:00Z,'=cmd()",
        ],
    );
    let page = report("-o html");
    assert_eq!(page.matches("&lt;script&gt;").count(), 2);
    assert!(
        !page.contains("<script") && !page.contains("<img") && !page.contains("http:"),
        "{page}"
    );

    let draft = policy("tenants", &tenants()).to_string();
    let preview = |flags: &str| cluster.plugin(&format!("preview -f - {flags}"), &draft).assert_ok();
    says(
        &preview("--group-by owner"),
        &["/web, 2 Pods such as web-1: policy tenants would change it"],
    );
    assert!(preview("--group-by namespace").starts_with("default, 1 Pod such as marked: policy tenants would deny it"));
    assert!(!preview("--only denied").contains("web-1"));
    says(
        &cluster.plugin("doctor -o html", "").assert_failed(),
        &["-o json or -o yaml"],
    );
}
