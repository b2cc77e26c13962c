#!/usr/bin/env bash
# Provides a pinned Python environment in an ignored folder, and prints where its programs are.
#
#   python.sh              the ansible-core that the hook server supports, and the Python linters
#   python.sh new-ansible  the newest ansible-core that it supports. That needs Python 3.12, or conda to get one
#   python.sh old-ansible  an ansible-core that the hook server must refuse
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools=${TOOLS_DIR:-$root/.tools}
name=${1:-python}
case $name in
  python) wanted="$(cat "$root/crates/hooks/requirements.txt") ruff==0.17.8 mypy==2.5.0" ;;
  old-ansible) wanted=ansible-core==2.18.19 ;;
  new-ansible) wanted=ansible-core==2.20.10 ;;
  *) echo "usage: python.sh [new-ansible|old-ansible]" >&2; exit 2 ;;
esac
home=$tools/$name

# Tests call this at the same time, and one must not clear what another is installing. The lock belongs to the open
# file, so it lasts until this script ends. Python takes it because macOS has no flock program.
mkdir -p "$tools"
exec 9>"$home.lock"
python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'

if [[ $(cat "$home/installed" 2>/dev/null) != "$wanted" ]]; then
  echo "Installing $wanted" >&2
  python=python3
  if [[ $name == new-ansible ]] && ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
      { echo "python.sh: $wanted needs Python 3.12 or later, or conda to get one" >&2; exit 1; }
    "$conda" create --yes --quiet --prefix "$tools/conda/python-3.12" --override-channels --channel conda-forge python=3.12 >&2
    python=$tools/conda/python-3.12/bin/python3
  fi
  "$python" -m venv --clear "$home" >&2
  read -ra packages <<<"$wanted"
  "$home/bin/pip" install --quiet "${packages[@]}" >&2
  echo "$wanted" >"$home/installed"
fi
echo "$home/bin"
