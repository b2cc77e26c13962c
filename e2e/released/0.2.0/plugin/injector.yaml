apiVersion: v1
kind: ConfigMap
metadata:
  name: nri-control-switches
data:
  config.json: |
    {"features": {"enableHonorExistingResources": true, "enableHugePageDownApi": true},
     "user-defined-injections": {"fast": {"op": "add", "path": "/metadata/annotations", "value": {"speed": "fast"}}}}
