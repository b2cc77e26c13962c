# For each check, changes to a Pod that meets Restricted. They lie on both sides of what the check allows.
# `pod` is merged into the Pod, and `container` into one of its containers. null takes a field out.
hostNamespaces:
- pod: {spec: {hostNetwork: true}}
- pod: {spec: {hostPID: true}}
- pod: {spec: {hostIPC: true}}
- pod: {spec: {hostIPC: false, shareProcessNamespace: true}}
hostPorts:
- container: {ports: [{containerPort: 80, hostPort: 80}]}
- container: {ports: [{containerPort: 80, hostPort: 0}]}
hostProbesAndHostLifecycle:
- container: {livenessProbe: {httpGet: {port: 80, host: a}}}
- container: {readinessProbe: {tcpSocket: {port: 80, host: a}}}
- container: {startupProbe: {httpGet: {port: 80, host: 127.0.0.1}}}
- container: {lifecycle: {postStart: {httpGet: {port: 80, host: a}}}}
- container: {lifecycle: {preStop: {tcpSocket: {port: 80, host: a}}}}
- container: {livenessProbe: {httpGet: {port: 80, host: ""}}}
- container: {livenessProbe: {tcpSocket: {port: 80, host: a}}}
- container: {readinessProbe: {httpGet: {port: 80, host: a}}}
- container: {startupProbe: {tcpSocket: {port: 80, host: a}}}
- container: {lifecycle: {postStart: {tcpSocket: {port: 80, host: a}}}}
- container: {lifecycle: {preStop: {httpGet: {port: 80, host: a}}}}
sysctls:
- pod: {spec: {securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}}}
- pod: {spec: {securityContext: {sysctls: [{name: net/ipv4/tcp_rmem, value: "1"}]}}}
- pod: {spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat, value: "1"}]}}}
- pod:
    spec:
      securityContext:
        sysctls: [{name: kernel.shm_rmid_forced}, {name: net.ipv4.ip_local_port_range}, {name: net.ipv4.tcp_syncookies},
          {name: net.ipv4.ping_group_range}, {name: net.ipv4.ip_unprivileged_port_start}, {name: net.ipv4.tcp_rmem},
          {name: net.ipv4.ip_local_reserved_ports}, {name: net.ipv4.tcp_keepalive_time}, {name: net.ipv4.tcp_wmem},
          {name: net.ipv4.tcp_fin_timeout}, {name: net.ipv4.tcp_keepalive_intvl}, {name: net.ipv4.tcp_keepalive_probes}]
hostPathVolumes:
- pod: {spec: {volumes: [{name: a}, {name: b, hostPath: {path: /data}}]}}
restrictedVolumes:
- pod: {spec: {volumes: [{name: a, nfs: {server: a, path: /a}}]}}
- pod: {spec: {volumes: [{name: a, gitRepo: {repository: a}}]}}
- pod:
    spec:
      volumes: [{name: a, configMap: {name: a}}, {name: b, csi: {driver: a}}, {name: c, downwardAPI: {}}, {name: d},
        {name: e, persistentVolumeClaim: {claimName: a}}, {name: f, projected: {}}, {name: g, secret: {secretName: a}},
        {name: h, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}}}]
privileged:
- container: {securityContext: {privileged: true, allowPrivilegeEscalation: null}}
- container: {securityContext: {privileged: false}}
windowsHostProcess:
- pod: {spec: {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}}
- container: {securityContext: {windowsOptions: {hostProcess: false}}}
procMount:
- {pod: {spec: {hostUsers: false}}, container: {securityContext: {procMount: Unmasked}}}
- container: {securityContext: {procMount: Default}}
allowPrivilegeEscalation:
- container: {securityContext: {allowPrivilegeEscalation: true}}
- container: {securityContext: {allowPrivilegeEscalation: null}}
- container: {securityContext: null}
capabilities_baseline:
- container: {securityContext: {capabilities: {add: [NET_RAW]}}}
- container: {securityContext: {capabilities: {add: [CAP_CHOWN]}}}
- container: {securityContext: {capabilities: {add: [chown]}}}
- container: {securityContext: {allowPrivilegeEscalation: null, capabilities: {add: [CAP_SYS_ADMIN]}}}
capabilities_restricted:
- container: {securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}}
- container: {securityContext: {capabilities: {drop: [all]}}}
- container: {securityContext: {capabilities: null}}
- container:
    securityContext:
      capabilities: {add: [AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, MKNOD, SETFCAP, SETGID, SETPCAP, SETUID, SYS_CHROOT]}
appArmorProfile:
- pod: {spec: {securityContext: {appArmorProfile: {type: Unconfined}}}}
- container: {securityContext: {appArmorProfile: {type: Unconfined}}}
- container: {securityContext: {appArmorProfile: {type: Localhost, localhostProfile: a}}}
- pod: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/main: unconfined}}}
- pod: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/main: localhost/a}}}
- pod: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/init: runtime/default}}}
seLinuxOptions:
- pod: {spec: {securityContext: {seLinuxOptions: {type: spc_t}}}}
- pod: {spec: {securityContext: {seLinuxOptions: {type: container_engine_t, level: s0}}}}
- container: {securityContext: {seLinuxOptions: {user: a}}}
- container: {securityContext: {seLinuxOptions: {role: a}}}
- container: {securityContext: {seLinuxOptions: {type: container_t}}}
- container: {securityContext: {seLinuxOptions: {type: container_init_t}}}
- container: {securityContext: {seLinuxOptions: {type: container_kvm_t}}}
- container: {securityContext: {seLinuxOptions: {type: spc_t}}}
- pod: {spec: {securityContext: {seLinuxOptions: {user: a}}}}
- pod: {spec: {securityContext: {seLinuxOptions: {role: a}}}}
seccompProfile_baseline:
- pod: {spec: {securityContext: {seccompProfile: {type: Unconfined}}}}
- container: {securityContext: {seccompProfile: {type: Unconfined}}}
seccompProfile_restricted:
- pod: {spec: {securityContext: {seccompProfile: null}}}
- container: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: a}}}
- pod: {metadata: {annotations: {container.seccomp.security.alpha.kubernetes.io/main: unconfined}}, spec: {securityContext: {seccompProfile: null}}}
- pod: {metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}}, spec: {securityContext: {seccompProfile: null}}}
- pod: &windows
    spec:
      os: {name: windows}
      securityContext: {seccompProfile: null}
      initContainers: [{name: init, image: app}]
      containers: [{name: main, image: app}]
- {pod: *windows, container: {securityContext: {runAsNonRoot: false}}}
runAsNonRoot:
- pod: {spec: {securityContext: {runAsNonRoot: false}}}
- pod: {spec: {securityContext: {runAsNonRoot: null}}}
- pod: {spec: {hostUsers: false, securityContext: null}}
- container: {securityContext: {runAsNonRoot: false}}
- container: {securityContext: {runAsNonRoot: true}}
runAsUser:
- pod: {spec: {securityContext: {runAsUser: 0}}}
- pod: {spec: {securityContext: {runAsUser: 1000, runAsGroup: 0}}}
- {pod: {spec: {hostUsers: false}}, container: {securityContext: {runAsUser: 0}}}
- container: {securityContext: {runAsUser: 0}}
