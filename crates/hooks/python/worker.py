"""A warm Ansible that forks for each run.

It reads a line with the size and time limit of a job, and answers with a line of JSON. Only the fork reads the job, so
that no fork inherits the data of an earlier one.
"""

import contextlib
import ctypes
import gc
import json
import os
import select
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any, NoReturn

from ansible import constants, context
from ansible.executor.playbook_executor import PlaybookExecutor
from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.vars.manager import VariableManager

MAX_OUTPUT = 16 << 10
MAX_RESULT = 8 << 20
PR_SET_CHILD_SUBREAPER = 36
WARM_UP = "[{hosts: localhost, tasks: [{assert: {that: \"'a' | upper is match('A')\"}}]}]"


def play(playbook: str, variables: dict[str, Any], folder: Path) -> int:
    """Runs a playbook, and returns Ansible's exit code."""
    os.environ["PODUSHER_RUN"] = str(folder)
    files = DataLoader()
    inventory = InventoryManager(files, "localhost,")
    manager = VariableManager(files, inventory)
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    # From 2.19, Ansible templates only text that it read from a file, so what is put here stays data.
    manager._extra_vars = local | dict.fromkeys(("ansible_remote_tmp", "ansible_async_dir"), str(folder)) | variables
    return int(PlaybookExecutor([playbook], inventory, manager, files, {}).run())


def warm_up() -> None:
    options = {"forks": 1, "connection": "local", "become": False, "check": False, "diff": False, "verbosity": 0}
    context.CLIARGS = ImmutableDict(options | {"syntax": False, "start_at_task": None})
    loader.init_plugin_loader()
    for name in ("assert", "command", "debug", "fail", "normal", "podusher_result", "set_fact"):
        loader.action_loader.get(name, class_only=True)
        loader.module_loader.find_plugin(name)
    loader.connection_loader.get("local", class_only=True)
    loader.shell_loader.get("sh")
    for plugins in (loader.filter_loader, loader.test_loader):
        list(plugins.all())
    with tempfile.TemporaryDirectory() as name:
        playbook = Path(name, "warm-up.yaml")
        playbook.write_text(WARM_UP)
        if play(str(playbook), {}, Path(name)) != 0:
            sys.exit("Ansible cannot run a playbook")
    gc.freeze()


def prepare(job: dict[str, Any], folder: Path) -> str:
    """Returns the playbook to run, and lets it find the roles and collections beside it."""
    home = Path(job.get("role") or job["playbook"]).parent
    if "role" in job:
        constants.DEFAULT_ROLES_PATH.insert(0, str(home))
        home = home.parent if home.name == "roles" else home
        job["playbook"] = str(folder / "role.json")
        Path(job["playbook"]).write_text(json.dumps([{"hosts": "localhost", "roles": [job["role"]]}]))
    if (home / "collections").is_dir():
        AnsibleCollectionConfig.playbook_paths = [str(home)]
    return str(job["playbook"])


def run_in_fork(size: int, folder: Path) -> NoReturn:
    code = 250
    try:
        with open(0, "rb", buffering=0, closefd=False) as jobs:
            text = bytearray()
            while len(text) < size and (chunk := jobs.read(size - len(text))):
                text += chunk
        (folder / "started").touch()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        output = os.open(folder / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
        job = json.loads(text)
        code = play(prepare(job, folder), job["variables"], folder)
    except BaseException:  # noqa: BLE001 - the fork must never return to the loop
        traceback.print_exc(limit=0)
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


def kill_descendants() -> None:
    """Orphans become our children, even those that left the process group."""
    while children := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        for child in map(int, children):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def tail(path: Path, limit: int) -> str:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - limit))
        return file.read(limit).decode(errors="replace")
    return ""


def run(size: int, seconds: float, answers: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        child = os.fork()
        if child == 0:
            os.close(answers)
            run_in_fork(size, folder)
        ended = os.pidfd_open(child)
        in_time = select.select([ended], [], [], seconds)[0]
        os.close(ended)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) if in_time else None
        kill_descendants()
        if not (folder / "started").exists():
            sys.exit("a job was left half read")
        for leftover in Path(constants.DEFAULT_LOCAL_TMP).iterdir():
            if leftover.name != "ansiballz_cache":
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        files = {"output": MAX_OUTPUT, "failure": MAX_OUTPUT, "hostless": 1, "results": MAX_RESULT}
        return {"code": code} | {file: tail(folder / file, limit) for file, limit in files.items()}


def read_header() -> bytes:
    """Unbuffered, because the job that follows is for the fork to read."""
    header = b""
    while (byte := os.read(0, 1)) not in (b"", b"\n"):
        header += byte
    return header


def main() -> None:
    answers = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Ansible would give each task a session of its own, out of reach of a signal to our group.
    os.setsid = lambda: None
    warm_up()
    with open(answers, "w") as stream:
        print("{}", file=stream, flush=True)
        while header := read_header():
            size, seconds = header.split()
            print(json.dumps(run(int(size), float(seconds), answers)), file=stream, flush=True)


if __name__ == "__main__":
    main()
