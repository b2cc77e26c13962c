# What `make bundle` cannot take from config/default: the text for OperatorHub.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    capabilities: Seamless Upgrades
    categories: Security, AI/Machine Learning, Networking
    description: Fixes or refuses Pods on shared GPU and SR-IOV clusters.
    operatorframework.io/suggested-namespace: podusher-system
spec:
  displayName: Podusher
  description: |
    Podusher decides what a Pod may do on a shared GPU or SR-IOV cluster, and fixes the Pod where it can.

    Apply `AdmissionPolicy` objects to:

    - keep containers from seeing accelerators that were not allocated to them, for five vendors and for shared GPUs;
    - enforce the Pod Security Standards, with allowances such as one capability or one host path;
    - admit only signed images, from the registries that you allow;
    - give Pods the resources of their Multus networks, and a default scheduler;
    - add your own checks and changes in CEL.

    Whoever applies a Deployment or a RayJob hears at once what will become of its Pods. Try a policy in `Audit` and
    `Warn` mode before you enforce it. Nothing changes until a policy exists.

    Install it in a namespace of its own, because no policy applies there. To stop it in an emergency, annotate
    that namespace with `podusher.dev/paused=true`. It needs no cert-manager.
  keywords: [admission, policy, gpu, sr-iov, security]
  replaces: podusher.v0.2.0
  maturity: alpha
  minKubeVersion: 1.29.0
  provider: {name: The Podusher project}
  maintainers: [{name: The Podusher maintainers, email: maintainers@podusher.dev}]
  links: [{name: Podusher, url: "https://podusher.dev"}]
  installModes:
  - {type: OwnNamespace, supported: false}
  - {type: SingleNamespace, supported: false}
  - {type: MultiNamespace, supported: false}
  - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
    - name: admissionpolicies.podusher.dev
      version: v1alpha1
      kind: AdmissionPolicy
      displayName: Admission Policy
      description: Decides what Pods may do, and fixes them where it can.
      # Each description comes from the schema.
      specDescriptors:
      - {path: mode, displayName: Mode}
      - {path: priority, displayName: Priority, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:number"]}
      - {path: failurePolicy, displayName: Failure policy}
      - {path: match, displayName: Match}
      - {path: features, displayName: Features}
      - {path: features.accelerators, displayName: Accelerators}
      - {path: features.nvidiaGpuEnv, displayName: NVIDIA variables}
      - {path: features.podSecurity, displayName: Pod security}
      - {path: features.securityContext, displayName: Security context}
      - {path: features.images, displayName: Images}
      - {path: features.networkResources, displayName: Network resources}
      - {path: features.defaultScheduler, displayName: Default scheduler}
      - {path: rules, displayName: Rules}
      - {path: params, displayName: Parameters of the rules}
      - {path: grants, displayName: What Exemptions may give}
      - {path: workloads, displayName: Workloads}
      - {path: help, displayName: Help for tenants, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
      - {path: early, displayName: Early, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}
      - {path: standby, displayName: Standby, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}
      - {path: exemptions, displayName: Exemptions, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:advanced"]}
      statusDescriptors:
      - {path: conditions, displayName: Conditions, x-descriptors: ["urn:alm:descriptor:io.kubernetes.conditions"]}
      - {path: features, displayName: Features}
      - {path: matchedNamespaces, displayName: Namespaces}
      - {path: audit, displayName: Audit}
      - {path: audit.denied, displayName: Pods that would be denied}
      - {path: audit.changed, displayName: Pods that would be changed}
      - {path: exemptions, displayName: Exemptions}
      - {path: observedGeneration, displayName: Observed generation}
      - {path: replicas, displayName: Replicas}
      - {path: certificateExpiry, displayName: Certificate expiry}
    - name: exemptions.podusher.dev
      version: v1alpha1
      kind: Exemption
      displayName: Exemption
      description: Gives one namespace a narrow exception to one policy.
      specDescriptors:
      - {path: policy, displayName: Policy}
      - {path: namespace, displayName: Namespace}
      - {path: from, displayName: Lifted checks}
      - {path: expires, displayName: Expiry}
      - {path: reason, displayName: Reason}
      statusDescriptors:
      - {path: state, displayName: State}
      - {path: message, displayName: Message}
      - {path: pods, displayName: Pods that need it}
    - name: exemptionrequests.podusher.dev
      version: v1alpha1
      kind: ExemptionRequest
      displayName: Exemption Request
      description: Asks an administrator for an Exemption.
      specDescriptors:
      - {path: policy, displayName: Policy}
      - {path: from, displayName: Checks to lift}
      - {path: expires, displayName: Expiry}
      - {path: reason, displayName: Reason}
      statusDescriptors:
      - {path: state, displayName: State}
      - {path: message, displayName: Message}
