#!/usr/bin/env bash
# Provides a pinned Python environment in an ignored folder, and prints where its programs are.
#
#   python.sh              the ansible-core that the hook server supports, and the Python linters
#   python.sh old-ansible  an ansible-core that the hook server must refuse
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools=${TOOLS_DIR:-$root/.tools}
name=${1:-python}
case $name in
  python) wanted="$(cat "$root/crates/hooks/requirements.txt") ruff==0.17.8 mypy==2.5.0" ;;
  old-ansible) wanted=ansible-core==2.18.19 ;;
  *) echo "usage: python.sh [old-ansible]" >&2; exit 2 ;;
esac
home=$tools/$name

# Tests call this at the same time, and one must not clear what another is installing. The lock belongs to the open
# file, so it lasts until this script ends. Python takes it because macOS has no flock program.
mkdir -p "$tools"
exec 9>"$home.lock"
python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'

if [[ $(cat "$home/installed" 2>/dev/null) != "$wanted" ]]; then
  echo "Installing $wanted" >&2
  python3 -m venv --clear "$home" >&2
  read -ra packages <<<"$wanted"
  "$home/bin/pip" install --quiet "${packages[@]}" >&2
  echo "$wanted" >"$home/installed"
fi
echo "$home/bin"
