# Guards GPUs that HAMi shares. The writers are those of a Helm release named hami in kube-system.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hami
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    securityContext: {}
    podSecurity: {}
    accelerators:
      sharing:
      - scheme: hami
        writers:
        - system:serviceaccount:kube-system:hami-scheduler
        - system:serviceaccount:kube-system:hami-device-plugin
