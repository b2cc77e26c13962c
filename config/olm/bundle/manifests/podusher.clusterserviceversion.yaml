apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    alm-examples: "[{\"apiVersion\":\"podusher.dev/v1alpha1\",\"kind\":\"AdmissionPolicy\",\"metadata\":{\"name\":\"warn-first\"},\"spec\":{\"features\":{\"accelerators\":{},\"podSecurity\":{},\"securityContext\":{}},\"mode\":\"Warn\"}},{\"apiVersion\":\"podusher.dev/v1alpha1\",\"kind\":\"AdmissionPolicy\",\"metadata\":{\"name\":\"tenants\"},\"spec\":{\"features\":{\"accelerators\":{},\"podSecurity\":{},\"securityContext\":{}},\"match\":{\"namespaceSelector\":{\"matchLabels\":{\"tenant\":\"true\"}}}}},{\"apiVersion\":\"podusher.dev/v1alpha1\",\"kind\":\"Exemption\",\"metadata\":{\"name\":\"team-a.vllm\"},\"spec\":{\"from\":[\"podSecurity/hostIPC\"],\"namespace\":\"team-a\",\"podSelector\":{\"matchLabels\":{\"app\":\"vllm\"}},\"policy\":\"tenants\",\"reason\":\"OPS-123\"}},{\"apiVersion\":\"podusher.dev/v1alpha1\",\"kind\":\"ExemptionRequest\",\"metadata\":{\"name\":\"vllm\"},\"spec\":{\"from\":[\"podSecurity/hostIPC\"],\"policy\":\"tenants\",\"reason\":\"OPS-123\"}}]"
    capabilities: Seamless Upgrades
    categories: Security, AI/Machine Learning, Networking
    containerImage: podusher:0.3.0
    description: Fixes or refuses Pods on shared GPU and SR-IOV clusters.
    olm.skipRange: "<0.3.0"
    operatorframework.io/suggested-namespace: podusher-system
  name: podusher.v0.3.0
