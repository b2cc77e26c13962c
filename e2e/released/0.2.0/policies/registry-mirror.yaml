# Pulls images that name no registry from a mirror, for containers and for image volumes.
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
    variables:
    - name: images
      expression: >-
        ['initContainers', 'containers'].map(list, object.spec[?list].orValue([]).transformList(i, c,
          {'path': '/spec/%s/%d/image'.format([list, i]), 'name': c.image})).flatten()
        + object.spec.?volumes.orValue([]).transformList(i, v, v.?image.?reference.hasValue(),
          {'path': '/spec/volumes/%d/image/reference'.format([i]), 'name': v.image.reference})
    mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.images.map(image, !image.name.matches('^([^/]*[.:][^/]*|localhost)/'),
            JSONPatch{op: 'replace', path: image.path,
                      value: 'mirror.example.com/' + (image.name.contains('/') ? '' : 'library/') + image.name})
