# By name. Each is merged into a Pod with one container.
plain: {}
hub: {spec: {containers: [{name: main, image: busybox}]}}
pinned:
  metadata: {labels: {team: blue, tier: gold}}
  spec:
    containers:
    - name: main
      image: images.example.com/app:2@sha256:0000000000000000000000000000000000000000000000000000000000000000
      securityContext: {capabilities: {drop: [ALL]}, runAsUser: 1000}
gpu:
  metadata: {labels: {team: red}, annotations: {example.com/inject: "true"}}
  spec:
    containers:
    - name: main
      image: images.example.com/train:latest
      env: [{name: A, value: a}]
      ports: [{containerPort: 80, hostPort: 8080}]
      resources: {limits: {nvidia.com/gpu: "1", memory: 16Gi}}
debug-shell:
  metadata: {namespace: lab}
  spec:
    hostPID: true
    initContainers:
    - {name: init, image: images.example.com/init:1, securityContext: {privileged: true, capabilities: {add: [SYS_ADMIN]}}}
    volumes: [{name: root, hostPath: {path: /}}, {name: scratch, emptyDir: {}}]
in-lab:
  metadata: {namespace: lab, labels: {team: green}}
  spec:
    terminationGracePeriodSeconds: 900
    containers:
    - {name: one, image: images.example.com/one:1, resources: {requests: {memory: 1Gi}, limits: {memory: 1Gi}}}
    - {name: two, image: other.example.com/two:1, securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}}
