# These need no registry.
- name: an image under a prefix passes, however Docker Hub's names are spelt
  policy: &allow {features: {images: {allow: [{prefix: registry.example/acme/}, {prefix: index.docker.io/library}], digests: Ignore}}}
  pod: {spec: {containers: [{name: a, image: registry.example/acme/team/app:1}, {name: b, image: busybox}, {name: c, image: registry.example/acme}]}}
- name: a prefix is whole segments of the path
  policy: *allow
  container: {image: registry.example/acme-fake/app}
  denied: ['container "main" has the image "registry.example/acme-fake/app", which is from no allowed registry; take it from docker.io/library or registry.example/acme']
- name: and the whole host, with its port
  policy: *allow
  pod: {spec: {containers: [{name: a, image: registry.example.org/acme/app}], initContainers: [{name: b, image: 'registry.example:5000/acme/app'}]}}
  denied: [container "a", container "b"]
- name: an image's ID is no name
  policy: *allow
  container: {image: 'sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'}
  denied: [is no name in a registry]
- name: a debugging container is held to the prefixes
  policy: *allow
  container: {image: busybox}
  debug: {name: shell, image: other.example/shell}
  denied: [no allowed registry]
- name: an older Pod cannot swap one foreign image for another
  policy: *allow
  container: {image: other.example/a}
  update: {~c/0/image: other.example/b}
  denied: [other.example/b]
- name: but its other containers can be updated
  policy: *allow
  pod: {spec: {containers: [{name: a, image: other.example/a}, {name: b, image: 'busybox:1'}]}}
  update: {~c/1/image: 'busybox:2'}
- name: Require refuses a tag
  policy: &require {features: {images: {allow: [{prefix: registry.example}], digests: Require}}}
  container: {image: 'registry.example/app:1'}
  denied: [has no SHA-256 digest]
- name: and admits a digest, with nothing to ask about
  policy: *require
  container: {image: 'registry.example/app:1@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'}
- name: an exemption from the prefixes has no registry asked
  policy:
    features: {images: {allow: [{prefix: registry.example}]}}
    exemptions: [{name: e, from: [images/prefix], namespaces: [NS], images: ['other.example/*']}]
  container: {image: other.example/a}
