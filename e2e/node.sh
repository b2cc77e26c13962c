#!/usr/bin/env bash
# Runs a command beside a real one-node Kubernetes, which ends when the command does.
#
#   node.sh COMMAND...
#
# Both live in network, mount and PID namespaces of their own, with no route out. The command gets KUBECONFIG,
# kubectl, helm and ctr, and NODE_DIR with the logs. The image localhost/workload:1 is BusyBox and, like a CUDA image,
# sets NVIDIA_VISIBLE_DEVICES=all. The tag "user" is the same with a user other than root. An API server that is killed
# starts again.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

if [[ $$ != 1 ]]; then
  [[ $EUID == 0 ]] || { echo "node.sh: needs root" >&2; exit 1; }
  for program in busybox conntrack containerd ip iptables openssl runc /usr/lib/cni/bridge; do
    command -v $program >/dev/null || { echo "node.sh: needs $program; .ci/run lists the packages" >&2; exit 1; }
  done
  PATH=$("$(dirname "$0")/tools.sh" etcd kube-{apiserver,controller-manager,scheduler,proxy} kubelet kubectl helm):$PATH
  NODE_DIR=$(mktemp -d)
  export NODE_DIR KUBECONFIG=$NODE_DIR/kubeconfig
  if unshare --net --mount --pid --fork --kill-child --mount-proc bash "$0" "$@"; then
    exec rm -rf "$NODE_DIR"
  fi
  echo "node.sh: the cluster's logs are in $NODE_DIR" >&2
  exit 1
fi

unset {HTTP,HTTPS}_PROXY {http,https}_proxy
address=10.200.0.1 pods=10.200.0.0/24 services=10.96.0.0/24

start() { "$@" >>"$1.log" 2>&1 </dev/null & }
retry() {
  local deadline=$((SECONDS + 180))
  until "$@" >retry.log 2>&1; do
    ((SECONDS < deadline)) || { cat retry.log; echo "node.sh: gave up on: $*"; exit 1; } >&2
    sleep 0.3
  done
}

prepare_host() {
  ip -batch - <<END
link set lo up
link add pods up type bridge
address add $address/24 dev pods
route add $services dev pods
END
  echo 1 >/proc/sys/net/ipv4/ip_forward
  mount --make-rshared /
  for folder in /run /var/lib/{cni,kubelet} /var/log; do mount --mkdir -t tmpfs none "$folder"; done
  # The kubelet would change these for the whole machine, unless it reads the values that it likes.
  while read -r setting value; do
    echo "$value" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
  done <<END
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
END
}

start_control_plane() {
  openssl ecparam -name prime256v1 -genkey -noout -out key.pem
  openssl req -new -x509 -key key.pem -subj /CN=kubernetes -addext "subjectAltName=IP:$address,IP:10.96.0.1" -out cert.pem
  local token
  token=$(openssl rand -hex 20)
  echo "$token,admin,admin,system:masters" >users.csv
  cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: node
contexts: [{name: node, context: {cluster: node, user: admin}}]
clusters: [{name: node, cluster: {server: "https://$address:6443", certificate-authority: $PWD/cert.pem}}]
users: [{name: admin, user: {token: "$token"}}]
END
  local betas=()
  if [[ $(kube-apiserver --help) == *'MutatingAdmissionPolicy=true|false (BETA'* ]]; then
    betas=(--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true)
  fi
  start etcd --data-dir=/run/etcd
  while :; do
    start kube-apiserver --etcd-servers=http://localhost:2379 --advertise-address=$address --allow-privileged \
      --tls-cert-file=cert.pem --tls-private-key-file=key.pem --token-auth-file=users.csv --authorization-mode=RBAC \
      --service-account-{key,signing-key}-file=key.pem --service-account-issuer=node \
      --service-cluster-ip-range=$services --kubelet-preferred-address-types=InternalIP \
      --enable-admission-plugins=OwnerReferencesPermissionEnforcement "${betas[@]}"
    echo $! >kube-apiserver.pid
    wait $! || sleep 1
  done 2>/dev/null &
  retry kubectl get --raw=/readyz
  local shared=(--kubeconfig=kubeconfig --leader-elect=false --secure-port=0)
  start kube-scheduler "${shared[@]}"
  start kube-controller-manager "${shared[@]}" --use-service-account-credentials --root-ca-file=cert.pem \
    --service-account-private-key-file=key.pem
}

pack_workload() {
  install -D "$(command -v busybox)" workload/bin/busybox
  for applet in cat env sh sleep wget; do ln -s busybox workload/bin/$applet; done
  tar -cf layer.tar -C workload bin
  local digest
  digest=$(sha256sum <layer.tar)
  describe_image() {
    printf '{"os": "linux", "architecture": "%s", "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}, "config": {"User": "%s", %s}}' \
      "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')" "${digest%% *}" "$1" \
      '"Cmd": ["/bin/sleep", "86400"], "Env": ["PATH=/bin", "NVIDIA_VISIBLE_DEVICES=all"]'
  }
  describe_image "" >root.json
  describe_image 1000 >user.json
  local entry='{"RepoTags": ["localhost/workload:%s"], "Config": "%s.json", "Layers": ["layer.tar"]}'
  # shellcheck disable=SC2059 # The entry is a format.
  printf "[$entry, $entry]" 1 root user user >manifest.json
  tar -cf workload.tar manifest.json root.json user.json layer.tar
}

start_node() {
  mkdir /run/cni
  cat >/run/cni/pods.conf <<END
{"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "bridge": "pods", "isDefaultGateway": true,
 "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "$pods"}}
END
  cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
cni = { bin_dir = "/usr/lib/cni", conf_dir = "/run/cni" }
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
sandbox_image = "localhost/workload:1"
END
  cat >kubelet.yaml <<END
---
{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, syncFrequency: 3s, resolvConf: "",
 authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}, authorization: {mode: AlwaysAllow},
 cgroupsPerQOS: false, enforceNodeAllocatable: [], failSwapOn: false, volumePluginDir: /run/volumes,
 evictionHard: {nodefs.available: 0%, imagefs.available: 0%}, imageGCHighThresholdPercent: 100}
END
  start containerd --config=containerd.toml
  pack_workload
  retry ctr images import workload.tar
  local shared=(--kubeconfig=kubeconfig --hostname-override=node)
  start kubelet "${shared[@]}" --config=kubelet.yaml --node-ip=$address
  start kube-proxy "${shared[@]}" --cluster-cidr=$pods --oom-score-adj=0 \
    --conntrack-{max-per-core,tcp-timeout-established,tcp-timeout-close-wait}=0
  retry kubectl wait node/node --for=condition=Ready
  retry kubectl get serviceaccount/default
}

export CONTAINERD_NAMESPACE=k8s.io NODE_ADDRESS=$address
pushd "$NODE_DIR" >/dev/null
prepare_host
start_control_plane
start_node
popd >/dev/null
"$@"
