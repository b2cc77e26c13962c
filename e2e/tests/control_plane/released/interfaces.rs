//! The routes, the metrics and the JSON of the plugin's live commands.

use podusher_e2e::{
    Api, ControlPlane, NAMESPACE, Replica, network, pod, policy, privileged_pod,
    release::{self, Promises},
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
- {name: drivers, from: [securityContext], namespaces: [drivers]}";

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
    server.probes.get("/healthz").ok();
    server.probes.get("/readyz").ok();
    let scrape = server.probes.get("/metrics").text;
    release::assert_kept(file, &metrics(&release::read(file)), &metrics(&scrape));
}

/// Gives every command and metric something to show: a violation, an exempt Pod, a network and a decision.
fn start_busy_operator(cluster: &ControlPlane) -> Replica {
    cluster.install_multus_crd();
    for namespace in ["team", "drivers"] {
        cluster.namespace(namespace, &json!({"tenant": "true"}));
        cluster.create_pod(namespace, &privileged_pod()).ok();
    }
    cluster.create_network(&network("team", "fast", "example.com/vf")).ok();
    let operator = cluster.operator(&["--audit-interval=1s"]);
    cluster.apply_policy("guard", GUARD);
    wait("Pods to be guarded", || {
        cluster.try_pod("team", &privileged_pod()).is_denied()
    });
    let mut changed = pod("{}");
    changed["metadata"]["name"] = "changed".into();
    cluster.create_pod("team", &changed).ok();
    wait_for("an audit of all three Pods", &3, || {
        cluster.status("guard")["audit"]["pods"].clone()
    });
    operator
}

#[test]
fn the_operator_and_the_plugin_keep_their_routes_metrics_and_json() {
    let cluster = ControlPlane::start();
    let operator = start_busy_operator(&cluster);

    let draft = policy("draft", &json!({"features": {"securityContext": {}}})).to_string();
    let ask = |words: &str| {
        let output = cluster.plugin(
            &format!("{words} -n team -o json --inspect {}", operator.inspection()),
            &draft,
        );
        serde_json::from_str::<Value>(&output.ok()).unwrap()
    };
    let commands = [
        ("debug-pod", "debug pod changed"),
        ("debug-policy", "debug policy guard"),
        ("preview", "preview -f -"),
        ("query-certificate", "query /certificate"),
        ("query-decision", "query /policy:guard/decision"),
        ("query-names", "query /policy:guard/violation@all/pod/name"),
        ("query-namespace", "query /namespace:team"),
        ("query-network", "query /network"),
        ("query-pod", "query /policy:guard/violation/pod"),
        ("query-policy", "query /policy:guard"),
        ("query-server", "query /server"),
        ("query-violation", "query /violation"),
    ];
    for (name, words) in commands {
        release::assert_fields_kept(&format!("plugin/{name}.json"), &ask(words), FREE);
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
        release::assert_fields_kept(&format!("plugin/{name}.json"), &ask(words), &free);
    }

    let direct = cluster.direct(&operator);
    for route in ["/mutate", "/validate"] {
        assert_eq!(
            direct.post(route, &review(&pod("{}"))).ok()["response"]["allowed"],
            true,
            "{route}"
        );
    }
    let mut of_policy = review(&policy("p", &json!({})));
    of_policy["request"]["kind"] = json!({"group": "podusher.dev", "kind": "AdmissionPolicy"});
    assert_eq!(
        direct.post("/validate-policy", &of_policy).ok()["response"]["allowed"],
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
    let direct = Api::at(&format!("https://127.0.0.1:{}", hooks.port), &authority);
    let map = json!({"kind": "ConfigMap", "metadata": {"name": "map"}, "data": {"verdict": "allow", "text": ""}});
    wait("a role to run", || {
        direct.post("/role", &review(&map)).json()["response"]["allowed"] == true
    });
    assert_eq!(direct.post("/absent", &Value::Null).status, 404);

    assert_probes_and_metrics_kept("metrics/podusher-hooks.txt", &hooks);
}
