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

from ansible import constants, context, template
from ansible.executor.playbook_executor import PlaybookExecutor
from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing.dataloader import DataLoader
from ansible.playbook import Playbook
from ansible.plugins import loader
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.vars.manager import VariableManager

MAX_OUTPUT = 16 << 10
MAX_RESULT = 8 << 20
LIBC = ctypes.CDLL(None, use_errno=True)
PR_SET_CHILD_SUBREAPER = 36
# Some builds of Python lack os.pidfd_open. The call has this number on every architecture that runs Kubernetes.
SYS_PIDFD_OPEN = 434
# What ansible-playbook itself exits with after an unexpected error.
EXIT_CRASHED = 250
WARM_UP = "[{hosts: localhost, tasks: [{assert: {that: \"'a' | upper is match('A')\"}}]}]"


def play(playbook: str, variables: dict[str, Any], folder: Path, *, only_read: bool = False) -> int:
    """Runs a playbook, and returns Ansible's exit code."""
    os.environ["PODUSHER_RUN"] = str(folder)
    files = DataLoader()
    inventory = InventoryManager(files, "localhost,")
    manager = VariableManager(files, inventory)
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    scratch = {"ansible_remote_tmp": str(folder), "ansible_async_dir": str(folder)}
    # From 2.19, Ansible templates only text that it read from a file, so what is put here stays data.
    manager._extra_vars = local | scratch | variables
    if only_read:
        # This also resolves its roles, its imports and its modules, and raises if it cannot.
        Playbook.load(playbook, variable_manager=manager, loader=files)
        return 0
    return int(PlaybookExecutor([playbook], inventory, manager, files, {}).run())


def warm_up() -> None:
    """Loads what most playbooks use, so that each fork starts with it."""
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
    # A collection in a fork would write to these objects, and so copy their pages.
    gc.freeze()


def prepare(job: dict[str, Any], folder: Path) -> str:
    """Returns the playbook to run, and lets it find the roles and collections beside it and beside watches.yaml."""
    # Folders that may hold `collections`. Here and among the roles' paths, the nearest comes first.
    homes: list[Path] = []
    if job["project"]:
        project = Path(job["project"])
        constants.DEFAULT_ROLES_PATH.insert(0, str(project / "roles"))
        homes.append(project)

    if job["role"]:
        role = Path(job["role"])
        # A collection's role is given by its name alone.
        if role.is_absolute():
            constants.DEFAULT_ROLES_PATH.insert(0, str(role.parent))
            homes.insert(0, role.parent.parent if role.parent.name == "roles" else role.parent)
        playbook = folder / "role.json"
        playbook.write_text(json.dumps([{"hosts": "localhost", "roles": [job["role"]]}]))
    else:
        playbook = Path(job["playbook"])
        homes.insert(0, playbook.parent)

    with_collections = [str(home) for home in dict.fromkeys(homes) if (home / "collections").is_dir()]
    if with_collections:
        AnsibleCollectionConfig.playbook_paths = with_collections
    return str(playbook)


def as_templates(value: Any) -> Any:
    """Only for what an administrator wrote, and never for a request."""
    if isinstance(value, dict):
        return {key: as_templates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_templates(item) for item in value]
    return template.trust_as_template(value) if isinstance(value, str) else value


def read_job(size: int) -> bytearray:
    """Unbuffered, because the header that follows is for the parent to read."""
    text = bytearray()
    with open(0, "rb", buffering=0, closefd=False) as jobs:
        while len(text) < size and (chunk := jobs.read(size - len(text))):
            text += chunk
    return text


def run_in_fork(size: int, folder: Path) -> NoReturn:
    code = EXIT_CRASHED
    try:
        text = read_job(size)
        # Tells the parent that the next byte of the input starts a header.
        (folder / "started").touch()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        output = os.open(folder / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
        job = json.loads(text)
        variables = as_templates(job["templates"]) | job["variables"]
        code = play(prepare(job, folder), variables, folder, only_read=job.get("only_read", False))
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


def wait_for_exit(child: int, seconds: float) -> int | None:
    """Returns the child's exit code, or None if it still runs after that time."""
    pidfd = LIBC.syscall(SYS_PIDFD_OPEN, child, 0)
    if pidfd < 0:
        raise OSError(ctypes.get_errno(), "pidfd_open failed; it needs Linux 5.3 or later")
    exited, _, _ = select.select([pidfd], [], [], seconds)
    os.close(pidfd)
    if not exited:
        return None
    _, status = os.waitpid(child, 0)
    return os.waitstatus_to_exitcode(status)


def remove_leftovers() -> None:
    """Keeps only Ansible's cache of packed modules, which holds nothing of a request."""
    for leftover in Path(constants.DEFAULT_LOCAL_TMP).iterdir():
        if leftover.name == "ansiballz_cache":
            continue
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def run(size: int, seconds: float, answers: int) -> dict[str, Any]:
    """Runs the next job in a fork, and returns the fields of `Answer` in worker.rs."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        child = os.fork()
        if child == 0:
            os.close(answers)
            run_in_fork(size, folder)
        code = wait_for_exit(child, seconds)
        kill_descendants()
        if not (folder / "started").exists():
            sys.exit("a job was left half read")
        remove_leftovers()
        return {
            "code": code,
            "output": tail(folder / "output", MAX_OUTPUT),
            "failure": tail(folder / "failure", MAX_OUTPUT),
            "hostless": tail(folder / "hostless", 1),
            "results": tail(folder / "results", MAX_RESULT),
        }


def read_header() -> bytes:
    """Unbuffered, because the job that follows is for the fork to read."""
    header = b""
    while (byte := os.read(0, 1)) not in (b"", b"\n"):
        header += byte
    return header


def main() -> None:
    # Ansible prints to standard output, so the answers get a descriptor of their own.
    answers = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Ansible would give each task a session of its own, out of reach of a signal to our group.
    os.setsid = lambda: None
    warm_up()
    with open(answers, "w") as stream:
        print("{}", file=stream, flush=True)
        while header := read_header():
            size, seconds = header.split()
            answer = run(int(size), float(seconds), answers)
            print(json.dumps(answer), file=stream, flush=True)


if __name__ == "__main__":
    main()
