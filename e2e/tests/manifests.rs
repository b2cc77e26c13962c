//! The three ways to install hold the same things. These need no cluster.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

use std::{collections::BTreeMap, process::Command};

use podusher_e2e::{documents, items, repository, run, says, text, tool, yaml};
use serde_json::{Value, json};
use xtask::Bundle;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION_LABEL: &str = "app.kubernetes.io/version";

fn render(program: &str, words: &str) -> BTreeMap<String, Value> {
    let output = run(
        Command::new(tool(program))
            .args(words.split(' '))
            .current_dir(repository("")),
        "",
    )
    .assert_ok();
    let keyed = documents(&output)
        .into_iter()
        .filter(|object| object["kind"] != "Namespace")
        .map(|mut object| {
            json_patch::merge(&mut object, &json!({"metadata": {"annotations": null}}));
            // Only the chart labels its objects with the version.
            for pointer in ["/metadata", "/spec/template/metadata"] {
                if let Some(metadata) = object.pointer_mut(pointer) {
                    json_patch::merge(metadata, &json!({"labels": {VERSION_LABEL: null}}));
                }
            }
            // A patch of kustomize's moves the variable that it changes.
            if let Some(Value::Array(env)) = object.pointer_mut("/spec/template/spec/containers/0/env") {
                env.sort_by_key(|variable| text(&variable["name"]).to_owned());
            }
            (
                format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"])),
                object,
            )
        });
    keyed.collect()
}

#[test]
fn helm_installs_what_kustomize_does() {
    let kustomize = render("kubectl", "kustomize config/default");
    let helm = render(
        "helm",
        "template podusher config/helm --namespace=podusher-system --kube-version=1.29.0 --no-hooks",
    );
    assert_eq!(
        json_patch::diff(&json!(kustomize), &json!(helm)).to_string(),
        "[]",
        "run: make generate"
    );
    assert_eq!(
        kustomize["Deployment podusher"]["spec"]["template"]["spec"]["containers"][0]["image"],
        format!("podusher:{VERSION}")
    );
}

#[test]
fn the_bundle_and_catalog_are_current() {
    let bundle = Bundle::new(VERSION, &format!("podusher:{VERSION}")).unwrap();
    let files = bundle
        .files()
        .into_iter()
        .map(|(name, text)| (format!("bundle/{name}"), text));
    for (name, expected) in files.chain([(
        "catalog/catalog.yaml".into(),
        bundle.catalog(&format!("podusher-bundle:{VERSION}")),
    )]) {
        assert!(
            std::fs::read_to_string(repository("config/olm").join(&name)).unwrap() == expected,
            "{name}: run make generate"
        );
    }
}

#[test]
fn the_csv_describes_every_field_and_feature() {
    let csv = repository("config/olm/bundle/manifests/podusher.clusterserviceversion.yaml");
    let csv = yaml(&std::fs::read_to_string(csv).unwrap());
    let owned = &csv["spec"]["customresourcedefinitions"]["owned"][0];
    let schema = &podusher_api::crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let parts = [
        ("specDescriptors", "", &schema["spec"]),
        (
            "specDescriptors",
            "features.",
            &schema["spec"]["properties"]["features"],
        ),
        ("statusDescriptors", "", &schema["status"]),
    ];
    for (list, prefix, block) in parts {
        for field in block["properties"].as_object().unwrap().keys() {
            let path = format!("{prefix}{field}");
            let is_described = items(&owned[list]).iter().any(|descriptor| descriptor["path"] == path);
            assert!(is_described, "add {path} to the {list} of config/olm/csv.yaml");
        }
    }
}

#[test]
fn every_manifest_names_this_version() {
    let chart = yaml(&std::fs::read_to_string(repository("config/helm/Chart.yaml")).unwrap());
    assert_eq!([&chart["version"], &chart["appVersion"]], [VERSION; 2]);
    for (file, image) in [
        ("config/hooks/deployment.yaml", "podusher-hooks"),
        ("config/olm/subscription.yaml", "podusher-catalog"),
    ] {
        let manifest = std::fs::read_to_string(repository(file)).unwrap();
        says(&manifest, &[&format!("image: {image}:{VERSION}\n")]);
    }
}

#[test]
fn the_charts_rbac_is_current() {
    for (name, expected) in xtask::rbac_templates().unwrap() {
        let stored = std::fs::read_to_string(repository("config/helm/templates").join(&name)).unwrap();
        assert!(stored == expected, "{name}: run make generate");
    }
}