spec:
  customresourcedefinitions:
    owned:
    - description: Decides what Pods may do, and fixes them where it can.
      displayName: Admission Policy
      kind: AdmissionPolicy
      name: admissionpolicies.podusher.dev
      specDescriptors:
      - description: Enforce changes and refuses Pods. Warn tells the client what Enforce would have done. Audit only records it.
        displayName: Mode
        path: mode
      - description: Policies apply from the highest priority down, and then by name. Guards take their strictest setting whatever the priority.
        displayName: Priority
        path: priority
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: "What happens to a Pod when the policy cannot be evaluated: Fail refuses it and Ignore admits it. A Warn or Audit policy says that it would."
        displayName: Failure policy
        path: failurePolicy
      - description: The Pods that the policy covers. If absent, every Pod outside the protected namespaces.
        displayName: Match
        path: match
      - description: "The built-in features. One is on when its block is present, unless it says enabled: false."
        displayName: Features
        path: features
      - description: Keeps containers from using accelerators that were not allocated to them.
        displayName: Accelerators
        path: features.accelerators
      - description: Keeps containers from using NVIDIA's GPUs that were not allocated to them. `accelerators` does that and more.
        displayName: NVIDIA variables
        path: features.nvidiaGpuEnv
      - description: Holds Pods to the Pod Security Standards, with narrow allowances and fixes.
        displayName: Pod security
        path: features.podSecurity
      - description: Keeps containers from running privileged or gaining privileges.
        displayName: Security context
        path: features.securityContext
      - description: Admits images only from some registries, pins them by digest, and checks their signatures.
        displayName: Images
        path: features.images
      - description: Gives Pods the device resources of the Multus networks that they name.
        displayName: Network resources
        path: features.networkResources
      - description: Sends Pods that name no scheduler to one of your choice.
        displayName: Default scheduler
        path: features.defaultScheduler
      - description: Rules of your own, in CEL. Their mutations come before the features.
        displayName: Rules
        path: rules
      - description: Any values, up to 64 KiB, which expressions read as params.
        displayName: Parameters of the rules
        path: params
      - description: What an Exemption object may give. Without this, none counts.
        displayName: What Exemptions may give
        path: grants
      - description: What the author of a Deployment, a RayJob or the like hears when applying it. If absent, a warning.
        displayName: Workloads
        path: workloads
      - description: Where a Pod's author finds help, such as a link. It ends each denial.
        displayName: Help for tenants
        path: help
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: If true, the policy's mutations, networkResources and defaultScheduler also run before other mutating webhooks, such as those of Kueue, KAI and service meshes.
        displayName: Early
        path: early
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: If true, the API server itself fixes and admits ordinary Pods while every replica is down, and still refuses the rest. It needs MutatingAdmissionPolicy. The condition Standby says whether it is in force.
        displayName: Standby
        path: standby
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Exceptions to this policy. They lift no other policy.
        displayName: Exemptions
        path: exemptions
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      statusDescriptors:
      - description: Accepted means that the policy compiles. Ready means that a Pod created from now on meets it.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: The features that are on, and "rules" if there are any, separated by commas.
        displayName: Features
        path: features
      - description: How many namespaces the policy covers.
        displayName: Namespaces
        path: matchedNamespaces
      - description: What the audit of existing Pods found under this generation.
        displayName: Audit
        path: audit
      - description: How many of the violations it would refuse.
        displayName: Pods that would be denied
        path: audit.denied
      - description: How many of the violations it would only change.
        displayName: Pods that would be changed
        path: audit.changed
      - description: The state of each exemption.
        displayName: Exemptions
        path: exemptions
      - description: The generation that this status describes.
        displayName: Observed generation
        path: observedGeneration
      - description: How many of the live replicas have loaded this generation, such as 2/2.
        displayName: Replicas
        path: replicas
      - description: When the webhook's certificate expires.
        displayName: Certificate expiry
        path: certificateExpiry
      version: v1alpha1
    - description: Gives one namespace a narrow exception to one policy.
      displayName: Exemption
      kind: Exemption
      name: exemptions.podusher.dev
      specDescriptors:
      - description: The name of the AdmissionPolicy.
        displayName: Policy
        path: policy
      - description: The one namespace in which it holds.
        displayName: Namespace
        path: namespace
      - description: "What is lifted: features, rules, single checks such as podSecurity/hostIPC, or \"*\" for the whole policy."
        displayName: Lifted checks
        path: from
      - description: From this time on, such as 2030-01-01T00:00:00Z, it gives nothing.
        displayName: Expiry
        path: expires
      - description: Why it is needed, for whoever reviews it.
        displayName: Reason
        path: reason
      statusDescriptors:
      - description: Whether an Exemption holds.
        displayName: State
        path: state
      - description: Why it is void, or which of its parameters a newer Exemption overrides.
        displayName: Message
        path: message
      - description: How many unfinished Pods would be changed or refused without it.
        displayName: Pods that need it
        path: pods
      version: v1alpha1
    - description: Asks an administrator for an Exemption.
      displayName: Exemption Request
      kind: ExemptionRequest
      name: exemptionrequests.podusher.dev
      specDescriptors:
      - description: The name of the AdmissionPolicy.
        displayName: Policy
        path: policy
      - description: "What is lifted: features, rules, single checks such as podSecurity/hostIPC, or \"*\" for the whole policy."
        displayName: Checks to lift
        path: from
      - description: From this time on, such as 2030-01-01T00:00:00Z, it gives nothing.
        displayName: Expiry
        path: expires
      - description: Why it is needed, for whoever reviews it.
        displayName: Reason
        path: reason
      statusDescriptors:
      - description: The answer.
        displayName: State
        path: state
      - description: Who answered, and how.
        displayName: Message
        path: message
      version: v1alpha1
  description: "Podusher decides what a Pod may do on a shared GPU or SR-IOV cluster, and fixes the Pod where it can.\n\nApply `AdmissionPolicy` objects to:\n\n- keep containers from seeing accelerators that were not allocated to them, for five vendors and for shared GPUs;\n- enforce the Pod Security Standards, with allowances such as one capability or one host path;\n- admit only signed images, from the registries that you allow;\n- give Pods the resources of their Multus networks, and a default scheduler;\n- add your own checks and changes in CEL.\n\nWhoever applies a Deployment or a RayJob hears at once what will become of its Pods. Try a policy in `Audit` and\n`Warn` mode before you enforce it. Nothing changes until a policy exists.\n\nInstall it in a namespace of its own, because no policy applies there. To stop it in an emergency, annotate\nthat namespace with `podusher.dev/paused=true`. It needs no cert-manager.\n"
  displayName: Podusher
  icon:
  - base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHBhdGggZD0iTTMyIDMgNTcgMTJ2MjBjMCAxNC0xMCAyNC0yNSAyOUMxNyA1NiA3IDQ2IDcgMzJWMTJ6IiBmaWxsPSIjMWY1ZmJmIi8+PHBhdGggZD0ibTMyIDE3IDEyIDd2MTRsLTEyIDctMTItN1YyNHptLTEyIDcgMTIgNyAxMi03TTMyIDMxdjE0IiBmaWxsPSJub25lIiBzdHJva2U9IiNmZmYiIHN0cm9rZS13aWR0aD0iMyIgc3Ryb2tlLWxpbmVqb2luPSJyb3VuZCIvPjwvc3ZnPgo=
    mediatype: image/svg+xml
  install:
    spec:
      clusterPermissions:
      - rules:
        - apiGroups:
          - podusher.dev
          resources:
          - admissionpolicies
          - exemptions
          verbs:
          - list
          - watch
        - apiGroups:
          - podusher.dev
          resources:
          - admissionpolicies/status
          - exemptions/status
          verbs:
          - patch
        - apiGroups:
          - ""
          resources:
          - namespaces
          verbs:
          - get
          - list
          - watch
        - apiGroups:
          - ""
          resources:
          - nodes
          verbs:
          - get
        - apiGroups:
          - ""
          resources:
          - pods
          verbs:
          - list
        - apiGroups:
          - resource.k8s.io
          resources:
          - resourceclaims
          - resourceclaimtemplates
          verbs:
          - list
        - apiGroups:
          - ""
          resources:
          - limitranges
          verbs:
          - list
        - apiGroups:
          - ""
          resources:
          - serviceaccounts
          verbs:
          - get
        - apiGroups:
          - scheduling.k8s.io
          resources:
          - priorityclasses
          verbs:
          - list
        - apiGroups:
          - node.k8s.io
          resources:
          - runtimeclasses
          verbs:
          - get
        - apiGroups:
          - authorization.k8s.io
          resources:
          - subjectaccessreviews
          verbs:
          - create
        - apiGroups:
          - openreports.io
          resourceNames:
          - podusher
          resources:
          - reports
          verbs:
          - list
          - create
          - patch
          - delete
        - apiGroups:
          - events.k8s.io
          resources:
          - events
          verbs:
          - create
          - patch
        - apiGroups:
          - admissionregistration.k8s.io
          resourceNames:
          - podusher
          resources:
          - mutatingwebhookconfigurations
          - validatingwebhookconfigurations
          verbs:
          - get
          - list
          - watch
          - create
          - patch
          - update
          - delete
        - apiGroups:
          - admissionregistration.k8s.io
          resourceNames:
          - "0-podusher"
          resources:
          - mutatingwebhookconfigurations
          verbs:
          - get
          - list
          - watch
          - create
          - patch
          - update
          - delete
        - apiGroups:
          - rbac.authorization.k8s.io
          resources:
          - clusterroles
          verbs:
          - list
          - watch
        - apiGroups:
          - k8s.cni.cncf.io
          resources:
          - network-attachment-definitions
          verbs:
          - get
          - list
          - watch
        - apiGroups:
          - admissionregistration.k8s.io
          resourceNames:
          - podusher
          resources:
          - mutatingadmissionpolicies
          - mutatingadmissionpolicybindings
          verbs:
          - get
          - create
          - patch
          - update
          - delete
        - apiGroups:
          - discovery.k8s.io
          resources:
          - endpointslices
          verbs:
          - get
        serviceAccountName: podusher
      deployments:
      - label:
          app.kubernetes.io/name: podusher
        name: podusher
        spec:
          replicas: 2
          selector:
            matchLabels:
              app.kubernetes.io/name: podusher
          strategy:
            rollingUpdate:
              maxSurge: 1
              maxUnavailable: 0
          template:
            metadata:
              labels:
                app.kubernetes.io/name: podusher
            spec:
              containers:
              - env:
                - name: POD_NAME
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.name
                - name: PODUSHER_PORT
                  value: "9443"
                - name: PODUSHER_ENABLE_LEADER_ELECTION
                  value: "true"
                - name: PODUSHER_OWNER_CLUSTER_ROLE
                  value: podusher-olm-owner
                image: podusher:0.3.0
                imagePullPolicy: IfNotPresent
                livenessProbe:
                  httpGet:
                    path: /healthz
                    port: metrics
                  timeoutSeconds: 5
                name: podusher
                ports:
                - containerPort: 9443
                  name: webhook
                - containerPort: 8080
                  name: metrics
                readinessProbe:
                  httpGet:
                    path: /readyz
                    port: metrics
                  periodSeconds: 2
                  timeoutSeconds: 2
                resources:
                  limits:
                    memory: "256Mi"
                  requests:
                    cpu: "100m"
                    memory: "64Mi"
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  readOnlyRootFilesystem: true
              enableServiceLinks: false
              nodeSelector:
                kubernetes.io/os: linux
              priorityClassName: podusher
              securityContext:
                runAsNonRoot: true
                seccompProfile:
                  type: RuntimeDefault
              serviceAccountName: podusher
              topologySpreadConstraints:
              - labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: podusher
                matchLabelKeys:
                - pod-template-hash
                maxSkew: 1
                topologyKey: kubernetes.io/hostname
                whenUnsatisfiable: ScheduleAnyway
      permissions:
      - rules:
        - apiGroups:
          - ""
          resourceNames:
          - podusher-webhook-cert
          resources:
          - secrets
          verbs:
          - get
          - list
          - watch
          - create
          - patch
          - update
          - delete
        - apiGroups:
          - ""
          resourceNames:
          - podusher-webhook
          resources:
          - services
          verbs:
          - get
          - list
          - watch
          - create
          - patch
          - update
          - delete
        - apiGroups:
          - coordination.k8s.io
          resourceNames:
          - podusher
          resources:
          - leases
          verbs:
          - get
          - list
          - watch
          - create
          - patch
          - update
        - apiGroups:
          - discovery.k8s.io
          resources:
          - endpointslices
          verbs:
          - list
        serviceAccountName: podusher
    strategy: deployment
  installModes:
  - supported: false
    type: OwnNamespace
  - supported: false
    type: SingleNamespace
  - supported: false
    type: MultiNamespace
  - supported: true
    type: AllNamespaces
  keywords:
  - admission
  - policy
  - gpu
  - sr-iov
  - security
  links:
  - name: Podusher
    url: https://podusher.dev
  maintainers:
  - email: maintainers@podusher.dev
    name: The Podusher maintainers
  maturity: alpha
  minKubeVersion: "1.29.0"
  provider:
    name: The Podusher project
  relatedImages:
  - image: podusher:0.3.0
    name: podusher
  replaces: podusher.v0.2.0
  version: "0.3.0"
