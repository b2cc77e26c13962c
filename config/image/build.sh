#!/usr/bin/env bash
# Builds an image with whichever of docker, podman and buildah works, and saves it.
#
#   build.sh IMAGE CONTAINERFILE CONTEXT ARCHIVE [BUILD FLAG...]
set -euo pipefail
image=$1 file=$2 context=$3 archive=$4
shift 4
mkdir -p "$(dirname "$archive")"
rm -f "$archive"
for builder in ${BUILDER:-docker podman buildah}; do
  "$builder" info >/dev/null 2>&1 || continue
  "$builder" build --file "$file" --tag "$image" "$@" "$context"
  if [[ $builder == buildah ]]; then
    buildah push --quiet "$image" "docker-archive:$archive:$image"
  else
    "$builder" save --output "$archive" "$image"
  fi
  echo "Built $image with $builder, and saved it as $archive"
  exit
done
echo "build.sh: none of ${BUILDER:-docker, podman and buildah} works here" >&2
exit 1
