apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: admissionpolicies.podusher.dev
spec:
  group: podusher.dev
  names:
    categories:
    - admission
    kind: AdmissionPolicy
    plural: admissionpolicies
    shortNames:
    - admpol
    singular: admissionpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.mode"
      name: Mode
      type: string
    - jsonPath: ".status.features"
      name: Features
      type: string
    - jsonPath: ".status.matchedNamespaces"
      name: Namespaces
      type: integer
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.audit.violations"
      name: Violations
      type: integer
    - jsonPath: ".status.audit.denied"
      name: Denied
      type: integer
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    - jsonPath: ".spec.priority"
      name: Priority
      priority: 1
      type: integer
    - jsonPath: ".spec.failurePolicy"
      name: Failure-Policy
      priority: 1
      type: string
    - jsonPath: ".status.replicas"
      name: Replicas
      priority: 1
      type: string
    - jsonPath: ".status.certificateExpiry"
      name: Certificate-Expiry
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An AdmissionPolicy decides what Pods may do on a shared cluster, and fixes them where it can.
        properties:
          spec:
            description: Which Pods the policy covers, and what it does to them.
            properties:
              early:
                description: If true, the policy's mutations, networkResources and defaultScheduler also run before other mutating webhooks, such as those of Kueue, KAI and service meshes.
                type: boolean
              exemptions:
                description: Exceptions to this policy. They lift no other policy.
                items:
                  description: "An exception to a policy. Every condition that is given must hold, and at least one must be beyond a tenant's choice: namespaces, namespaceSelector, serviceAccounts, users or groups."
                  properties:
                    allow:
                      description: What podSecurity allows besides.
                      properties:
                        capabilities:
                          description: Capabilities that a container may add, spelt as in a Pod, such as IPC_LOCK.
                          items:
                            maxLength: 63
                            pattern: "^[A-Z][A-Z_]*$"
                            type: string
                          maxItems: 64
                          type: array
                        hostPaths:
                          description: Folders of the node that a hostPath volume may name.
                          items:
                            description: A folder of the node, and all that is under it.
                            properties:
                              pathPrefix:
                                description: An absolute and clean path, such as /datasets. It matches whole segments, so not /datasets-private.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              readOnly:
                                default: false
                                description: "If true, every mount of such a volume must have readOnly: true, and is made read-only all the way down. The volume may not create its path."
                                type: boolean
                            required:
                            - pathPrefix
                            type: object
                          maxItems: 16
                          type: array
                      type: object
                    expires:
                      description: From this time on, such as 2030-01-01T00:00:00Z, the exemption lifts nothing.
                      format: date-time
                      maxLength: 64
                      nullable: true
                      type: string
                    from:
                      description: "What is lifted: features, rules, single checks such as podSecurity/hostIPC, or \"*\" for the whole policy."
                      items:
                        maxLength: 127
                        minLength: 1
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    groups:
                      description: The request comes from a member of one of these groups.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 256
                      minItems: 1
                      nullable: true
                      type: array
                    images:
                      description: Narrows the exemption to images that match one of these globs, where * is any text and ? one character. Guards are lifted for the containers that match; anything else only if all of the Pod's containers do.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 64
                      minItems: 1
                      nullable: true
                      type: array
                    name:
                      description: Names the exemption in status and explanations.
                      maxLength: 63
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                      type: string
                    namespaceSelector:
                      description: The Pod's namespace has these labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements on labels.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: How the label relates to the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 256
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: ".values"
                              message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                          maxItems: 32
                          nullable: true
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            nullable: true
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 32
                          nullable: true
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: The Pod is in one of these namespaces.
                      items:
                        maxLength: 63
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                      maxItems: 256
                      minItems: 1
                      nullable: true
                      type: array
                    params:
                      description: Values in place of the policy's parameters of these names. Each keeps its type, and all may take 4 KiB.
                      maxProperties: 32
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    podSelector:
                      description: Narrows the exemption to Pods with these labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements on labels.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: How the label relates to the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 256
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: ".values"
                              message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                          maxItems: 32
                          nullable: true
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            nullable: true
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 32
                          nullable: true
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    reason:
                      description: Why the exemption exists, for whoever reviews it.
                      maxLength: 1024
                      type: string
                    serviceAccounts:
                      description: The Pod runs as one of these ServiceAccounts, each written namespace/name.
                      items:
                        maxLength: 317
                        pattern: "^[-a-z0-9]+/[-.a-z0-9]+$"
                        type: string
                      maxItems: 256
                      minItems: 1
                      nullable: true
                      type: array
                    users:
                      description: The request comes from one of these users. A workload's Pods are requested by its controller.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 256
                      minItems: 1
                      nullable: true
                      type: array
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: needs one of namespaces, namespaceSelector, serviceAccounts, users or groups
                    rule: has(self.namespaces) || has(self.namespaceSelector) || has(self.serviceAccounts) || has(self.users) || has(self.groups)
                  - message: needs one of from, allow or params
                    rule: has(self.from) || has(self.allow) || has(self.params)
                  - fieldPath: ".namespaceSelector"
                    message: is empty, so it would select everything
                    rule: "!has(self.namespaceSelector) || self.namespaceSelector.?matchLabels.orValue({}).size() + self.namespaceSelector.?matchExpressions.orValue([]).size() > 0"
                  - fieldPath: ".podSelector"
                    message: is empty, so it would select everything
                    rule: "!has(self.podSelector) || self.podSelector.?matchLabels.orValue({}).size() + self.podSelector.?matchExpressions.orValue([]).size() > 0"
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              failurePolicy:
                default: Fail
                description: "What happens to a Pod when the policy cannot be evaluated: Fail refuses it and Ignore admits it. A Warn or Audit policy says that it would."
                enum:
                - Fail
                - Ignore
                type: string
              features:
                description: "The built-in features. One is on when its block is present, unless it says enabled: false."
                properties:
                  accelerators:
                    description: Keeps containers from using accelerators that were not allocated to them.
                    nullable: true
                    properties:
                      allowEnv:
                        description: Refused variables to let through, such as NVIDIA_MOFED. A vendor's main variable cannot be among them.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: set
                      claims:
                        description: Limits on ResourceClaims. Without them, only adminAccess and the forging of an allocation are refused.
                        properties:
                          adminAccess:
                            description: Whether something is allowed.
                            enum:
                            - Allow
                            - Deny
                            type: string
                          classes:
                            description: The only device classes that a claim may name.
                            items:
                              description: A device class that claims may name.
                              properties:
                                maxDevices:
                                  description: The most devices of it in one claim. A request for all of a node's counts as 32.
                                  format: int32
                                  maximum: 1000000.0
                                  minimum: 1.0
                                  type: integer
                                name:
                                  description: The DeviceClass, such as gpu.nvidia.com.
                                  maxLength: 253
                                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                  type: string
                              required:
                              - name
                              type: object
                            maxItems: 32
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          configs:
                            description: The only drivers that a claim may configure.
                            items:
                              description: A driver whose configuration claims may hold.
                              properties:
                                driver:
                                  description: The driver, such as compute-domain.nvidia.com.
                                  maxLength: 63
                                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                  type: string
                                kinds:
                                  description: The only kinds of its configuration. Without this, any.
                                  items:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  maxItems: 16
                                  type: array
                              required:
                              - driver
                              type: object
                            maxItems: 16
                            type: array
                            x-kubernetes-list-map-keys:
                            - driver
                            x-kubernetes-list-type: map
                          maxPerPod:
                            description: The most claims that one Pod may have.
                            format: int32
                            maximum: 1000.0
                            minimum: 0.0
                            type: integer
                        type: object
                      custom:
                        description: More vendors, whose runtimes read one variable that their device plugins set.
                        items:
                          description: A vendor whose runtime works as NVIDIA's does.
                          properties:
                            name:
                              description: Names the vendor in messages.
                              maxLength: 63
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                            noDevices:
                              description: The value of that variable for which the runtime gives no device, such as void or none.
                              maxLength: 63
                              pattern: "^[-_.A-Za-z0-9]+$"
                              type: string
                            resourceRegex:
                              description: A container has a device when it has a limit above zero on a resource that matches one of these.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 8
                              minItems: 1
                              type: array
                            variable:
                              description: The variable by which a container asks the runtime for devices.
                              maxLength: 128
                              pattern: "^[A-Za-z_][A-Za-z0-9_]*$"
                              type: string
                          required:
                          - name
                          - noDevices
                          - resourceRegex
                          - variable
                          type: object
                        maxItems: 8
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      enabled:
                        default: true
                        description: Set to false to turn the feature off and keep its settings.
                        type: boolean
                      envFrom:
                        default: Warn
                        description: An envFrom can set a refused variable. Under Warn, ConfigMaps and Secrets may not hold one, and an envFrom passes unless its prefix leads to one. Deny also refuses any envFrom that could set one. Ignore does neither.
                        enum:
                        - Ignore
                        - Warn
                        - Deny
                        type: string
                      requests:
                        default: Deny
                        description: What to do about a request for devices that goes round the scheduler. Deny refuses the Pod; Remove takes the request out, with a warning.
                        enum:
                        - Remove
                        - Deny
                        type: string
                      resourceRegex:
                        additionalProperties:
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 32
                          type: array
                        description: By vendor, regular expressions for more resources that carry a device, such as a renamed GPU.
                        maxProperties: 16
                        type: object
                      sharing:
                        description: The sharing schemes that the cluster runs. Their own Pods are admitted, and forgeries of them refused.
                        items:
                          description: A sharing scheme that the cluster runs.
                          properties:
                            schedulerName:
                              description: "For kai, koordinator and ascendVolcano: the name of its scheduler, if that is not kai-scheduler, koord-scheduler or volcano."
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            scheme:
                              description: Which one. Its vendor must be among vendors.
                              enum:
                              - kai
                              - hami
                              - volcano
                              - koordinator
                              - gpushare
                              - ascendVolcano
                              - gkeGpuDirect
                              type: string
                            writers:
                              description: The users who may write its allocations into a Pod's annotations, each such as system:serviceaccount:kube-system:hami-scheduler. They replace those of the scheme's default installation.
                              items:
                                maxLength: 512
                                minLength: 1
                                type: string
                              maxItems: 64
                              type: array
                          required:
                          - scheme
                          type: object
                        maxItems: 16
                        type: array
                        x-kubernetes-list-map-keys:
                        - scheme
                        x-kubernetes-list-type: map
                      vendors:
                        default:
                        - nvidia
                        description: The vendors whose container runtimes are guarded.
                        items:
                          description: A maker of accelerators whose container runtime is known.
                          enum:
                          - nvidia
                          - amd
                          - gaudi
                          - ascend
                          - iluvatar
                          type: string
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                  defaultScheduler:
                    description: Sends Pods that name no scheduler to one of your choice.
                    nullable: true
                    properties:
                      enabled:
                        default: true
                        description: Set to false to turn the feature off and keep its settings.
                        type: boolean
                      schedulerName:
                        description: Replaces a schedulerName that is default-scheduler or empty. Pods stay Pending unless this scheduler runs. It is required.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: ".schedulerName"
                      message: is required; name the scheduler that the cluster runs, such as volcano
                      rule: has(self.schedulerName) || !self.enabled
                  images:
                    description: Admits images only from some registries, pins them by digest, and checks their signatures.
                    nullable: true
                    properties:
                      allow:
                        description: Where images may come from. The longest prefix that fits an image decides, and one under none is denied.
                        items:
                          description: Some repositories, and what their images need.
                          properties:
                            attestations:
                              description: The predicate types of the attestations that an image needs, each from one of the signers.
                              items:
                                maxLength: 512
                                minLength: 1
                                type: string
                              maxItems: 8
                              nullable: true
                              type: array
                            prefix:
                              description: Whole segments of an image's full name, such as registry.example/acme or docker.io/library.
                              maxLength: 255
                              minLength: 1
                              type: string
                            signers:
                              description: An image needs a signature by any one of these. By default it needs none.
                              items:
                                description: A key, or else the issuer and subject of a keyless signer.
                                properties:
                                  issuer:
                                    description: The OIDC issuer that vouches for the subject.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  key:
                                    description: "A public key in PEM, as in cosign.pub: P-256, P-384 or RSA."
                                    maxLength: 4096
                                    minLength: 1
                                    type: string
                                  subject:
                                    description: The signer's address or URI, in which * is any text.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                type: object
                              maxItems: 16
                              minItems: 1
                              nullable: true
                              type: array
                          required:
                          - prefix
                          type: object
                        maxItems: 64
                        minItems: 1
                        type: array
                      config:
                        description: Whether what an image itself asks for is judged.
                        enum:
                        - Check
                        - Ignore
                        type: string
                      digests:
                        default: Pin
                        description: Pin adds the tag's digest to each image. Require denies one that has none. Ignore asks no registry, and so allows no signers.
                        enum:
                        - Pin
                        - Require
                        - Ignore
                        type: string
                      enabled:
                        default: true
                        description: Set to false to turn the feature off and keep its settings.
                        type: boolean
                      trustedRoot:
                        description: The trusted_root.json of a private Sigstore, for keyless signers. The public one is built in.
                        maxLength: 65536
                        type: string
                    required:
                    - allow
                    type: object
                  networkResources:
                    description: Gives Pods the device resources of the Multus networks that they name.
                    nullable: true
                    properties:
                      defaultNetworkNamespace:
                        default: kube-system
                        description: Where Multus looks for a default network that names no namespace.
                        maxLength: 63
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                      downwardApi:
                        default: true
                        description: Mount the Pod's labels and annotations at /etc/podnetinfo when a resource is involved.
                        type: boolean
                      enabled:
                        default: true
                        description: Set to false to turn the feature off and keep its settings.
                        type: boolean
                      globalNamespaces:
                        default:
                        - default
                        description: The namespaces whose networks every Pod may use under namespaceIsolation.
                        items:
                          maxLength: 63
                          pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                          type: string
                        maxItems: 64
                        type: array
                      honorExistingResources:
                        default: false
                        description: If true, add one device for each attachment on top of what the Pod asks for. If false, top the Pod up to that number.
                        type: boolean
                      hugepagesDownwardApi:
                        default: false
                        description: Add each container's hugepage requests and limits to /etc/podnetinfo, and set its CONTAINER_NAME.
                        type: boolean
                      injections:
                        description: Annotations that a Pod can ask for with a label.
                        items:
                          description: Annotations that a Pod can ask for with a label.
                          properties:
                            annotations:
                              additionalProperties:
                                maxLength: 8192
                                type: string
                              description: The annotations to add. The Pod's own win.
                              maxProperties: 16
                              minProperties: 1
                              type: object
                            label:
                              description: Applies to a Pod that has this label with the value true, in any case.
                              maxLength: 317
                              minLength: 1
                              type: string
                          required:
                          - annotations
                          - label
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-map-keys:
                        - label
                        x-kubernetes-list-type: map
                      namespaceIsolation:
                        default: true
                        description: If true, a Pod may use only the networks of its own namespace, of globalNamespaces, and of the injections that it asks for.
                        type: boolean
                      resourceNameKeys:
                        default:
                        - k8s.v1.cni.cncf.io/resourceName
                        description: The annotations of a NetworkAttachmentDefinition that name its resource.
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 8
                        minItems: 1
                        type: array
                    type: object
                  nvidiaGpuEnv:
                    description: Keeps containers from using NVIDIA's GPUs that were not allocated to them. `accelerators` does that and more.
                    nullable: true
                    properties:
                      allowNone:
                        default: false
                        description: Accept NVIDIA_VISIBLE_DEVICES=none, which gives the driver and no GPU, beside void.
                        type: boolean
                      enabled:
                        default: true
                        description: Set to false to turn the feature off and keep its settings.
                        type: boolean
                      gpuContainerEnvFrom:
                        default: Warn
                        description: What to do when a container with a GPU has an envFrom that could set NVIDIA_VISIBLE_DEVICES. No patch can neutralise that, so only Deny closes this route to other GPUs.
                        enum:
                        - Ignore
                        - Warn
                        - Deny
                        type: string
                      preventPodCreation:
                        default: true
                        description: If true, refuse a Pod that asks the runtime for GPUs behind the scheduler's back. If false, remove the request, with a warning.
                        type: boolean
                      resourceRegex:
                        default:
                        - "^nvidia.com/gpu.*$"
                        - "^nvidia.com/mig.*$"
                        description: A container has a GPU when it has a limit above zero on a resource that matches one of these regular expressions. Any other container gets NVIDIA_VISIBLE_DEVICES=void.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 32
                        minItems: 1
                        type: array
                    type: object
                  podSecurity:
                    description: Holds Pods to the Pod Security Standards, with narrow allowances and fixes.
                    nullable: true
                    properties:
                      allow:
                        description: What Pods may have although the level forbids it.
                        properties:
                          capabilities:
                            description: Capabilities that a container may add, spelt as in a Pod, such as IPC_LOCK.
                            items:
                              maxLength: 63
                              pattern: "^[A-Z][A-Z_]*$"
                              type: string
                            maxItems: 64
                            type: array
                          checks:
                            description: Checks that are left out altogether, by Kubernetes' own names for them.
                            items:
                              enum:
                              - allowPrivilegeEscalation
                              - appArmorProfile
                              - capabilities_baseline
                              - capabilities_restricted
                              - hostIPC
                              - hostNamespaces
                              - hostNetwork
                              - hostPID
                              - hostPathVolumes
                              - hostPorts
                              - hostProbesAndHostLifecycle
                              - privileged
                              - procMount
                              - procMount_restricted
                              - restrictedVolumes
                              - runAsNonRoot
                              - runAsUser
                              - seLinuxOptions
                              - seccompProfile_baseline
                              - seccompProfile_restricted
                              - sysctls
                              - windowsHostProcess
                              type: string
                            maxItems: 32
                            type: array
                          hostPaths:
                            description: Folders of the node that a hostPath volume may name.
                            items:
                              description: A folder of the node, and all that is under it.
                              properties:
                                pathPrefix:
                                  description: An absolute and clean path, such as /datasets. It matches whole segments, so not /datasets-private.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                readOnly:
                                  default: false
                                  description: "If true, every mount of such a volume must have readOnly: true, and is made read-only all the way down. The volume may not create its path."
                                  type: boolean
                              required:
                              - pathPrefix
                              type: object
                            maxItems: 64
                            type: array
                        type: object
                      enabled:
                        default: true
                        description: Set to false to turn the feature off and keep its settings.
                        type: boolean
                      fix:
                        default: true
                        description: If true, fill in what Restricted needs and the author left unset. Nothing is ever overridden.
                        type: boolean
                      level:
                        default: Baseline
                        description: Baseline keeps a Pod from the node. Restricted also has it run as a user other than root, with no capabilities.
                        enum:
                        - Baseline
                        - Restricted
                        type: string
                      version:
                        default: v1.34
                        description: The version of the Pod Security Standards.
                        enum:
                        - v1.34
                        - v1.35
                        - v1.36
                        - v1.37
                        type: string
                    type: object
                  securityContext:
                    description: Keeps containers from running privileged or gaining privileges.
                    nullable: true
                    properties:
                      allowPrivilegeEscalation:
                        default: Deny
                        description: "What to do about allowPrivilegeEscalation: true. Deny refuses the Pod; Mutate sets it to false, with a warning. Both set it to false where it is unset. The capability SYS_ADMIN counts as escalation, unless podSecurity.allow.capabilities lists it."
                        enum:
                        - Ignore
                        - Mutate
                        - Deny
                        type: string
                      enabled:
                        default: true
                        description: Set to false to turn the feature off and keep its settings.
                        type: boolean
                      privileged:
                        default: Deny
                        description: "What to do about privileged: true. Deny refuses the Pod; Mutate sets it to false, with a warning."
                        enum:
                        - Ignore
                        - Mutate
                        - Deny
                        type: string
                    type: object
                type: object
              grants:
                description: What an Exemption object may give. Without this, none counts.
                properties:
                  allow:
                    description: What it may allow. A folder stands for all that is under it.
                    properties:
                      capabilities:
                        description: Capabilities that a container may add, spelt as in a Pod, such as IPC_LOCK.
                        items:
                          maxLength: 63
                          pattern: "^[A-Z][A-Z_]*$"
                          type: string
                        maxItems: 64
                        type: array
                      hostPaths:
                        description: Folders of the node that a hostPath volume may name.
                        items:
                          description: A folder of the node, and all that is under it.
                          properties:
                            pathPrefix:
                              description: An absolute and clean path, such as /datasets. It matches whole segments, so not /datasets-private.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            readOnly:
                              default: false
                              description: "If true, every mount of such a volume must have readOnly: true, and is made read-only all the way down. The volume may not create its path."
                              type: boolean
                          required:
                          - pathPrefix
                          type: object
                        maxItems: 16
                        type: array
                    type: object
                  from:
                    description: What it may lift. A feature or a rule stands for each of its checks too.
                    items:
                      maxLength: 127
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  maxDuration:
                    description: How long after its creation it must expire, such as 30d or 12h. If absent, it need not expire.
                    maxLength: 8
                    pattern: "^[1-9][0-9]{0,4}[smhd]$"
                    type: string
                  params:
                    description: The names of the parameters that it may set. Tenants can read their values.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                type: object
              help:
                description: Where a Pod's author finds help, such as a link. It ends each denial.
                maxLength: 512
                type: string
              match:
                description: The Pods that the policy covers. If absent, every Pod outside the protected namespaces.
                nullable: true
                properties:
                  matchConditions:
                    description: CEL expressions that must all be true. They read object, oldObject, request and namespaceObject.
                    items:
                      description: A CEL expression with a name.
                      properties:
                        expression:
                          description: The expression.
                          maxLength: 8192
                          minLength: 1
                          type: string
                        name:
                          description: The name.
                          maxLength: 317
                          minLength: 1
                          type: string
                      required:
                      - expression
                      - name
                      type: object
                    maxItems: 16
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  namespaceSelector:
                    description: Selects namespaces by their labels.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements on labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 256
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: ".values"
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                        maxItems: 32
                        nullable: true
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          nullable: true
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 32
                        nullable: true
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  podSelector:
                    description: Selects Pods by their labels. A Pod's author chooses those, so this is no boundary for a guard.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements on labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 256
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: ".values"
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                        maxItems: 32
                        nullable: true
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          nullable: true
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 32
                        nullable: true
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              mode:
                default: Enforce
                description: Enforce changes and refuses Pods. Warn tells the client what Enforce would have done. Audit only records it.
                enum:
                - Enforce
                - Warn
                - Audit
                type: string
              params:
                description: Any values, up to 64 KiB, which expressions read as params.
                x-kubernetes-preserve-unknown-fields: true
              priority:
                default: 0
                description: Policies apply from the highest priority down, and then by name. Guards take their strictest setting whatever the priority.
                format: int32
                maximum: 1000000.0
                minimum: -1000000.0
                type: integer
              rules:
                description: Rules of your own, in CEL. Their mutations come before the features.
                items:
                  description: A rule of your own. Its expressions read object, oldObject, request, namespaceObject, params and variables.
                  properties:
                    description:
                      description: What the rule asks of a Pod, in plain words. Tenants read it with kubectl podusher explain.
                      maxLength: 1024
                      type: string
                    matchConditions:
                      description: The rule applies only if all of these are true.
                      items:
                        description: A CEL expression with a name.
                        properties:
                          expression:
                            description: The expression.
                            maxLength: 8192
                            minLength: 1
                            type: string
                          name:
                            description: The name.
                            maxLength: 317
                            minLength: 1
                            type: string
                        required:
                        - expression
                        - name
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    mutations:
                      description: Changes to a new Pod, in order. Run again on their own result, they must change nothing.
                      items:
                        description: A change to a new Pod.
                        properties:
                          applyConfiguration:
                            description: Gives an Object{...}, which is merged into the Pod. Lists merge by their keys.
                            properties:
                              expression:
                                description: The expression, in CEL.
                                maxLength: 8192
                                minLength: 1
                                type: string
                            required:
                            - expression
                            type: object
                          jsonPatch:
                            description: Gives a list of JSONPatch{op, path, value}.
                            properties:
                              expression:
                                description: The expression, in CEL.
                                maxLength: 8192
                                minLength: 1
                                type: string
                            required:
                            - expression
                            type: object
                          patchType:
                            description: Which of the other two fields is set.
                            enum:
                            - ApplyConfiguration
                            - JSONPatch
                            type: string
                        required:
                        - patchType
                        type: object
                        x-kubernetes-validations:
                        - message: needs the one of applyConfiguration and jsonPatch that patchType names
                          rule: has(self.jsonPatch) == (self.patchType == 'JSONPatch') && has(self.applyConfiguration) != has(self.jsonPatch)
                      maxItems: 16
                      type: array
                    name:
                      description: Names the rule in messages, and under an exemption's from.
                      maxLength: 63
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                      type: string
                    operations:
                      description: The requests that it sees, whoever makes them. Without this, it sees new Pods, and its validations also judge each later change by a tenant to a field that they read.
                      items:
                        description: A kind of request.
                        enum:
                        - Create
                        - Update
                        - Resize
                        - Debug
                        type: string
                      maxItems: 4
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    validations:
                      description: What must be true of the final Pod.
                      items:
                        description: Something that must be true of a Pod.
                        properties:
                          expression:
                            description: The Pod is refused unless this is true.
                            maxLength: 8192
                            minLength: 1
                            type: string
                          message:
                            description: What its author is told. Say how to fix the Pod.
                            maxLength: 1024
                            type: string
                          messageExpression:
                            description: Works the message out. If it fails or gives nothing, message is used.
                            maxLength: 8192
                            minLength: 1
                            type: string
                          reason:
                            description: Accepted so that Kubernetes' own policies paste in. Every denial has the reason Forbidden.
                            maxLength: 63
                            type: string
                        required:
                        - expression
                        type: object
                      maxItems: 32
                      type: array
                    variables:
                      description: Values that later expressions read as variables.NAME. Each may use those before it.
                      items:
                        description: A CEL expression with a name.
                        properties:
                          expression:
                            description: The expression.
                            maxLength: 8192
                            minLength: 1
                            type: string
                          name:
                            description: The name.
                            maxLength: 317
                            minLength: 1
                            type: string
                        required:
                        - expression
                        - name
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              standby:
                description: If true, the API server itself fixes and admits ordinary Pods while every replica is down, and still refuses the rest. It needs MutatingAdmissionPolicy. The condition Standby says whether it is in force.
                type: boolean
              workloads:
                description: What the author of a Deployment, a RayJob or the like hears when applying it. If absent, a warning.
                properties:
                  action:
                    default: Warn
                    description: Warn tells the client. Deny refuses the workload, if the policy is enforced and the denial of its Pods is certain. Ignore does neither. A workload is never changed.
                    enum:
                    - Ignore
                    - Warn
                    - Deny
                    type: string
                  denyOnly:
                    description: Limits Deny to these resources, such as deployments.apps or replicationcontrollers. The others get Warn.
                    items:
                      maxLength: 317
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      type: string
                    maxItems: 32
                    type: array
                  resources:
                    description: More kinds of workload than those of Kubernetes and of the common batch, training and serving projects. They need not be installed.
                    items:
                      description: A kind of object that holds templates of Pods.
                      properties:
                        group:
                          description: Its API group, such as example.com.
                          maxLength: 253
                          pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                          type: string
                        resource:
                          description: Its plural name in lower case, such as trainings, or * for all of the group.
                          maxLength: 63
                          pattern: "^(\\*|[a-z]([-a-z0-9]*[a-z0-9])?)$"
                          type: string
                      required:
                      - group
                      - resource
                      type: object
                    maxItems: 32
                    type: array
                type: object
            type: object
          status:
            description: What the operator has made of the policy.
            properties:
              audit:
                description: What the audit of existing Pods found under this generation.
                properties:
                  changed:
                    description: How many of the violations it would only change.
                    format: int64
                    type: integer
                  denied:
                    description: How many of the violations it would refuse.
                    format: int64
                    type: integer
                  deniedClaims:
                    description: How many ResourceClaims and their templates would be refused. Absent if there is none.
                    format: int64
                    type: integer
                  pods:
                    description: How many unfinished Pods the policy matches.
                    format: int64
                    type: integer
                  time:
                    description: When these counts were first seen. An audit that changes nothing writes nothing.
                    format: date-time
                    maxLength: 64
                    type: string
                  uncertain:
                    description: How many of the violations an exemption by user or group might lift. The audit cannot know who made a Pod.
                    format: int64
                    type: integer
                  violations:
                    description: How many of them it would change or refuse.
                    format: int64
                    type: integer
                required:
                - pods
                - time
                - uncertain
                - violations
                type: object
              certificateExpiry:
                description: When the webhook's certificate expires.
                format: date-time
                maxLength: 64
                type: string
              conditions:
                description: Accepted means that the policy compiles. Ready means that a Pod created from now on meets it.
                items:
                  description: One aspect of the policy's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      maxLength: 64
                      type: string
                    message:
                      description: The cause, for people.
                      maxLength: 4096
                      type: string
                    observedGeneration:
                      description: The generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 1024
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as Accepted or Ready.
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              exemptions:
                description: The state of each exemption.
                items:
                  description: The state of one exemption.
                  properties:
                    expired:
                      description: Whether its time has passed.
                      type: boolean
                    name:
                      description: The exemption's name.
                      maxLength: 63
                      type: string
                    pods:
                      description: How many existing Pods it covers. Absent if it depends on the requester, whom the audit cannot know.
                      format: int64
                      type: integer
                  required:
                  - expired
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              features:
                description: The features that are on, and "rules" if there are any, separated by commas.
                maxLength: 256
                type: string
              matchedNamespaces:
                description: How many namespaces the policy covers.
                format: int64
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              replicas:
                description: How many of the live replicas have loaded this generation, such as 2/2.
                maxLength: 16
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
