#!/usr/bin/env bash
# Provides pinned programs in an ignored folder, and prints that folder.
#
#   tools.sh PROGRAM...
#
# Each comes from KUBEBUILDER_ASSETS; else from PATH, if it has the pinned version; else from conda-forge;
# else from its upstream release, checked against the published SHA-256. The registry comes from Debian.
set -euo pipefail

kubernetes=${K8S_VERSION:-1.34}
case $kubernetes in
  1.29) kubernetes=1.29.4 ;; 1.30) kubernetes=1.30.3 ;; 1.31) kubernetes=1.31.4 ;;
  1.32) kubernetes=1.32.3 ;; 1.33) kubernetes=1.33.4 ;; 1.34) kubernetes=1.34.3 ;;
esac
etcd=3.4.16
helm=4.2.0
cosign=3.0.4
kyverno=1.17.1
root=${TOOLS_DIR:-$(cd "$(dirname "$0")/.." && pwd)/.tools}
home=$root/$kubernetes
os=$(uname -s | tr '[:upper:]' '[:lower:]')
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

fail() { echo "tools.sh: $*" >&2; exit 1; }
[[ $kubernetes =~ ^1\.[0-9]+\.[0-9]+$ ]] || fail "K8S_VERSION must be 1.29 to 1.34, or a full version such as 1.35.0"

is_pinned() {
  case $1 in
    etcd) [[ $("$2" --version) == *"Version: 3."* ]] ;;
    helm) [[ $("$2" version --short) == v[34].* ]] ;;
    cosign) [[ $("$2" version) == *"v$cosign"* ]] ;;
    kyverno) [[ $("$2" version) == *"$kyverno"* ]] ;;
    docker-registry) true ;;
    kubectl) [[ $("$2" version --client) == *"v${kubernetes%.*}."* ]] ;;
    *) [[ $("$2" --version) == *"v${kubernetes%.*}."* ]] ;;
  esac 2>/dev/null
}

from_conda() {
  local conda package
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  case $1 in
    etcd) package=etcd=$etcd ;;
    helm) package=kubernetes-helm=$helm ;;
    cosign) package=cosign=$cosign ;;
    kyverno) package=kyverno-cli=$kyverno ;;
    kubectl) package=kubernetes-client=$kubernetes ;;
    kubelet | kube-proxy) package=kubernetes-node=$kubernetes ;;
    *) package=kubernetes-server=$kubernetes ;;
  esac
  local prefix=$root/conda/${package/=/-}
  if [[ ! -x $prefix/bin/$1 ]]; then
    echo "Installing $package from conda-forge" >&2
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package" >&2 || return 1
  fi
  ln -sf "$prefix/bin/$1" "$home/$1"
}

# The package is only unpacked, since its service would listen on every address.
from_debian() {
  local folder=$root/debian/$1
  mkdir -p "$folder"
  (cd "$folder" && apt-get download -qq "$1" && dpkg-deb --extract "$1"_*.deb .) >&2 ||
    fail "cannot download Debian's $1; run apt-get update, or put it on PATH"
  ln -sf "$folder/usr/bin/$1" "$home/$1"
}

from_upstream() {
  local url sums member='' expected actual
  case $1 in
    etcd)
      member=etcd-v$etcd-$os-$arch/etcd
      url=${ETCD_RELEASES:-https://github.com/etcd-io/etcd/releases/download}/v$etcd/${member%/*}.tar.gz
      sums=${url%/*}/SHA256SUMS ;;
    helm)
      member=$os-$arch/helm url=${HELM_RELEASES:-https://get.helm.sh}/helm-v$helm-$os-$arch.tar.gz
      sums=$url.sha256sum ;;
    cosign)
      url=https://github.com/sigstore/cosign/releases/download/v$cosign/cosign-$os-$arch
      sums=${url%/*}/cosign_checksums.txt ;;
    kyverno)
      member=kyverno
      url=https://github.com/kyverno/kyverno/releases/download/v$kyverno/kyverno-cli_v${kyverno}_${os}_${arch/amd64/x86_64}.tar.gz
      sums=${url%/*}/checksums.txt ;;
    *)
      url=${K8S_RELEASES:-https://dl.k8s.io/release}/v$kubernetes/bin/$os/$arch/$1
      sums=$url.sha256 ;;
  esac
  echo "Downloading $url" >&2
  scratch=$(mktemp -d "$root/download.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  curl --fail --silent --show-error --location --output "$scratch/file" "$url" --output "$scratch/sums" "$sums" --fail-early ||
    fail "cannot download $1; put it on PATH or in KUBEBUILDER_ASSETS, or install micromamba"
  expected=$(awk -v name="${url##*/}" 'NF == 1 || $2 == name { print $1 }' "$scratch/sums")
  actual=$( (sha256sum 2>/dev/null || shasum -a 256) <"$scratch/file")
  [[ ${actual%% *} == "$expected" ]] || fail "the checksum of $url is ${actual%% *}, not $expected"
  if [[ -n $member ]]; then
    tar -xzOf "$scratch/file" "$member" >"$scratch/program"
  else
    mv "$scratch/file" "$scratch/program"
  fi
  chmod +x "$scratch/program"
  mv "$scratch/program" "$home/$1"
  rm -rf "$scratch"
}

mkdir -p "$home"
for program in "$@"; do
  if [[ -n ${KUBEBUILDER_ASSETS:-} && -x $KUBEBUILDER_ASSETS/$program ]]; then
    ln -sf "$(cd "$KUBEBUILDER_ASSETS" && pwd)/$program" "$home/$program"
  elif [[ -x $home/$program ]]; then
    continue
  elif found=$(command -v "$program") && is_pinned "$program" "$found"; then
    ln -sf "$found" "$home/$program"
  elif [[ $program == docker-registry ]]; then
    from_debian "$program"
  else
    from_conda "$program" || from_upstream "$program"
  fi
done
echo "$home"
