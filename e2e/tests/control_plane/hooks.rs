//! Webhooks from real Ansible.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use podusher_e2e::{
    ANSIBLE, Api, ControlPlane, MUTATING, NAMESPACE, OLD_ANSIBLE, Reply, VALIDATING, binary, pod, repository, run,
    says, tool, wait, wait_for,
};
use serde_json::{Value, json};

const WATCHES: &str = "e2e/tests/control_plane/playbooks/watches.yaml";
const SUBRESOURCES: &str = "e2e/tests/control_plane/playbooks/subresources.yaml";

pub fn submit(cluster: &Api, hook: &str, verdict: &str, text: &str) -> Reply {
    let map =
        json!({"metadata": {"name": "map", "labels": {"hook": hook}}, "data": {"verdict": verdict, "text": text}});
    cluster.post("/api/v1/namespaces/default/configmaps?dryRun=All", &map)
}

/// The processes that have this word on their command line.
fn processes(word: &str) -> Vec<String> {
    let has_word = |entry: &std::fs::DirEntry| {
        String::from_utf8_lossy(&std::fs::read(entry.path().join("cmdline")).unwrap_or_default()).contains(word)
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(has_word)
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect()
}

#[test]
fn playbooks_and_roles_allow_deny_and_mutate_and_text_stays_text() {
    let cluster = ControlPlane::start();
    let hooks = cluster.hooks(&repository(WATCHES), &["--workers=1"]);
    wait("the entries", || {
        submit(&cluster, "broken", "", "")
            .text
            .contains("failed calling webhook")
    });
    let text = "{{ 6 * 7 }} {% raw %}";
    for hook in ["playbook", "role"] {
        assert_eq!(
            submit(&cluster, hook, "allow", text).assert_ok()["data"],
            json!({"verdict": "allow", "text": text})
        );
        says(
            &submit(&cluster, hook, "deny", text).denial(),
            &[&format!("refused: {text}")],
        );
        let mutated = submit(&cluster, hook, "mutate", text);
        assert_eq!(
            mutated.assert_ok()["data"],
            json!({"verdict": "mutate", "text": text, "copy": text, "by": "admin"})
        );
        says(&mutated.warnings.join(""), &[&format!("saw {text}")]);
    }
    // No valid object has such keys and names, but a mutating webhook sees it before it is checked.
    let object = json!({"kind": "ConfigMap", "metadata": {"name": text}, "data": {"verdict": "mutate", "text": {text: 0.945_270_695_553_922_3, "__ansible_unsafe": text}}});
    let mut review = podusher_e2e::review(&object);
    review["request"]["userInfo"] = json!({"username": text});
    let direct = Api::at(
        &format!("https://127.0.0.1:{}", hooks.port),
        &cluster.secret(NAMESPACE, "podusher-hooks-webhook-cert", "ca.crt"),
    )
    .with_token_of("podusher-hooks", &cluster);
    let patch: k8s_openapi::ByteString =
        serde_json::from_value(direct.post("/role", &review).assert_ok()["response"]["patch"].take()).unwrap();
    let expected = json!([{"op": "add", "path": "/data/by", "value": text}, {"op": "add", "path": "/data/copy", "value": object["data"]["text"]}]);
    assert_eq!(serde_json::from_slice::<Value>(&patch.0).unwrap(), expected);

    submit(&cluster, "ignored", "", "").assert_ok();
    says(&hooks.log(), &["no_such_module"]);
    cluster
        .post(
            &format!("/api/v1/namespaces/{NAMESPACE}/configmaps"),
            &json!({"metadata": {"name": "own", "labels": {"hook": "broken"}}}),
        )
        .assert_ok();

    let kubectl = |words: &str| {
        submit(
            &cluster,
            "shell",
            "",
            &format!("{} --cache-dir=$TMPDIR {words}", tool("kubectl").display()),
        )
        .warnings
        .join("\n")
    };
    says(&kubectl("get namespace default -o name"), &["namespace/default"]);
    says(&kubectl("create namespace written"), &["may only read"]);
    says(
        &kubectl(&format!("-n {NAMESPACE} get secret podusher-hooks-webhook-cert")),
        &["own Secret"],
    );
    says(
        &kubectl("--server=$(grep -o 'http://[0-9.:]*' $KUBECONFIG) get --raw /version"),
        &["logged in"],
    );
}

#[test]
fn a_task_that_says_no_denies_and_one_that_cannot_run_is_an_error() {
    let cluster = ControlPlane::start();
    let down = json!({"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "service": {"namespace": "default", "name": "absent"}});
    cluster
        .post(
            "/apis/apiregistration.k8s.io/v1/apiservices",
            &json!({"metadata": {"name": "v1.down.example.com"}, "spec": down}),
        )
        .assert_ok();
    wait("that API to fail", || {
        cluster
            .get("/apis/down.example.com/v1")
            .text
            .contains("service unavailable")
    });
    let _hooks = cluster.hooks(&repository(WATCHES), &["--workers=1"]);
    wait("the entries, though one kind cannot be looked up", || {
        submit(&cluster, "faults", "", "assert").is_denied()
    });
    submit(&cluster, "faults", "", "none").assert_ok();
    for fault in [
        "module",
        "hidden",
        "failed_when",
        "loop",
        "no and a crash",
        "no, then a crash",
    ] {
        assert!(submit(&cluster, "faults", "", fault).is_denied(), "{fault}");
    }
    for fault in [
        "template",
        "condition",
        "bad failed_when",
        "undefined",
        "template in a loop",
        "include",
        "exception",
        "crash in a rescue",
    ] {
        let answer = submit(&cluster, "faults", "", fault).text;
        assert!(
            answer.contains("failed calling webhook") && answer.contains("could not run"),
            "{fault}: {answer}"
        );
    }
}

#[test]
fn hanging_playbooks_time_out_and_leave_nothing() {
    let cluster = ControlPlane::start();
    let _hooks = cluster.hooks(&repository(WATCHES), &["--workers=2"]);
    wait("the entries", || {
        submit(&cluster, "shell", "", "echo warm").warnings.len() == 1
    });
    let mark = format!("900.{}", std::process::id());
    thread::scope(|scope| {
        let hanging = [(); 2].map(|()| {
            scope.spawn(|| {
                submit(
                    &cluster,
                    "shell",
                    "",
                    &format!("setsid sleep {mark} & exec sleep {mark}"),
                )
            })
        });
        wait_for("both to hang", &4, || processes(&mark).len());
        let hung = std::time::Instant::now();
        wait("them to count as stuck", || hung.elapsed().as_secs() >= 2);
        says(
            &submit(&cluster, "role", "allow", "").text,
            &["failed calling webhook", "every worker is busy"],
        );
        assert_eq!(processes(&mark).len(), 4, "the refusal waited for the timeout");
        for request in hanging {
            says(&request.join().unwrap().text, &["timed out"]);
        }
    });
    wait_for("the processes to end", &0, || processes(&mark).len());
    let folder = submit(&cluster, "shell", "", "echo $TMPDIR").warnings[0]
        .split('"')
        .nth(1)
        .unwrap()
        .to_owned();
    assert!(
        folder.starts_with('/') && !std::path::Path::new(&folder).exists(),
        "{folder}"
    );

    let workers = processes(&cluster.file("podusher-hooks").display().to_string());
    assert_eq!(workers.len(), 2);
    run(
        Command::new("sh").args(["-c", "kill -s KILL $@", "sh"]).args(workers),
        "",
    )
    .assert_ok();
    wait("new workers", || submit(&cluster, "role", "deny", "").is_denied());
}

#[test]
fn the_example_waits_for_its_kind_and_converts_through_a_rotation() {
    let cluster = ControlPlane::start();
    let hooks = cluster.hooks(
        &repository("config/hooks-example/ansible/watches.yaml"),
        &["--workers=2", "--ca-lifetime=40s", "--webhook-timeout=20s"],
    );
    wait("the configuration", || {
        cluster.get(&format!("{VALIDATING}/podusher-hooks")).is_ok()
    });
    says(&hooks.log(), &["waiting for its kind"]);
    cluster.kubectl("apply -f config/hooks-example/crd.yaml").assert_ok();
    cluster.assert_hooks_example_works();
    let authority = || cluster.secret(NAMESPACE, "podusher-hooks-webhook-cert", "ca.key");
    let first = authority();
    wait("a new CA", || authority() != first);
    let bundle = || {
        json!(k8s_openapi::ByteString(
            cluster
                .secret(NAMESPACE, "podusher-hooks-webhook-cert", "ca.crt")
                .into()
        ))
    };
    wait("the CRD to follow", || {
        cluster
            .get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/caches.example.com")
            .assert_ok()["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"]
            == bundle()
    });
    cluster.kubectl("get caches.v2.example.com").assert_ok();
}

fn watches_with(cluster: &ControlPlane, entries: &Value) -> PathBuf {
    fs::write(
        cluster.file("never.yml"),
        "[{hosts: localhost, tasks: [{fail: {msg: never}}]}]",
    )
    .unwrap();
    fs::write(cluster.file("watches.yaml"), entries.to_string()).unwrap();
    cluster.file("watches.yaml")
}

#[test]
fn a_kind_that_can_never_come_stops_the_start_and_protected_namespaces_are_spared() {
    let cluster = ControlPlane::start();
    let hook_on = |kind: &str, mut settings: Value| {
        settings["playbook"] = "never.yml".into();
        settings["path"] = format!("/{}", kind.to_lowercase()).into();
        json!({"version": "v1", "kind": kind, "webhooks": {"validating": [settings]}})
    };
    for (kind, cause) in [
        ("Configmap", "did you mean ConfigMap?"),
        ("Deployment", "v1 has no kind"),
    ] {
        let watches = watches_with(&cluster, &json!([hook_on(kind, json!({}))]));
        let mut hooks = cluster.spawn_hooks(&ANSIBLE.join("python3"), &watches, &[]);
        assert_eq!(hooks.process.finish(), Some(1));
        says(&hooks.log(), &[kind, cause]);
    }

    let entries = json!([
        hook_on("ConfigMap", json!({})),
        hook_on("ServiceAccount", json!({"namespaceSelector": {}}))
    ]);
    let _hooks = cluster.hooks(&watches_with(&cluster, &entries), &["--workers=1"]);
    let create = |namespace: &str, resource: &str| {
        let path = format!("/api/v1/namespaces/{namespace}/{resource}?dryRun=All");
        cluster.post(&path, &json!({"metadata": {"name": "a"}}))
    };
    wait("the entries", || create("default", "configmaps").is_denied());
    create("kube-system", "configmaps").assert_ok();
    says(&create("kube-system", "serviceaccounts").denial(), &["never"]);
}

#[test]
fn a_missing_ansible_stops_the_start() {
    let cluster = ControlPlane::start();
    let mut command = Command::new(binary("podusher-hooks"));
    command.arg("--watches").arg(repository(WATCHES)).arg("--python=false");
    let mut hooks = cluster.spawn(command, 0, 443);
    assert_eq!(hooks.process.finish(), Some(1));
    says(&hooks.log(), &["install ansible-core", "--python"]);
}

/// Writes a program that runs the Python in `ansible`, which first runs `prelude`. A later call replaces it.
fn python_with(cluster: &ControlPlane, ansible: &Path, prelude: &str) -> PathBuf {
    let folder = cluster.file("prelude");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("sitecustomize.py"), prelude).unwrap();
    let program = folder.join("python");
    let script = format!(
        "#!/bin/sh\nPYTHONPATH='{}' exec '{}/python3' \"$@\"\n",
        folder.display(),
        ansible.display()
    );
    fs::write(&program, script).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    program
}

/// The log of a hook server that must not start with this Python.
fn refusal_of(cluster: &ControlPlane, python: &Path) -> String {
    let mut hooks = cluster.spawn_hooks(python, &repository(WATCHES), &[]);
    assert_eq!(hooks.process.finish(), Some(1));
    assert_eq!(cluster.get(&format!("{VALIDATING}/podusher-hooks")).status, 404);
    hooks.log()
}

const CLAIM_2_19: &str = "import ansible.release\nansible.release.__version__ = '2.19.15'\n";

#[test]
fn an_untested_ansible_is_refused_by_its_version() {
    let cluster = ControlPlane::start();
    let log = refusal_of(&cluster, &OLD_ANSIBLE.join("python3"));
    says(&log, &["found ansible-core 2.18.19", "only 2.19.x", "--python"]);
}

#[test]
fn an_ansible_that_evaluates_data_is_refused_whatever_version_it_claims() {
    let cluster = ControlPlane::start();
    let log = refusal_of(&cluster, &python_with(&cluster, &OLD_ANSIBLE, CLAIM_2_19));
    says(&log, &["failed the proof that data stays literal", r#""text":"42""#]);
}

#[test]
fn an_ansible_in_which_fail_does_not_deny_is_refused() {
    let cluster = ControlPlane::start();
    let plugins = repository("e2e/tests/control_plane/playbooks/lenient");
    let prelude = format!(
        "import os\nos.environ['ANSIBLE_ACTION_PLUGINS'] = os.getenv('ANSIBLE_ACTION_PLUGINS', '') + ':{}'\n",
        plugins.display()
    );
    let log = refusal_of(&cluster, &python_with(&cluster, &ANSIBLE, &prelude));
    says(
        &log,
        &["failed the proof that `fail` denies", "the request was allowed"],
    );
}

#[test]
fn a_replacement_worker_must_pass_the_proof_too() {
    let cluster = ControlPlane::start();
    let python = python_with(&cluster, &ANSIBLE, "");
    let hooks = cluster
        .spawn_hooks(&python, &repository(WATCHES), &["--workers=1"])
        .ready();
    // The two configurations are written one after the other, and both are needed below.
    wait("the mutating entries", || {
        submit(&cluster, "role", "deny", "").is_denied()
    });
    wait("the validating entries", || {
        submit(&cluster, "shell", "", "echo warm").warnings.len() == 1
    });

    python_with(&cluster, &OLD_ANSIBLE, CLAIM_2_19);
    let workers = processes(&cluster.file("podusher-hooks").display().to_string());
    assert_eq!(workers.len(), 1);
    run(Command::new("sh").args(["-c", "kill -s KILL $0", &workers[0]]), "").assert_ok();
    wait("the proof to fail", || {
        // The server looks at a worker when a request needs it.
        says(&submit(&cluster, "brief", "", "true").text, &["failed calling webhook"]);
        hooks.log().contains("failed the proof that data stays literal")
    });
    says(&hooks.log(), &["cannot replace a worker"]);

    python_with(&cluster, &ANSIBLE, "");
    wait("a sound worker", || submit(&cluster, "role", "deny", "").is_denied());
}

/// No node runs it, so a connection that passes admission ends at the API server.
const UNSCHEDULED_POD: &str = "/api/v1/namespaces/default/pods/pod";

fn await_denial_of_exec(cluster: &ControlPlane) {
    cluster.namespace("default", &json!({}));
    cluster.create_pod("default", &pod("{}")).assert_ok();
    wait("the entries", || {
        cluster
            .post(&format!("{UNSCHEDULED_POD}/exec?command=id"), &json!({}))
            .is_denied()
    });
}

#[test]
fn a_hook_denies_an_exec_and_covers_a_resource_with_its_subresource() {
    let cluster = ControlPlane::start();
    let _hooks = cluster.hooks(&repository(SUBRESOURCES), &["--workers=1"]);
    await_denial_of_exec(&cluster);
    let exec = cluster.kubectl("exec pod -- cat /notes");
    says(
        &exec.stderr,
        &[
            "denied the request",
            "refused CONNECT of PodExecOptions through 'exec' cat /notes",
        ],
    );

    let label = json!({"metadata": {"labels": {"a": "b"}}});
    says(
        &cluster.patch(UNSCHEDULED_POD, &label).denial(),
        &["refused UPDATE of Pod through ''"],
    );
    let status = cluster.patch(&format!("{UNSCHEDULED_POD}/status"), &label);
    says(&status.denial(), &["refused UPDATE of Pod through 'status'"]);
}

#[test]
fn a_hook_that_is_never_called_is_named_in_the_log() {
    let cluster = ControlPlane::start();
    let hooks = cluster.hooks(&repository(SUBRESOURCES), &["--workers=1"]);
    await_denial_of_exec(&cluster);

    let expected = [
        ("/bare-connect", "CONNECT needs a subresource", "list exec, attach"),
        ("/no-connect", "every request for attach is a CONNECT", "add CONNECT"),
        (
            "/no-connect",
            "every request for portforward is a CONNECT",
            "add CONNECT",
        ),
        ("/no-connect", "every request for proxy is a CONNECT", "add CONNECT"),
        ("/selector", "no objectSelector matches", "remove objectSelector"),
        ("/exempt", "never sends this kind", "RBAC"),
        ("/log", "pods/log can only be read", "RBAC"),
        ("/misspelt", "does not serve pods/evict", "eviction, exec"),
        (
            "/eviction",
            "pods/eviction has none of the hook's operations",
            "add CREATE",
        ),
        ("/scale", "objectSelector sees the Scale", "remove objectSelector"),
        ("/options", "only the body of a request for pods/exec", "set kind"),
    ];
    wait_for("the warnings", &expected.len(), || {
        hooks.log().matches("will never get").count()
    });
    let log = hooks.log();
    for (path, cause, fix) in expected {
        let warning = log.lines().find(|line| line.contains(cause)).unwrap_or(&log);
        says(warning, &["WARN", path, cause, fix]);
    }

    // The warnings are true: each of these requests gets past admission.
    for connection in ["attach?stdout=true", "portforward?ports=80"] {
        let answer = cluster.post(&format!("{UNSCHEDULED_POD}/{connection}"), &json!({}));
        says(&answer.text, &["does not have a host assigned"]);
    }
    says(
        &cluster.post(&format!("{UNSCHEDULED_POD}/proxy"), &json!({})).text,
        &["address not allowed"],
    );
    cluster.get(&format!("{UNSCHEDULED_POD}/log")).assert_ok();
    cluster
        .post(MUTATING, &json!({"metadata": {"name": "other"}}))
        .assert_ok();
    cluster
        .kubectl("create deployment web --image=localhost/workload:1")
        .assert_ok();
    cluster.kubectl("scale deployment web --replicas=2").assert_ok();
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "pod"}});
    cluster
        .post(&format!("{UNSCHEDULED_POD}/eviction"), &eviction)
        .assert_ok();
}
