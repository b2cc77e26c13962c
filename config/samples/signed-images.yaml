# Admits only images that your release pipeline has signed, with their provenance, and pins each to its digest.
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: signed-images
spec:
  match:
    namespaceSelector:
      matchLabels:
        tenant: "true"
  features:
    images:
      allow:
      - prefix: images.example.com/acme
        signers:
        - issuer: https://token.actions.githubusercontent.com
          subject: https://github.com/example/*/.github/workflows/release.yml@refs/tags/*
        attestations: [https://slsa.dev/provenance/v1]
