#!/usr/bin/env bash
# Writes a release's files to FOLDER. `make dist` builds the programs, and runs this from the repository's root.
#
#   dist.sh FOLDER
#
# The variables VERSION, IMG, BUNDLE_IMG, DIST_URL, TARGET and CROSS are the Makefile's. STATIC is the folder of the static
# programs, KUSTOMIZATION one that installs IMG, and XTASK the program that generates the bundle.
set -euo pipefail
dist=${1:?usage: dist.sh FOLDER}
PATH=$(e2e/tools.sh helm kubectl):$PATH

case $TARGET in
  x86_64-*-linux-*) arch=amd64 ;;
  aarch64-*-linux-*) arch=arm64 ;;
  *) echo "dist.sh: TARGET must be Linux on x86_64 or aarch64, not $TARGET" >&2; exit 2 ;;
esac
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
release=$stage/release
mkdir "$release"

# The same files give the same archive, whoever packs them and when.
pack() {
  local folder=$1 archive=$2
  # An entry for "." would change the mode of the folder that it is unpacked in.
  (cd "$folder" && tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -czf "$release/$archive" -- *)
}

# The archive is named after the first program.
pack_programs() {
  install -D -m 644 -t "$stage/$1" LICENSE
  for program in "$@"; do
    install --strip --strip-program="${CROSS}strip" "$STATIC/$program" "$stage/$1"
  done
  pack "$stage/$1" "$1-$VERSION-linux-$arch.tar.gz"
}

# It lists each architecture whose archive is in the folder, so a second run for another adds to it.
write_krew_manifest() {
  local archive checksum platform
  cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata: {name: podusher}
spec:
  version: v$VERSION
  shortDescription: Test, preview and explain Podusher's policies
  description: |
    Tests manifests against AdmissionPolicy objects offline, previews a policy
    on running Pods, and explains why a Pod was changed or refused.
  platforms:
END
  for archive in "$release/kubectl-podusher-$VERSION"-linux-*.tar.gz; do
    checksum=$(sha256sum <"$archive")
    platform=${archive##*-}
    cat <<END
  - selector:
      matchLabels: {os: linux, arch: ${platform%.tar.gz}}
    uri: "${DIST_URL%/}/${archive##*/}"
    sha256: "${checksum%% *}"
    bin: kubectl-podusher
END
  done
}

package_chart() {
  cp -R config/helm "$stage/chart"
  sed -i "s|podusher.dev/image: .*|podusher.dev/image: \"$IMG\"|" "$stage/chart/Chart.yaml"
  helm package "$stage/chart" --destination "$release" >/dev/null
}

pack_bundle() {
  "$XTASK" bundle "$IMG" "$stage/bundle"
  cp config/olm/bundle.Containerfile "$stage/bundle/Containerfile"
  pack "$stage/bundle" "podusher-bundle-$VERSION.tar.gz"
  "$XTASK" catalog "$IMG" "$release" "$BUNDLE_IMG"
}

# The programs of other architectures stay in the release.
for archive in "$dist"/*-"$VERSION"-linux-*.tar.gz; do
  if [[ -f $archive ]]; then
    cp "$archive" "$release"
  fi
done
pack_programs podusher
pack_programs podusher-hooks
pack_programs kubectl-podusher kubectl_complete-podusher
write_krew_manifest >"$release/krew.yaml"
package_chart
pack_bundle
kubectl kustomize "$KUSTOMIZATION" >"$release/install.yaml"
cp config/mark-uninstalled.sh "$release"

(cd "$release" && sha256sum -- *) >"$stage/SHA256SUMS"
mkdir -p "$dist"
cp "$release"/* "$stage/SHA256SUMS" "$dist"
cat "$dist/SHA256SUMS"
