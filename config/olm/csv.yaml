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

    Apply `AdmissionPolicy` objects to keep containers from gaining privileges or seeing GPUs that were not
    allocated to them, to give Pods the resources of their Multus networks, and to choose a default scheduler.
    Try a policy in `Audit` and `Warn` mode before you
    enforce it. Nothing changes until a policy exists.

    Install it in a namespace of its own, because no policy applies there. To stop it in an emergency, annotate
    that namespace with `podusher.dev/paused=true`. It needs no cert-manager.
  keywords: [admission, policy, gpu, sr-iov, security]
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
      - {path: rules, displayName: Rules}
      - {path: exemptions, displayName: Exemptions, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:advanced"]}
      statusDescriptors:
      - {path: conditions, displayName: Conditions, x-descriptors: ["urn:alm:descriptor:io.kubernetes.conditions"]}
      - {path: features, displayName: Features}
      - {path: matchedNamespaces, displayName: Namespaces}
      - {path: audit, displayName: Audit}
      - {path: replicas, displayName: Replicas}
      - {path: certificateExpiry, displayName: Certificate expiry}
