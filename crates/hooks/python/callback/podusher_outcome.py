"""Writes down why a playbook failed, or that it had no host to run on."""

import os
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase


def note(name: str, text: str) -> None:
    Path(os.environ["PODUSHER_RUN"], name).write_text(text, errors="replace")


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "podusher_outcome"

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        failed = [item for item in result.result.get("results", []) if item.get("failed")] or [result.result]
        messages = [str(item.get("msg") or f"the task {result.task.get_name()!r} failed") for item in failed]
        if not ignore_errors:
            note("failure", "; ".join(messages)[:4096])

    def v2_playbook_on_no_hosts_matched(self) -> None:
        note("hostless", "1")
