//! What the API server does to a Pod, and leaves out of its OpenAPI. A test holds this to a real server.

use serde_json::{Value, json};

/// The permissions `0644`.
const FILE_MODE: u32 = 420;

/// Constant defaults, by type and field.
pub(super) fn defaults() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("PodSpec", "dnsPolicy", json!("ClusterFirst")),
        ("PodSpec", "enableServiceLinks", json!(true)),
        ("PodSpec", "restartPolicy", json!("Always")),
        ("PodSpec", "schedulerName", json!("default-scheduler")),
        ("PodSpec", "securityContext", json!({})),
        ("PodSpec", "terminationGracePeriodSeconds", json!(30)),
        ("Container", "resources", json!({})),
        ("Container", "terminationMessagePath", json!("/dev/termination-log")),
        ("Container", "terminationMessagePolicy", json!("File")),
        ("Probe", "failureThreshold", json!(3)),
        ("Probe", "periodSeconds", json!(10)),
        ("Probe", "successThreshold", json!(1)),
        ("Probe", "timeoutSeconds", json!(1)),
        ("GRPCAction", "service", json!("")),
        ("HTTPGetAction", "path", json!("/")),
        ("HTTPGetAction", "scheme", json!("HTTP")),
        ("FileKeySelector", "optional", json!(false)),
        ("ObjectFieldSelector", "apiVersion", json!("v1")),
        ("ResourceFieldSelector", "divisor", json!("0")),
        ("ConfigMapVolumeSource", "defaultMode", json!(FILE_MODE)),
        ("DownwardAPIVolumeSource", "defaultMode", json!(FILE_MODE)),
        ("ProjectedVolumeSource", "defaultMode", json!(FILE_MODE)),
        ("SecretVolumeSource", "defaultMode", json!(FILE_MODE)),
        ("AzureDiskVolumeSource", "readOnly", json!(false)),
        ("HostPathVolumeSource", "type", json!("")),
        ("PersistentVolumeClaimSpec", "resources", json!({})),
        ("PersistentVolumeClaimSpec", "volumeMode", json!("Filesystem")),
        ("PersistentVolumeClaimTemplate", "metadata", json!({})),
        ("ServiceAccountTokenProjection", "expirationSeconds", json!(3600)),
        // Go writes these even when they are unset.
        ("HTTPHeader", "value", json!("")),
        ("ISCSIVolumeSource", "lun", json!(0)),
        ("SleepAction", "seconds", json!(0)),
        ("Sysctl", "value", json!("")),
        ("TypedLocalObjectReference", "apiGroup", Value::Null),
        ("TypedObjectReference", "apiGroup", Value::Null),
    ]
}

/// Go drops the zero value of an optional field that is no pointer. Few flags and numbers are such, and most strings.
pub(super) fn omits_zero(object: &str, field: &str, type_name: &str) -> bool {
    match type_name {
        "bool" => is_plain_flag(object, field),
        "int32" | "int64" => is_plain_number(object, field),
        "string" => !keeps_empty_string(object, field),
        _ => false,
    }
}

fn is_plain_flag(object: &str, field: &str) -> bool {
    match field {
        "readOnly" => !matches!(object, "AzureDiskVolumeSource" | "CSIVolumeSource"),
        "hostIPC" | "hostNetwork" | "hostPID" | "stdin" | "stdinOnce" | "tty" => true,
        _ => matches!(object, "ISCSIVolumeSource" | "ScaleIOVolumeSource"),
    }
}

fn is_plain_number(object: &str, field: &str) -> bool {
    match object {
        "Probe" => field != "terminationGracePeriodSeconds",
        _ => matches!(field, "generation" | "hostPort" | "partition"),
    }
}

fn keeps_empty_string(object: &str, field: &str) -> bool {
    let fields: &[&str] = match object {
        "AppArmorProfile" | "SeccompProfile" => &["localhostProfile"],
        "AzureDiskVolumeSource" => &["cachingMode", "fsType", "kind"],
        "CSIVolumeSource" => &["fsType"],
        "ClusterTrustBundleProjection" => &["name", "signerName"],
        "Container" | "EphemeralContainer" => &["restartPolicy"],
        "HTTPHeader" | "PodDNSConfigOption" | "Sysctl" => &["value"],
        "ISCSIVolumeSource" => &["initiatorName"],
        "Lifecycle" => &["stopSignal"],
        "PersistentVolumeClaimSpec" => &["storageClassName", "volumeAttributesClassName", "volumeMode"],
        "PodResourceClaim" => &["resourceClaimName", "resourceClaimTemplateName"],
        "PodSecurityContext" => &["fsGroupChangePolicy", "seLinuxChangePolicy", "supplementalGroupsPolicy"],
        "PodSpec" => &["hostnameOverride", "preemptionPolicy", "runtimeClassName"],
        "SecurityContext" => &["procMount"],
        "TopologySpreadConstraint" => &["nodeAffinityPolicy", "nodeTaintsPolicy"],
        "TypedLocalObjectReference" | "TypedObjectReference" => &["apiGroup", "namespace"],
        "VolumeMount" => &["mountPropagation", "recursiveReadOnly"],
        "WindowsSecurityContextOptions" => &["gmsaCredentialSpec", "gmsaCredentialSpecName", "runAsUserName"],
        _ => &[],
    };
    fields.contains(&field)
}
