//! The chart's values reach their objects.

use std::process::Command;

use podusher_e2e::{documents, items, repository, run, text, tool, yaml};
use serde_json::json;

use crate::{VERSION, VERSION_LABEL, chart, render};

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
