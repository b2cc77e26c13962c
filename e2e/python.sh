#!/usr/bin/env bash
# Provides the pinned ansible-core and the Python linters in an ignored folder, and prints where their programs are.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
home=$root/.tools/python
wanted="$(cat "$root/crates/hooks/requirements.txt") ruff==0.17.8 mypy==2.5.0"
if [[ $(cat "$home/installed" 2>/dev/null) != "$wanted" ]]; then
  echo "Installing $wanted" >&2
  python3 -m venv --clear "$home" >&2
  read -ra packages <<<"$wanted"
  "$home/bin/pip" install --quiet "${packages[@]}" >&2
  echo "$wanted" >"$home/installed"
fi
echo "$home/bin"