fn chart(settings: &str) -> BTreeMap<String, Value> {
    render(
        "helm",
        &format!("template podusher config/helm --namespace=podusher-system --no-hooks {settings}"),
    )
}

#[test]
fn each_component_does_what_a_value_of_the_chart_does() {
    let usual = render("kubectl", "kustomize config/default");
    for (component, setting) in [
        ("without-networks", "networks=false"),
        ("without-standby", "standby=false"),
        ("own-certificate", "certificateSecret=podusher-tls"),
        ("registry-credentials", "registrySecret=podusher-registries"),
        ("registry-ca", "registryCAConfigMap=podusher-registry-ca"),
        ("port-10250", "port=10250"),
        ("port-10250", "env.PODUSHER_PORT=10250"),
        ("host-network", "hostNetwork=true"),
    ] {
        let folder = tempfile::tempdir_in(repository("config")).unwrap();
        let kustomization = format!("resources: [../default]\ncomponents: [../{component}]");
        std::fs::write(folder.path().join("kustomization.yaml"), kustomization).unwrap();
        let kustomize = render("kubectl", &format!("kustomize {}", folder.path().display()));
        let difference = json_patch::diff(&json!(kustomize), &json!(chart(&format!("--set={setting}"))));
        assert_eq!(difference.to_string(), "[]", "{component}");
        assert_ne!(kustomize, usual, "{component}");
    }
    let without = json!(chart("--set=networks=false,standby=false")).to_string();
    assert!(!without.contains("network-attachment-definitions") && !without.contains("mutatingadmissionpolicies"));
}

#[test]
fn the_chart_has_the_monitoring_that_kustomize_does() {
    let (kustomize, helm) = (
        render("kubectl", "kustomize config/monitoring"),
        chart("--set=alerts=true,serviceMonitor=true"),
    );
    for name in ["PrometheusRule podusher", "ServiceMonitor podusher"] {
        assert_eq!(helm[name], kustomize[name], "run: make generate");
    }
    let labelled = chart("--set=alerts=true,monitoringLabels.release=mine");
    assert_eq!(
        labelled["PrometheusRule podusher"]["metadata"]["labels"],
        json!({"release": "mine"})
    );
}

#[test]
fn the_charts_values_reach_the_pod_and_none_can_break_its_selector() {
    let settings = [
        "--set=image.repository=example.com/a,image.tag=v1,priorityClassName=mine,metricsPort=9090",
        r"--set=podLabels.team=a,podLabels.app\.kubernetes\.io/name=other,podAnnotations.note=b",
        r#"--set-json=affinity={"nodeAffinity":{}},env={"PODUSHER_OWNER_CLUSTER_ROLE":"","A":1000000}"#,
        "--set=apiServerCIDRs={10.0.0.0/28}",
    ];
    let objects = chart(&settings.join(" "));
    let template = &objects["Deployment podusher"]["spec"]["template"];
    let labels = json!({"app.kubernetes.io/name": "podusher", "team": "a"});
    assert_eq!(
        template["metadata"],
        json!({"labels": labels, "annotations": {"note": "b"}})
    );
    let (spec, container) = (&template["spec"], &template["spec"]["containers"][0]);
    assert_eq!(
        json!([
            spec["priorityClassName"],
            spec["affinity"],
            container["image"],
            container["ports"][1]["containerPort"]
        ]),
        json!(["mine", {"nodeAffinity": {}}, "example.com/a:v1", 9090])
    );
    let values_of = |name: &str| {
        let variables = container["env"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|variable| variable["name"] == name);
        variables.map(|variable| text(&variable["value"])).collect::<Vec<_>>()
    };
    assert_eq!(
        ["A", "PODUSHER_OWNER_CLUSTER_ROLE", "PODUSHER_METRICS_ADDR"].map(values_of),
        [["1000000"], [""], [":9090"]]
    );
    assert!(!objects.contains_key("PriorityClass podusher"));
    let ingress = &objects["NetworkPolicy podusher"]["spec"]["ingress"][0];
    assert_eq!(ingress["from"], json!([{"ipBlock": {"cidr": "10.0.0.0/28"}}]));
}

