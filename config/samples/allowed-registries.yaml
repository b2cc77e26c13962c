# Admits images from your registries only, in every kind of container, in image volumes, and after an update.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: allowed-registries
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  rules:
  - name: allowed-registries
    variables:
    - name: registries
      expression: "['images.example.com/', 'mirror.example.com/']"
    - name: foreign
      expression: >-
        containers(object).filter(c, !variables.registries.exists(r, c.image.startsWith(r))).map(c, c.name)
        + object.spec.?volumes.orValue([])
          .filter(v, has(v.image) && !variables.registries.exists(r, v.image.?reference.orValue('').startsWith(r)))
          .map(v, 'volume ' + v.name)
    validations:
    - expression: size(variables.foreign) == 0
      messageExpression: >-
        'take the images of ' + variables.foreign.join(', ') + ' from ' + variables.registries.join(' or ')
