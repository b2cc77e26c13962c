//! The routes, the metrics and the JSON of the plugin's live commands.

use podusher_e2e::{
    Api, ControlPlane, NAMESPACE, Output, Replica, deployment, network, pod, policy, privileged_pod,
    release::{self, Promises, Release, V0_1, V0_2},
    repository, review, wait, wait_for,
};
use serde_json::{Value, json};

/// Fields that hold prose, or that differ from one run or version to the next.
const FREE: &[&str] = &[
    "audited",
    "certificateExpiry",
    "exemptions",
    "expires",
    "findings",
    "id",
    "lastTransitionTime",
    "message",
    "replica",
    "revision",
    "time",
    "uid",
    "version",
];

const GUARD: &str = "
match: {namespaceSelector: {matchLabels: {tenant: 'true'}}}
features: {securityContext: {}, networkResources: {}}
rules: [{name: any, validations: [{expression: 'true'}]}]
exemptions:
- {name: admins, from: [securityContext], users: [alice]}
- {name: drivers, from: [securityContext], serviceAccounts: [drivers/default, team/driver], expires: '2999-01-01T00:00:00Z'}";

/// The names, types and labels of a scrape.
fn metrics(scrape: &str) -> Promises {
    let mut promises = Promises::new();
    for line in scrape.lines() {
        if line.starts_with("# TYPE") {
            promises.insert(line.to_owned());
        }
        if line.starts_with('#') {
            continue;
        }
        let (series, _value) = line.rsplit_once(' ').unwrap();
        let (name, labels) = series.trim_end_matches('}').split_once('{').unwrap_or((series, ""));
        promises.insert(name.to_owned());
        for label in labels.split_terminator(',') {
            // A histogram's buckets may move.
            let label = if label.starts_with("le=") { "le" } else { label };
            promises.insert(format!("{name} has {label}"));
        }
    }
    promises
}

fn assert_probes_and_metrics_kept(file: &str, server: &Replica) {
    server.probes.get("/healthz").assert_ok();
    server.probes.get("/readyz").assert_ok();
    let scrape = server.probes.get("/metrics").text;
    for release in release::ALL {
        release.assert_kept(file, &metrics(&release.read(file)), &metrics(&scrape));
    }
}

/// Holds a command's JSON to that of each release since the `first` that had it.
#[track_caller]
fn assert_json_kept(name: &str, first: Release, output: &Output, code: i32, free: &[&str]) {
    assert_eq!(output.code, Some(code), "{name}: {}{}", output.stdout, output.stderr);
    let today = serde_json::from_str(&output.stdout).unwrap();
    for release in release::since(first) {
        release.assert_fields_kept(&format!("plugin/{name}.json"), &today, free);
    }
}

/// Gives every command and metric something to show: a violation, an exempt Pod, a network and a decision.
fn start_busy_operator(cluster: &ControlPlane) -> Replica {
    cluster.install_multus_crd();
    for namespace in ["team", "drivers"] {
        cluster.namespace(namespace, &json!({"tenant": "true"}));
        cluster.create_pod(namespace, &privileged_pod()).assert_ok();
    }
    cluster
        .create_network(&network("team", "fast", "example.com/vf"))
        .assert_ok();
    let operator = cluster.operator(&["--audit-interval=1s"]);
    cluster.apply_policy("guard", GUARD);
    wait("Pods to be guarded", || {
        cluster.try_pod("team", &privileged_pod()).is_denied()
    });
    let mut changed = pod("{}");
    changed["metadata"]["name"] = "changed".into();
    cluster.create_pod("team", &changed).assert_ok();
    wait_for("an audit of all three Pods", &3, || {
        cluster.status("guard")["audit"]["pods"].clone()
    });
    operator
}

/// `check` and `why`, on a Deployment whose Pods are refused.
fn assert_tenants_json_kept(cluster: &ControlPlane) {
    let free = [
        "conclusion",
        "denial",
        "diff",
        "findings",
        "message",
        "time",
        "warnings",
    ];
    let refused = deployment("refused", &privileged_pod());
    let manifests = json!({"apiVersion": "v1", "kind": "List", "items": [refused, deployment("changed", &pod("{}"))]});
    let check = cluster.plugin("check -f - -n team -o json", &manifests.to_string());
    assert_json_kept("check", V0_2, &check, 1, &free);

    wait("a warning about the Deployment", || {
        let path = "/apis/apps/v1/namespaces/team/deployments?dryRun=All";
        !cluster.post(path, &refused).warnings.is_empty()
    });
    let stored = cluster
        .post("/apis/apps/v1/namespaces/team/deployments", &refused)
        .assert_ok();
    let about = json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "team", "name": "refused", "uid": stored["metadata"]["uid"]});
    let event = json!({"metadata": {"name": "refused"}, "involvedObject": about, "type": "Warning", "reason": "FailedCreate", "message": "denied"});
    cluster.post("/api/v1/namespaces/team/events", &event).assert_ok();
    let why = cluster.plugin("why deployment/refused -n team -o json", "");
    assert_json_kept("why", V0_2, &why, 1, &free);
}

