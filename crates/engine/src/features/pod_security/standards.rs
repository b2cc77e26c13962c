//! The Pod Security Standards, as rows of data. Each check has the name that Pod Security Admission gives it.

use podusher_api::{
    SecurityLevel::{self, Baseline, Restricted},
    StandardsVersion::{self, V1_34, V1_35, V1_37},
};

use super::{
    app_armor, default_seccomp,
    requirement::{Fields, Owner, Requirement, Setting, Test},
    volumes,
};
use crate::{
    model::json::items,
    subject::pod::{Container, PodView},
};

pub(super) struct Check {
    pub(super) name: &'static str,
    pub(super) level: SecurityLevel,
    pub(super) since: StandardsVersion,
    /// A check of Baseline that finds nothing which this one does not.
    pub(super) replaces: Option<&'static str>,
    /// The Pods that are spared it, from some version on.
    pub(super) waiver: Option<(StandardsVersion, Waiver)>,
    pub(super) requirements: &'static [Requirement],
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Waiver {
    /// The API server refuses Linux's settings in such a Pod.
    OnWindows,
    /// Root there is nobody on the node.
    InUserNamespace,
}

impl Waiver {
    pub(super) fn spares(self, pod: PodView<'_>) -> bool {
        match self {
            Self::OnWindows => pod.spec()["os"]["name"] == "windows",
            Self::InUserNamespace => pod.spec()["hostUsers"] == false,
        }
    }

    pub(super) fn in_cel(self) -> &'static str {
        match self {
            Self::OnWindows => r#"object.spec.?os.?name.orValue("") == "windows""#,
            Self::InUserNamespace => "!object.spec.?hostUsers.orValue(true)",
        }
    }
}

impl Check {
    const fn new(level: SecurityLevel, name: &'static str, requirements: &'static [Requirement]) -> Self {
        Self {
            name,
            level,
            since: V1_34,
            replaces: None,
            waiver: None,
            requirements,
        }
    }

    const fn since(self, since: StandardsVersion) -> Self {
        Self { since, ..self }
    }

    const fn replacing(self, other: &'static str) -> Self {
        Self {
            replaces: Some(other),
            ..self
        }
    }

    const fn waived(self, since: StandardsVersion, waiver: Waiver) -> Self {
        Self {
            waiver: Some((since, waiver)),
            ..self
        }
    }
}

const fn field(owner: Owner, fields: Fields, test: Test, remedy: &'static str) -> Requirement {
    Requirement::Field {
        owner,
        fields,
        test,
        remedy,
    }
}

const REMOVE: &str = "remove it";
const EMPTY: Test = Test::Among(&[(V1_34, &[""])]);

/// With a host of its own, a probe has the kubelet call any address that the node can reach.
const fn no_host(fields: Fields) -> Requirement {
    field(Owner::Container, fields, EMPTY, REMOVE)
}

const fn confines(fields: Fields) -> Requirement {
    let test = Test::Among(&[(V1_34, &["RuntimeDefault", "Localhost"])]);
    field(Owner::SpecAndContainer, fields, test, "use RuntimeDefault or Localhost")
}

/// Each affects only its own Pod.
#[rustfmt::skip]
const SAFE_SYSCTLS: Test = Test::Among(&[
    (V1_34, &[
        "kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports",
        "net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout",
        "net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time",
        "net.ipv4.tcp_rmem", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
    ]),
    (V1_37, &["net.ipv4.tcp_notsent_lowat", "net.ipv4.tcp_slow_start_after_idle"]),
]);

/// What container runtimes give by default, less `NET_RAW`.
#[rustfmt::skip]
const USUAL_CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP", "SETGID",
    "SETPCAP", "SETUID", "SYS_CHROOT",
];

const SE_LINUX_TYPES: Test = Test::Among(&[(
    V1_34,
    &[
        "",
        "container_t",
        "container_init_t",
        "container_kvm_t",
        "container_engine_t",
    ],
)]);
const MASKS_PROC: Requirement = field(
    Owner::Container,
    &["securityContext", "procMount"],
    Test::Among(&[(V1_34, &["Default"])]),
    REMOVE,
);
const SECCOMP_TYPE: Requirement = confines(&["securityContext", "seccompProfile", "type"]);
const ESCALATION: Fields = &["securityContext", "allowPrivilegeEscalation"];
const NON_ROOT: Fields = &["securityContext", "runAsNonRoot"];

const CANNOT_ESCALATE: Setting = Setting {
    fields: ESCALATION,
    is_inherited: false,
    value: || false.into(),
    remedy: "set it to false",
    is_ruled_out: must_escalate,
    may_be_ruled_out: r#"c.?securityContext.?privileged.orValue(false) || "CAP_SYS_ADMIN" in c.?securityContext.?capabilities.?add.orValue([])"#,
};

/// The API server refuses `false` beside either of these.
fn must_escalate(container: Container<'_>) -> bool {
    let context = &container.json["securityContext"];
    context["privileged"] == true
        || items(&context["capabilities"]["add"])
            .iter()
            .any(|name| name == "CAP_SYS_ADMIN")
}

const IS_NOT_ROOT: Setting = Setting {
    fields: NON_ROOT,
    is_inherited: true,
    value: || true.into(),
    remedy: "set it to true",
    is_ruled_out: runs_as_root,
    may_be_ruled_out: "c.?securityContext.?runAsUser.or(object.spec.?securityContext.?runAsUser).orValue(1) == 0",
};

