apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels:
    tenant: "true"
---
apiVersion: v1
kind: Service
metadata:
  name: passed-over
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notebook
  namespace: team-a
spec:
  template:
    spec:
      containers:
      - name: main
        image: notebook:1
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: train
  namespace: team-a
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
          - name: main
            image: train:1
            securityContext:
              privileged: true
