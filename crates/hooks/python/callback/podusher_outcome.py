"""Writes down why a playbook failed, or that it had no host to run on."""

import os
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase


def note(name: str, text: str) -> None:
    Path(os.environ["PODUSHER_RUN"], name).write_text(text, errors="replace")


def has_crashed(result: Any) -> bool:
    """Whether a task could not run, as with a bad template or a module that raised, rather than ran and said no."""
    fields, chain = result.result, result.exception and result.exception.event.chain
    if "reason" in fields and "msg" not in fields:  # An include that was not found.
        return True
    if "failed_when_result" in fields:
        return not isinstance(fields["failed_when_result"], bool)
    if chain and chain.event.msg == "Module failed.":
        return not {"invocation", "censored"} & fields.keys()
    return bool(chain) and chain.event.msg != "Action failed."


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "podusher_outcome"

    item_crashed = False

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self.item_crashed |= has_crashed(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        failed = [item for item in result.result.get("results", []) if item.get("failed")] or [result.result]
        messages = [str(item.get("msg") or f"the task {result.task.get_name()!r} failed") for item in failed]
        crashed, self.item_crashed = self.item_crashed or has_crashed(result), False
        if not ignore_errors:
            note("failure", "" if crashed else "; ".join(messages)[:4096])

    def v2_playbook_on_no_hosts_matched(self) -> None:
        note("hostless", "1")
