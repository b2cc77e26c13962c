//! The health check for Argo CD, run by Lua 5.1 on policies as the operator leaves them.

use mlua::{Lua, LuaOptions, LuaSerdeExt, StdLib, Table};
use podusher_e2e::{ControlPlane, NAMESPACE, POLICIES, repository, run, text, wait_for, yaml};
use serde_json::{Value, json};

use crate::GUARD;

const KEY: &str = "resource.customizations.health.podusher.dev_AdmissionPolicy";

/// Adds the check to Argo CD's settings as the manual says, and reads it back.
fn install_check(cluster: &ControlPlane) -> String {
    cluster
        .kubectl("create configmap argocd-cm --from-literal=kept=yes")
        .assert_ok();
    let mut create = cluster.kubectl_command();
    create.args(["create", "configmap", "argocd-cm", "--dry-run=client", "-o=yaml"]);
    create.arg(format!(
        "--from-file={KEY}={}",
        repository("config/argocd/health.lua").display()
    ));
    let patch = run(&mut create, "").assert_ok();
    cluster
        .kubectl_with("patch configmap argocd-cm --patch-file=/dev/stdin", &patch)
        .assert_ok();
    let settings = cluster
        .get("/api/v1/namespaces/default/configmaps/argocd-cm")
        .assert_ok();
    assert_eq!(settings["data"]["kept"], "yes");
    text(&settings["data"][KEY]).to_owned()
}

fn health(script: &str, policy: &Value) -> String {
    // Argo CD leaves most of Lua's libraries out.
    let lua = Lua::new_with(StdLib::NONE, LuaOptions::default()).unwrap();
    lua.globals().set("obj", lua.to_value(policy).unwrap()).unwrap();
    let health: Table = lua.load(script).eval().unwrap();
    assert_ne!(health.get::<String>("message").unwrap(), "");
    health.get("status").unwrap()
}

#[test]
fn a_policy_is_healthy_only_while_its_own_generation_is_in_force() {
    let cluster = ControlPlane::start();
    let script = install_check(&cluster);
    let health_of = |name: &str| health(&script, &cluster.get(&format!("{POLICIES}/{name}")).assert_ok());
    cluster.store_policy("good", &yaml(GUARD));
    cluster.store_policy("broken", &yaml("features: {nvidiaGpuEnv: {resourceRegex: ['(']}}"));
    assert_eq!(health_of("good"), "Progressing");

    let operator = cluster.operator(&[]);
    let mut seen = Vec::new();
    wait_for("the policy to be in force", "Healthy", || {
        let health = health_of("good");
        seen.push(health.clone());
        health
    });
    assert!(!seen.contains(&"Degraded".to_owned()), "{seen:?}");
    wait_for("the broken one to show", "Degraded", || health_of("broken"));

    cluster
        .kubectl(&format!("annotate namespace {NAMESPACE} podusher.dev/paused=true"))
        .assert_ok();
    wait_for("the emergency stop to show", "Suspended", || health_of("good"));

    drop(operator);
    cluster
        .patch(&format!("{POLICIES}/good"), &json!({"spec": {"priority": 1}}))
        .assert_ok();
    assert_eq!(health_of("good"), "Progressing");
}
