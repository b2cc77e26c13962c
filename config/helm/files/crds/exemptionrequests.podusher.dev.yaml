apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: exemptionrequests.podusher.dev
spec:
  group: podusher.dev
  names:
    kind: ExemptionRequest
    plural: exemptionrequests
    singular: exemptionrequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.policy"
      name: Policy
      type: string
    - jsonPath: ".status.state"
      name: State
      type: string
    - jsonPath: ".spec.expires"
      name: Expires
      type: string
    - jsonPath: ".spec.reason"
      name: Reason
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An ExemptionRequest asks an administrator for an Exemption. By itself it changes nothing.
        properties:
          spec:
            description: What is given, to whom, and for how long.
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
                description: From this time on, such as 2030-01-01T00:00:00Z, it gives nothing.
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
              images:
                description: Narrows it to images that match one of these globs, where * is any text and ? one character.
                items:
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 16
                minItems: 1
                nullable: true
                type: array
              params:
                description: Values in place of the policy's parameters of these names. Each keeps its type, and all may take 4 KiB.
                maxProperties: 32
                type: object
                x-kubernetes-preserve-unknown-fields: true
              podSelector:
                description: Narrows it to Pods with these labels.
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
              policy:
                description: The name of the AdmissionPolicy.
                maxLength: 253
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                type: string
              reason:
                description: Why it is needed, for whoever reviews it.
                maxLength: 1024
                type: string
              serviceAccounts:
                description: Narrows it to Pods that run as one of these ServiceAccounts of the namespace.
                items:
                  maxLength: 317
                  pattern: "^([-a-z0-9]+/)?[-.a-z0-9]+$"
                  type: string
                maxItems: 16
                minItems: 1
                nullable: true
                type: array
            required:
            - policy
            type: object
          status:
            default:
              state: Pending
            description: "What became of the request. It only informs: an Exemption alone grants anything."
            properties:
              message:
                description: Who answered, and how.
                maxLength: 4096
                type: string
              observedGeneration:
                description: The generation that was approved or refused.
                format: int64
                type: integer
              state:
                default: Pending
                description: The answer.
                enum:
                - Pending
                - Approved
                - Refused
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