#[test]
fn the_charts_values_for_production_reach_their_objects() {
    let values = yaml(
        "
image: {repository: example.com/a, tag: v1}
commonLabels: {team: a, app.kubernetes.io/name: other}
env: {TOKEN: {valueFrom: {secretKeyRef: {name: s, key: k}}}}
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /ca}]
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
podDisruptionBudget: {minAvailable: 50%, unhealthyPodEvictionPolicy: AlwaysAllow}
alerts: true
apiServerCIDRs: [10.0.0.0/28]",
    );
    let mut helm = Command::new(tool("helm"));
    let output = run(
        helm.args(["template", "--values=-"]).arg(repository("config/helm")),
        &values.to_string(),
    );
    assert_eq!(output.stderr, "");
    let objects = documents(&output.assert_ok());
    let spec_of = |kind: &str| &objects.iter().find(|object| object["kind"] == kind).unwrap()["spec"];
    let template = &spec_of("Deployment")["template"];
    for object in objects.iter().chain([template]) {
        let labels = &object["metadata"]["labels"];
        assert_eq!(
            [&labels["team"], &labels[VERSION_LABEL]],
            ["a", VERSION],
            "{}",
            object["kind"]
        );
    }

    let (pod, container) = (&template["spec"], &template["spec"]["containers"][0]);
    let own_pods = json!({"matchLabels": {"app.kubernetes.io/name": "podusher"}});
    assert_eq!(template["metadata"]["labels"]["app.kubernetes.io/name"], "podusher");
    assert_eq!(
        [&pod["volumes"], &container["volumeMounts"]],
        [&values["extraVolumes"], &values["extraVolumeMounts"]]
    );
    assert!(
        items(&container["env"]).contains(&json!({"name": "TOKEN", "valueFrom": values["env"]["TOKEN"]["valueFrom"]}))
    );
    assert_eq!(
        pod["topologySpreadConstraints"],
        json!([{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own_pods}])
    );
    assert_eq!(
        *spec_of("PodDisruptionBudget"),
        json!({"minAvailable": "50%", "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": own_pods})
    );
    assert!(!chart("--set=podDisruptionBudget.enabled=false").contains_key("PodDisruptionBudget podusher"));
}

#[test]
fn with_the_schema_a_kustomize_patch_keeps_the_other_rules() {
    let schema = std::fs::read_to_string(repository("config/kustomize-schema.json")).unwrap();
    assert!(schema == xtask::merge_schema(), "run make generate");
    let with_rules = |rules: &str| podusher_e2e::policy("p", &yaml(&format!("rules: {rules}"))).to_string();
    let folder = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| std::fs::write(folder.path().join(file), text).unwrap();
    write("schema.json", &schema);
    write("policy.yaml", &with_rules("[{name: a}, {name: b}]"));
    write("patch.yaml", &with_rules("[{name: b, description: patched}]"));
    for (openapi, expected) in [
        ("", "[{name: b, description: patched}]"),
        (
            "openapi: {path: schema.json}",
            "[{name: b, description: patched}, {name: a}]",
        ),
    ] {
        write(
            "kustomization.yaml",
            &format!("resources: [policy.yaml]\npatches: [{{path: patch.yaml}}]\n{openapi}"),
        );
        let rendered = render("kubectl", &format!("kustomize {}", folder.path().display()));
        assert_eq!(rendered["AdmissionPolicy p"]["spec"]["rules"], yaml(expected));
    }
}

