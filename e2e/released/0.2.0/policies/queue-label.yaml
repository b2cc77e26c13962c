# Puts each new Pod in the queue that its namespace's label names, in place of any that the Pod names.
# It is early, since Kueue's webhook holds back only a Pod that already has the label.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: queue-label
spec:
  early: true
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: queue-label
    matchConditions:
    - name: has-queue
      expression: "'queue' in namespaceObject.metadata.labels"
    mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{metadata: Object.metadata{labels: {'kueue.x-k8s.io/queue-name': namespaceObject.metadata.labels.queue}}}
