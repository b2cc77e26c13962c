apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: podusher-system
resources:
- ../../crds
- namespace.yaml
- rbac.yaml
- networks-rbac.yaml
- standby-rbac.yaml
- deployment.yaml
- companions.yaml
