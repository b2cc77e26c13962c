# The layout of the certificate Secret, with every key that a rotation uses. The test puts PEM in place of each <name>.
apiVersion: v1
kind: Secret
type: Opaque
metadata:
  name: podusher-webhook-cert
  namespace: podusher-system
  labels:
    app.kubernetes.io/managed-by: podusher
    app.kubernetes.io/name: podusher
stringData:
  ca.crt: <CA><next CA><previous CA>
  ca.key: <CA key>
  next-ca.key: <next CA key>
  previous-ca.crt: <previous CA>
  tls.crt: <leaf>
  tls.key: <leaf key>