#[test]
fn doctor_keeps_its_json() {
    // It cannot examine an operator outside the cluster, so this is an installation whose Pods never came.
    let cluster = ControlPlane::start();
    let mut installed = deployment("podusher", &pod("{}"));
    installed["metadata"]["labels"] = json!({"app.kubernetes.io/name": "podusher"});
    cluster
        .post(&format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments"), &installed)
        .assert_ok();
    cluster.store_policy("guard", &json!({"features": {"securityContext": {}}}));

    let doctor = cluster.plugin("doctor -o json", "");
    assert_json_kept("doctor", V0_2, &doctor, 1, &["check", "detail", "warnings"]);
}

#[test]
fn the_operator_and_the_plugin_keep_their_routes_metrics_and_json() {
    let cluster = ControlPlane::start();
    let operator = start_busy_operator(&cluster);

    let draft = policy("draft", &json!({"features": {"securityContext": {}}})).to_string();
    let ask = |words: &str| {
        let words = format!("{words} -n team -o json --inspect {}", operator.inspection());
        cluster.plugin(&words, &draft)
    };
    let commands = [
        ("debug-pod", V0_1, "debug pod changed"),
        ("debug-policy", V0_1, "debug policy guard"),
        (
            "delete",
            V0_2,
            "delete /policy:guard/denied/pod --dry-run --include-uncertain",
        ),
        ("preview", V0_1, "preview -f -"),
        ("preview-grouped", V0_2, "preview -f - --group-by namespace"),
        ("query-certificate", V0_1, "query /certificate"),
        ("query-decision", V0_1, "query /policy:guard/decision"),
        ("query-names", V0_1, "query /policy:guard/violation@all/pod/name"),
        ("query-namespace", V0_1, "query /namespace:team"),
        ("query-network", V0_1, "query /network"),
        ("query-pod", V0_1, "query /policy:guard/violation/pod"),
        ("query-policy", V0_1, "query /policy:guard"),
        ("query-server", V0_1, "query /server"),
        ("query-violation", V0_1, "query /violation"),
        ("report", V0_2, "report"),
    ];
    for (name, first, words) in commands {
        assert_json_kept(name, first, &ask(words), 0, FREE);
    }
    // Replicas are named after their hosts, and entries after the way that policies are grouped.
    for (name, words) in [("query-replica", "query /replica"), ("query-entry", "query /entry")] {
        let free = [
            "id",
            "name",
            "revision",
            "conditions",
            "namespaceSelector",
            "objectSelector",
        ];
        assert_json_kept(name, V0_1, &ask(words), 0, &free);
    }
    assert_tenants_json_kept(&cluster);

    let direct = cluster.direct(&operator);
    for route in ["/mutate", "/validate"] {
        assert_eq!(
            direct.post(route, &review(&pod("{}"))).assert_ok()["response"]["allowed"],
            true,
            "{route}"
        );
    }
    let mut of_policy = review(&policy("p", &json!({})));
    of_policy["request"]["kind"] = json!({"group": "podusher.dev", "kind": "AdmissionPolicy"});
    assert_eq!(
        direct.post("/validate-policy", &of_policy).assert_ok()["response"]["allowed"],
        true
    );
    assert_eq!(direct.post("/absent", &Value::Null).status, 404);
    assert_probes_and_metrics_kept("metrics/podusher.txt", &operator);
}

#[test]
fn the_hook_server_keeps_its_routes_and_metrics() {
    let cluster = ControlPlane::start();
    let hooks = cluster.hooks(
        &repository("e2e/tests/control_plane/playbooks/watches.yaml"),
        &["--workers=1"],
    );
    let authority = cluster.secret(NAMESPACE, "podusher-hooks-webhook-cert", "ca.crt");
    let direct =
        Api::at(&format!("https://127.0.0.1:{}", hooks.port), &authority).with_token_of("podusher-hooks", &cluster);
    let map = json!({"kind": "ConfigMap", "metadata": {"name": "map"}, "data": {"verdict": "allow", "text": ""}});
    wait("a role to run", || {
        direct.post("/role", &review(&map)).json()["response"]["allowed"] == true
    });
    assert_eq!(direct.post("/absent", &Value::Null).status, 404);

    assert_probes_and_metrics_kept("metrics/podusher-hooks.txt", &hooks);
}
