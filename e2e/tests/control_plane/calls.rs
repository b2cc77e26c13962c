//! Which new Pods the API server calls for. With no replica to answer, a call shows as a failure.

use podusher_e2e::{
    ControlPlane, MUTATING, POLICIES, Reply, VALIDATING, free_port, heavy, items, pod, privileged_pod, says, text,
    wait, yaml,
};
use podusher_engine::evaluate::{self, Effort};
use serde_json::{Value, json};

use crate::{GUARD, generated::Generator};

const PODS: usize = 5000;
/// Few enough that their entries fit the cap with all of their conditions.
const TENANTS_AT_ONCE: usize = 4;
const ROUNDS: usize = 12;

fn was_called(reply: &Reply) -> bool {
    reply.text.contains("failed calling webhook")
}

/// Copies the validating entries for new Pods to a configuration of their own, which calls a port that is closed.
fn copy_validating_entries(cluster: &ControlPlane, name: &str, closed_port: u16) {
    let mut entries = items(&cluster.get(&format!("{VALIDATING}/podusher")).assert_ok()["webhooks"]).to_vec();
    entries.retain(|entry| text(&entry["name"]).starts_with("pods"));
    for entry in &mut entries {
        entry["clientConfig"]["url"] = format!("https://127.0.0.1:{closed_port}").into();
    }
    cluster
        .post(VALIDATING, &json!({"metadata": {"name": name}, "webhooks": entries}))
        .assert_ok();
}

/// Leaves only the copies, and waits until the API server has noticed.
fn unregister(cluster: &ControlPlane, namespace: &str) {
    for kind in [VALIDATING, MUTATING] {
        cluster.delete(&format!("{kind}/podusher")).assert_ok();
    }
    let ours = cluster.get(MUTATING).assert_ok();
    assert!(items(&ours["items"]).is_empty());
    wait("the mutating entries to go", || {
        !cluster.try_pod(namespace, &privileged_pod()).text.contains("/mutate")
    });
}

#[test]
fn the_validating_call_is_skipped_only_where_the_engine_finds_nothing() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&["--audit-interval=0s"]);
    let (mut generator, mut tenants, closed_port) = (Generator::new(), Vec::new(), free_port());
    for round in 0..ROUNDS {
        cluster.delete(POLICIES).assert_ok();
        for number in 0..TENANTS_AT_ONCE {
            let extra = json!({"standby": number % 2 == 0});
            tenants.push(generator.tenant(&cluster, format!("t{round}-{number}"), &extra));
        }
        cluster.await_all_ready();
        copy_validating_entries(&cluster, &format!("round{round}"), closed_port);
    }
    drop(operator);
    unregister(&cluster, &tenants.last().unwrap().name);

    let (mut skipped, mut called) = (0, 0);
    for tenant in tenants.iter().cycle() {
        if skipped + called == PODS {
            break;
        }
        // A Pod that has been fixed, and perhaps changed again by a later webhook, is the likeliest to slip through.
        let ((client, user), written) = (generator.requester(&cluster), generator.pod(0..2));
        let mut pod = tenant
            .ask(&user, &written, |snapshot, review| {
                evaluate::mutate(snapshot, review, Effort::Full)
            })
            .pod;
        generator.change(&mut pod, 0..3);
        let reply = client.try_pod(&tenant.name, &pod);
        if was_called(&reply) {
            called += 1;
        } else if reply.json()["reason"] != "Invalid" {
            skipped += 1;
            let admitted = reply.assert_ok();
            let decision = tenant.ask(&user, &admitted, |snapshot, review| {
                evaluate::validate(snapshot, &review, Effort::Full)
            });
            assert!(
                decision.findings.is_empty(),
                "{}: {pod}\n{:?}",
                tenant.name,
                decision.denial()
            );
        }
    }
    println!("of {PODS} Pods, {skipped} were spared the call");
    assert!(skipped > PODS / 4 && called > PODS / 4);
}

