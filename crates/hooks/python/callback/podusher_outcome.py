"""Writes down why a playbook failed, or that it had no host to run on."""

import os
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

MAX_MESSAGE = 4096


def note(name: str, text: str) -> None:
    Path(os.environ["PODUSHER_RUN"], name).write_text(text, errors="replace")


def has_crashed(result: Any) -> bool:
    """Whether a task could not run, as with a bad template or a module that raised, rather than ran and said no."""
    fields = result.result
    chain = result.exception.event.chain if result.exception else None
    if "reason" in fields and "msg" not in fields:  # An include that was not found.
        return True
    if "failed_when_result" in fields:
        return not isinstance(fields["failed_when_result"], bool)
    if not chain:
        return False
    if chain.event.msg == "Module failed.":
        # A module that reports its own failure gives its arguments, unless no_log has censored them.
        return "invocation" not in fields and "censored" not in fields
    return bool(chain.event.msg != "Action failed.")


def may_be_rescued(task: Any) -> bool:
    """Whether a block around the task has a `rescue`."""
    while task is not None:
        if getattr(task, "rescue", None):
            return True
        task = task._parent
    return False


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "podusher_outcome"

    def __init__(self) -> None:
        super().__init__()
        self.failed_items: list[Any] = []
        self.denied = False

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self.failed_items.append(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        failures = self.failed_items or [result]
        self.failed_items = []
        unnamed = f"the task {result.task.get_name()!r} failed"
        messages = [str(failure.result.get("msg") or unnamed) for failure in failures if not has_crashed(failure)]
        # A crash, in another item or under `always`, does not take a denial back.
        if not ignore_errors and not self.denied:
            note("failure", "; ".join(messages)[:MAX_MESSAGE])
            self.denied = bool(messages) and not may_be_rescued(result.task)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        note("hostless", "1")
