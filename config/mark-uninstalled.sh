#!/usr/bin/env bash
# Has every AdmissionPolicy say that nothing enforces it: Ready=False, with the reason Uninstalled.
#
#   [KUBECTL='kubectl --context=NAME'] mark-uninstalled.sh
#
# Run it once Podusher's Deployment and roles are deleted. It needs only kubectl, so it works whatever became of the
# image. Helm cannot run a script, so its hook runs `podusher mark-uninstalled`, which writes the same status.
set -euo pipefail
(($# == 0)) || { echo "usage: [KUBECTL='kubectl --context=NAME'] mark-uninstalled.sh" >&2; exit 2; }
read -ra kubectl <<<"${KUBECTL:-kubectl}"
policies=admissionpolicies.podusher.dev

# Prints each policy that says anything else, as it should be. The resource version makes the write compare and swap.
due_statuses() {
  local fields='{.metadata.name} {.metadata.resourceVersion} {.metadata.generation}'
  local stored='{.status.observedGeneration}:{.status.conditions[*].reason}'
  local now name version generation says
  now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
  "${kubectl[@]}" get $policies -o jsonpath="{range .items[*]}$fields $stored{'\n'}{end}" |
    while read -r name version generation says; do
      [[ $says != "$generation:Uninstalled" ]] || continue
      cat <<END
---
apiVersion: podusher.dev/v1alpha1
kind: AdmissionPolicy
metadata: {name: "$name", resourceVersion: "$version"}
status:
  observedGeneration: $generation
  conditions:
  - type: Ready
    status: "False"
    reason: Uninstalled
    message: Podusher was uninstalled, so nothing enforces this policy.
    observedGeneration: $generation
    lastTransitionTime: "$now"
END
    done
}

crd=$("${kubectl[@]}" get crd $policies --ignore-not-found -o name)
[[ -n $crd ]] || exit 0

for _ in 1 2 3 4 5; do
  due=$(due_statuses)
  if [[ -z $due ]]; then
    echo "Every policy says Ready=False, with the reason Uninstalled."
    exit 0
  fi
  # The next round finds a policy that changed meanwhile.
  "${kubectl[@]}" replace --subresource=status -f - <<<"$due" >/dev/null || true
  # The leader has lost its roles, but an API server may not know yet. It would write its own status back in this time.
  sleep 2
done
echo "mark-uninstalled.sh: some statuses cannot be written, or a Podusher that is still installed writes them back" >&2
exit 1