#[test]
fn no_uninstall_takes_a_namespace_or_a_crd() {
    for (folder, name) in [("default", "podusher"), ("hooks-example", "podusher-hooks")] {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl.arg("kustomize").arg(repository("config").join(folder));
        let mut kept = Vec::new();
        for object in documents(&run(&mut kubectl, "").assert_ok()) {
            if object["metadata"]["labels"]["app.kubernetes.io/name"] != name {
                kept.push(text(&object["kind"]).to_owned());
            }
        }
        kept.dedup();
        assert_eq!(kept, ["Namespace", "CustomResourceDefinition"], "{folder}");
    }

    let mut crds = Vec::new();
    for file in Bundle::new(VERSION, "any").unwrap().files().into_values() {
        crds.push(yaml(&file));
    }
    crds.retain(|object| object["kind"] == "CustomResourceDefinition");
    assert!(!crds.is_empty());
    for crd in crds {
        assert_eq!(crd["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    }
}

/// The other components and values are held to these by the tests above.
#[test]
fn every_install_names_the_port_that_it_serves_webhook() {
    let csv = &Bundle::new(VERSION, "any").unwrap().files()["manifests/podusher.clusterserviceversion.yaml"];
    let mut deployments = vec![
        yaml(csv)["spec"]["install"]["spec"]["deployments"][0].take(),
        render("kubectl", "kustomize config/hooks")["Deployment podusher-hooks"].clone(),
    ];
    for setting in ["replicas=2", "port=10250", "hostNetwork=true,env.PODUSHER_PORT=8443"] {
        deployments.push(chart(&format!("--set={setting}"))["Deployment podusher"].clone());
    }
    for deployment in deployments {
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let named = |list: &str, name: &str| {
            items(&container[list])
                .iter()
                .find(|item| item["name"] == name)
                .unwrap()
        };
        assert_eq!(
            named("ports", "webhook")["containerPort"].to_string(),
            text(&named("env", "PODUSHER_PORT")["value"])
        );
    }
}

#[test]
fn the_pod_of_helms_uninstall_runs_where_the_replicas_can_and_takes_no_flag() {
    let objects = render(
        "helm",
        "template podusher config/helm --set=tolerations[0].operator=Exists,imagePullSecrets[0].name=login \
         --set=podLabels.team=a,env.HTTPS_PROXY=proxy,env.PODUSHER_LOG_LEVEL=loud",
    );
    let [replica, job] =
        ["Deployment podusher", "Job podusher-uninstall"].map(|name| &objects[name]["spec"]["template"]);
    assert_eq!(job["metadata"], replica["metadata"]);
    for field in ["nodeSelector", "tolerations", "imagePullSecrets", "securityContext"] {
        assert!(!job["spec"][field].is_null(), "{field}");
        assert_eq!(job["spec"][field], replica["spec"][field]);
    }
    let env = job["spec"]["containers"][0]["env"].to_string();
    assert!(env.contains("HTTPS_PROXY") && !env.contains("PODUSHER_"), "{env}");
}

/// The chart's schema.
mod values {
    use std::fs;

    use podusher_e2e::Output;

    use super::*;

    /// Every value, and every key inside one.
    const EVERY_VALUE: &str = "
image: {repository: example.com:5000/a, tag: v1, digest: 'sha256:0123456789abcdef0123456789abcdef'}
imagePullSecrets: [{name: login}]
replicas: '3'
registrySecret: login
registryCAConfigMap: authorities
resources:
  requests: {cpu: 0.5, memory: 1e8, ephemeral-storage: 1Gi}
  limits: {memory: null, hugepages-2Mi: 2Mi, example.com/device: 1}
nodeSelector: {kubernetes.io/os: null, pool: ''}
tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gt, values: ['1']}]}]
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchFields: [{key: metadata.name, operator: In, values: [a]}]}}
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
    - {topologyKey: a, namespaces: [a], matchLabelKeys: [a], mismatchLabelKeys: [b], labelSelector: {}}
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: a
        namespaceSelector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: Exists}]}