/// The kubelet would never start it.
fn runs_as_root(container: Container<'_>) -> bool {
    let user = |owner: &serde_json::Value| owner["securityContext"]["runAsUser"].as_i64();
    user(container.json).or(user(container.pod().spec())) == Some(0)
}

pub(super) const HOST_PATHS: &str = "hostPathVolumes";

/// The standards have one check for these three, under this name.
pub(super) const HOST_NAMESPACES: (&str, [&str; 3]) = ("hostNamespaces", ["hostNetwork", "hostPID", "hostIPC"]);

#[rustfmt::skip]
pub(super) const CHECKS: &[Check] = &[
    Check::new(Baseline, "hostNetwork", &[field(Owner::Spec, &["hostNetwork"], Test::False, REMOVE)]),
    Check::new(Baseline, "hostPID", &[field(Owner::Spec, &["hostPID"], Test::False, REMOVE)]),
    Check::new(Baseline, "hostIPC", &[field(Owner::Spec, &["hostIPC"], Test::False, REMOVE)]),
    Check::new(Baseline, "hostPorts", &[
        field(Owner::EachPort, &["hostPort"], Test::Zero, "use a Service in its place"),
    ]),
    Check::new(Baseline, "hostProbesAndHostLifecycle", &[
        no_host(&["livenessProbe", "httpGet", "host"]),
        no_host(&["livenessProbe", "tcpSocket", "host"]),
        no_host(&["readinessProbe", "httpGet", "host"]),
        no_host(&["readinessProbe", "tcpSocket", "host"]),
        no_host(&["startupProbe", "httpGet", "host"]),
        no_host(&["startupProbe", "tcpSocket", "host"]),
        no_host(&["lifecycle", "postStart", "httpGet", "host"]),
        no_host(&["lifecycle", "postStart", "tcpSocket", "host"]),
        no_host(&["lifecycle", "preStop", "httpGet", "host"]),
        no_host(&["lifecycle", "preStop", "tcpSocket", "host"]),
    ]),
    Check::new(Baseline, "sysctls", &[field(Owner::EachSysctl, &["name"], SAFE_SYSCTLS, REMOVE)]),
    Check::new(Baseline, HOST_PATHS, &[volumes::ALLOWED_HOST_PATHS]),
    Check::new(Restricted, "restrictedVolumes", &[volumes::SAFE_SOURCES]),
    Check::new(Baseline, "privileged", &[
        field(Owner::Container, &["securityContext", "privileged"], Test::False, "set it to false"),
    ]),
    Check::new(Baseline, "windowsHostProcess", &[
        field(Owner::SpecAndContainer, &["securityContext", "windowsOptions", "hostProcess"], Test::False, REMOVE),
    ]),
    Check::new(Baseline, "procMount", &[MASKS_PROC]).waived(V1_35, Waiver::InUserNamespace),
    Check::new(Restricted, "procMount_restricted", &[MASKS_PROC]).since(V1_35).replacing("procMount"),
    Check::new(Restricted, "allowPrivilegeEscalation", &[
        field(Owner::Container, ESCALATION, Test::False, "set it to false"),
        Requirement::Sets(CANNOT_ESCALATE),
    ]).waived(V1_34, Waiver::OnWindows),
    Check::new(Baseline, "capabilities_baseline", &[Requirement::AddsOnly(USUAL_CAPABILITIES)]),
    Check::new(Restricted, "capabilities_restricted", &[
        Requirement::AddsOnly(&["NET_BIND_SERVICE"]),
        Requirement::DropsAll,
    ]).replacing("capabilities_baseline").waived(V1_34, Waiver::OnWindows),
    Check::new(Baseline, "appArmorProfile", &[
        confines(&["securityContext", "appArmorProfile", "type"]),
        app_armor::CONFINING_ANNOTATIONS,
    ]),
    Check::new(Baseline, "seLinuxOptions", &[
        field(Owner::SpecAndContainer, &["securityContext", "seLinuxOptions", "type"], SE_LINUX_TYPES, REMOVE),
        field(Owner::SpecAndContainer, &["securityContext", "seLinuxOptions", "user"], EMPTY, REMOVE),
        field(Owner::SpecAndContainer, &["securityContext", "seLinuxOptions", "role"], EMPTY, REMOVE),
    ]),
    Check::new(Baseline, "seccompProfile_baseline", &[SECCOMP_TYPE]),
    Check::new(Restricted, default_seccomp::CHECK, &[
        SECCOMP_TYPE,
        Requirement::Sets(default_seccomp::PROFILE),
    ]).replacing("seccompProfile_baseline").waived(V1_34, Waiver::OnWindows),
    Check::new(Restricted, "runAsNonRoot", &[
        field(Owner::SpecAndContainer, NON_ROOT, Test::True, "set it to true"),
        Requirement::Sets(IS_NOT_ROOT),
    ]).waived(V1_35, Waiver::InUserNamespace),
    Check::new(Restricted, "runAsUser", &[
        field(Owner::SpecAndContainer, &["securityContext", "runAsUser"], Test::NotZero, "run as another user"),
    ]).waived(V1_35, Waiver::InUserNamespace),
];
