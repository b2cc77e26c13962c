"""The action podusher_result, with which a playbook returns an object and warnings."""

import json
import os
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):  # type: ignore[misc]
    _VALID_ARGS = frozenset(("object", "warnings"))
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        # Not through the task's result, from which Ansible strips some keys.
        with Path(os.environ["PODUSHER_RUN"], "results").open("a") as results:
            print(json.dumps(self._task.args, default=str), file=results)
        return {"changed": False}