topologySpreadConstraints: [{topologyKey: a, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, minDomains: 2}]
podDisruptionBudget: {enabled: true, maxUnavailable: 2}
extraVolumes: [{name: a, emptyDir: {}}]
extraVolumeMounts: [{name: a, mountPath: /a, readOnly: true}]
commonLabels: {team: a}
podAnnotations: {example.com/note: any text}
podLabels: {example.com/team: A_1}
priorityClassName: system-cluster-critical
port: 10250
metricsPort: 9090
hostNetwork: false
apiServerCIDRs: [10.0.0.0/28, 0.0.0.0/0, '::/0', 'fd00::/8', '2001:db8::1/128', '1:2:3:4:5:6:7:8/128']
env: {PODUSHER_LOG_LEVEL: debug, PODUSHER_PORT: 8443, OTEL_SDK_DISABLED: true}
certificateSecret: podusher-tls
installCRD: false
networks: false
standby: false
serviceMonitor: true
alerts: true
monitoringLabels: {release: mine}
";

    fn template(chart: &std::path::Path, values: &Value) -> Output {
        let mut helm = Command::new(tool("helm"));
        run(helm.args(["template", "--values=-"]).arg(chart), &values.to_string())
    }

    /// Gives each map a key of its own that the chart does not know, unless that map takes any key.
    fn add_unknown_keys(value: &mut Value, added: &mut Vec<String>) {
        const OPEN_MAPS: [&str; 8] = [
            "commonLabels",
            "env",
            "extraVolumes",
            "matchLabels",
            "monitoringLabels",
            "nodeSelector",
            "podAnnotations",
            "podLabels",
        ];
        match value {
            Value::Array(list) => {
                for item in list {
                    add_unknown_keys(item, added);
                }
            }
            Value::Object(map) => {
                for (key, inner) in &mut *map {
                    if !OPEN_MAPS.contains(&key.as_str()) {
                        add_unknown_keys(inner, added);
                    }
                }
                let unknown = format!("unknown{:03}", added.len());
                map.insert(unknown.clone(), "1".into());
                added.push(unknown);
            }
            _ => {}
        }
    }

    #[test]
    fn every_value_is_taken_and_an_unknown_one_is_named_at_any_depth() {
        let (chart, mut values) = (repository("config/helm"), yaml(EVERY_VALUE));
        let defaults = yaml(&fs::read_to_string(chart.join("values.yaml")).unwrap());
        for name in defaults.as_object().unwrap().keys() {
            assert!(values.get(name).is_some(), "add {name} to EVERY_VALUE");
        }
        template(&chart, &values).assert_ok();

        let mut added = Vec::new();
        add_unknown_keys(&mut values, &mut added);
        let refusal = template(&chart, &values).assert_failed();
        for unknown in added {
            says(&refusal, &[&unknown]);
        }
    }

    #[test]
    fn a_value_that_would_be_misread_is_refused_by_name() {
        for (values, name) in [
            ("apiServerCIDR: [10.0.0.0/28]", "apiServerCIDR"),
            ("env: {PODUSHER_LOGLEVEL: debug}", "PODUSHER_LOGLEVEL"),
            ("env: {podusher_log_level: debug}", "podusher_log_level"),
            ("env: {PODUSHER_PORT: https}", "PODUSHER_PORT"),
            ("env: {TOKEN: {secretKeyRef: {name: a, key: b}}}", "valueFrom"),
            (
                "podDisruptionBudget: {minAvailable: 1, maxUnavailable: 1}",
                "maxUnavailable",
            ),
            ("replicas: three", "replicas"),
            ("port: 443", "port"),
            ("hostNetwork: 'yes'", "hostNetwork"),
            ("image: {tag: v1}", "repository"),
            ("image: {repository: a, digest: v1}", "digest"),
            ("image: 'a: 1'", "image"),
            ("imagePullSecrets: [login]", "imagePullSecrets"),
            ("resources: {limits: {memory: 1GB}}", "memory"),
            ("tolerations: [{operator: exists}]", "operator"),
            ("podLabels: {team: a b}", "team"),
            ("certificateSecret: other/tls", "certificateSecret"),
            ("{hostNetwork: true, apiServerCIDRs: [10.0.0.0/28]}", "no effect"),
            ("enabled: false", "no effect"),
        ] {
            says(
                &template(&repository("config/helm"), &yaml(values)).assert_failed(),
                &[name],
            );
        }
    }

    #[test]
    fn a_cidr_that_is_none_is_refused() {
        let wrong = [
            "10.0.0.1",
            "10.0.0/24",
            "10.0.0.256/32",
            "10.0.0.0/33",
            "010.0.0.0/8",
            "beef/8",
            "fd00::/129",
            "fd00::1::2/64",
            "1:2:3:4:5:6:7/64",
            "1:2:3:4::5:6:7:8/64",
        ];
        let refusal = template(&repository("config/helm"), &json!({"apiServerCIDRs": wrong})).assert_failed();
        for position in 0..wrong.len() {
            says(&refusal.replace('/', "."), &[&format!("apiServerCIDRs.{position}")]);
        }
    }

    #[test]
    fn a_parent_chart_passes_its_globals_and_its_condition() {
        let parent = tempfile::tempdir().unwrap();
        let dependency = json!({"name": "podusher", "version": VERSION, "condition": "podusher.enabled"});
        let chart = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]});
        fs::write(parent.path().join("Chart.yaml"), chart.to_string()).unwrap();
        let mut package = Command::new(tool("helm"));
        package.arg("package").arg(repository("config/helm"));
        run(package.arg("--destination").arg(parent.path().join("charts")), "").assert_ok();

        let with = |values: &str| template(parent.path(), &yaml(values));
        let installed = with("{global: {any: thing}, podusher: {enabled: true, replicas: 7}}").assert_ok();
        says(&installed, &["replicas: 7"]);
        assert_eq!(with("podusher: {enabled: false}").assert_ok().trim(), "");
        says(&with("podusher: {replica: 7}").assert_failed(), &["replica"]);
    }
}
