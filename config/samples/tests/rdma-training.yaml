apiVersion: podusher.dev/v1alpha1
kind: PolicyTest
policies: [../rdma-training.yaml]
cases:
- name: a job may lock memory and read a data set
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      volumes: [{name: data, hostPath: {path: /datasets/images}}]
      containers:
      - name: main
        image: app
        securityContext: {capabilities: {add: [IPC_LOCK]}}
        volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
  expect: {cel: "object.spec.containers[0].volumeMounts[0].recursiveReadOnly == 'IfPossible'"}
- name: it may not write there
  namespaceLabels: {tenant: "true"}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: pod}
    spec:
      volumes: [{name: data, hostPath: {path: /datasets/images}}]
      containers:
      - name: main
        image: app
        securityContext: {capabilities: {add: [IPC_LOCK]}}
        volumeMounts: [{name: data, mountPath: /data}]
  expect: {verdict: Denied}
