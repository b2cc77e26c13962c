# Pulls images that name no registry from a mirror.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: registry-mirror
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: registry-mirror
    mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          ['initContainers', 'containers'].map(list, object.spec[?list].orValue([]).transformList(i, c,
            !c.image.matches('^([^/]*[.:][^/]*|localhost)/'),
            JSONPatch{op: 'replace', path: '/spec/%s/%d/image'.format([list, i]),
                      value: 'mirror.example.com/' + (c.image.contains('/') ? '' : 'library/') + c.image})).flatten()