/// A Pod that the policy of the next test settles, with these variables and limits in each container.
fn hardened(containers: usize, variables: &[String], limits: &[String]) -> Value {
    let mut env = yaml(
        "[{name: NVIDIA_VISIBLE_DEVICES, value: void}, {name: AMD_VISIBLE_DEVICES, value: none}, \
         {name: HABANA_VISIBLE_DEVICES, value: none}, {name: ASCEND_VISIBLE_DEVICES, value: void}, \
         {name: IX_VISIBLE_DEVICES, value: void}]",
    );
    env.as_array_mut()
        .unwrap()
        .extend(variables.iter().map(|name| json!({"name": name})));
    let limits: Value = limits.iter().map(|name| (name.clone(), 1)).collect();
    let mut pod = heavy::pod_of_containers(containers);
    for container in pod["spec"]["containers"].as_array_mut().unwrap() {
        container["env"] = env.clone();
        container["resources"]["limits"] = limits.clone();
        container["securityContext"]["allowPrivilegeEscalation"] = false.into();
    }
    pod
}

#[test]
fn a_huge_pod_causes_a_call_and_the_costliest_small_one_no_error() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    let schemes =
        ["kai", "hami", "volcano", "koordinator", "gpushare", "ascendVolcano"].map(|name| json!({"scheme": name}));
    let accelerators =
        json!({"vendors": ["nvidia", "amd", "gaudi", "ascend", "iluvatar"], "sharing": schemes, "envFrom": "Deny"});
    let features = json!({"securityContext": {}, "podSecurity": {}, "accelerators": accelerators});
    let exemptions = [json!({"name": "e", "from": ["*"], "groups": ["ops"]})];
    cluster.apply_policy(
        "p",
        &json!({"features": features, "exemptions": exemptions}).to_string(),
    );
    copy_validating_entries(&cluster, "copy", free_port());
    drop(operator);
    unregister(&cluster, "default");

    let names = |count: usize, stem: &str| (0..count).map(|number| format!("{stem}{number}")).collect::<Vec<_>>();
    let annotated = |count: usize, stem: &str| {
        let mut pod = hardened(1, &[], &[]);
        pod["metadata"]["annotations"] = names(count, stem).into_iter().map(|key| (key, "")).collect();
        pod
    };
    for huge in [
        hardened(1000, &[], &[]),
        hardened(1, &names(5000, "V"), &[]),
        annotated(20_000, "a"),
    ] {
        says(&cluster.try_pod("default", &huge).text, &["failed calling webhook"]);
    }
    let longest_key = format!("{}com/{}", "abcdefghi.".repeat(24), "a".repeat(60));
    for costly in [
        hardened(1, &names(507, &"V".repeat(4000)), &[]),
        hardened(32, &names(11, "V"), &[]),
        hardened(1, &[], &names(84, &longest_key)),
        annotated(256, &longest_key),
    ] {
        cluster.try_pod("default", &costly).assert_ok();
    }
    let mut groups = names(1000, "group");
    groups.extend(["ops".into(), "system:masters".into()]);
    assert!(was_called(
        &cluster.as_user("a", &groups).try_pod("default", &privileged_pod())
    ));
    cluster
        .as_user("a", &groups[800..])
        .try_pod("default", &privileged_pod())
        .assert_ok();
}

#[test]
fn a_pod_under_six_overlapping_selectors_is_reviewed_once() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    let keys = ["a", "b", "c", "d", "e", "f"];
    for key in keys {
        let exemption = json!({"name": "e", "from": ["*"], "namespaces": ["cni"]});
        let matches = json!({"namespaceSelector": {"matchLabels": {key: "on"}}});
        cluster.store_policy(
            key,
            &json!({"match": matches, "features": {"securityContext": {}}, "exemptions": [exemption]}),
        );
    }
    cluster.await_all_ready();
    let reviews = || {
        ["mutate", "validate"].map(|webhook| operator.probes.metric(&["decisions_total", &format!("\"{webhook}\"")]))
    };
    for first in 0..keys.len() {
        let name = format!("from-{first}");
        cluster.namespace(&name, &keys[first..].iter().map(|key| (*key, "on")).collect());
        let [mutations, validations] = reviews();
        cluster.try_pod(&name, &pod("{}")).assert_ok();
        assert_eq!(
            reviews().map(f64::round).map(|count| count.to_string()),
            [mutations + 1.0, validations].map(|count| count.to_string())
        );
    }
}

#[test]
fn in_an_outage_a_lasting_exemption_holds_and_cannot_be_forged() {
    let cluster = ControlPlane::start();
    let as_account = |account: &str| {
        let mut pod = privileged_pod();
        pod["metadata"]["name"] = account.into();
        pod["spec"]["serviceAccountName"] = account.into();
        pod
    };
    for name in ["agent", "visitor"] {
        let account = json!({"metadata": {"name": name}});
        cluster
            .post("/api/v1/namespaces/default/serviceaccounts", &account)
            .assert_ok();
    }
    cluster.namespace("cni", &json!({"infrastructure": "true"}));
    let stored = ["agent", "default"].map(|account| cluster.create_pod("default", &as_account(account)).assert_ok());
    let operator = cluster.operator(&[]);
    let exemptions = "exemptions: [
        {name: agent, from: ['*'], serviceAccounts: [default/agent]},
        {name: cni, from: ['*'], namespaceSelector: {matchLabels: {infrastructure: 'true'}}},
        {name: visitor, from: ['*'], serviceAccounts: [default/visitor], expires: '2099-01-01T00:00:00Z'}]";
    cluster.apply_policy("guards", &format!("{{{GUARD}, {exemptions}}}"));
    let rule = "rules: [{name: r, validations: [{expression: 'true'}]}]";
    let exemptions = "exemptions: [{name: e, from: [r], namespaces: [cni]}, {name: f, from: [r], serviceAccounts: [default/agent, default/visitor]}]";
    cluster.apply_policy("rules", &format!("{{{rule}, {exemptions}}}"));
    cluster.try_pod("default", &as_account("visitor")).assert_ok();
    drop(operator);

    let mut second_agent = as_account("agent");
    second_agent["metadata"]["name"] = "second".into();
    cluster.try_pod("default", &second_agent).assert_ok();
    cluster.try_pod("cni", &privileged_pod()).assert_ok();
    assert!(was_called(&cluster.try_pod("default", &as_account("visitor"))));

    let debug_as_agent = |mut pod: Value| {
        let path = format!(
            "/api/v1/namespaces/default/pods/{}/ephemeralcontainers?dryRun=All",
            text(&pod["metadata"]["name"])
        );
        pod["spec"]["ephemeralContainers"] = privileged_pod()["spec"]["containers"].take();
        pod["spec"]["ephemeralContainers"][0]["name"] = "debug".into();
        pod["spec"]["serviceAccountName"] = "agent".into();
        cluster.put(&path, &pod)
    };
    let [of_agent, of_tenant] = stored.map(debug_as_agent);
    of_agent.assert_ok();
    assert!(was_called(&of_tenant), "{}", of_tenant.text);
}

#[test]
fn a_fixable_pod_is_never_denied_when_a_policy_goes_from_warn_to_enforce() {
    let cluster = ControlPlane::start();
    let _operator = cluster.operator(&[]);
    let is_fixed = |reply: Reply| reply.assert_ok()["spec"]["containers"][0]["securityContext"].is_object();
    for _ in 0..3 {
        cluster.apply_policy("p", &format!("{{mode: Warn, {GUARD}}}"));
        cluster.store_policy("p", &yaml(GUARD));
        // With no pause between requests, which `wait` would make.
        let fixed_at_last = (0..10_000).any(|_| is_fixed(cluster.try_pod("default", &pod("{}"))));
        assert!(fixed_at_last);
        cluster.await_reason("p", "Ready", "InForce");
        cluster.try_pod("default", &privileged_pod()).denial();
    }
}
