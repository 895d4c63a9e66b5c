"""Finds and reads the operator's task files, since a bad one must not come to light with a node drained."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

HOOKS = re.compile(r"refit_hooks_\w+|post_upgrade_hooks")
NEEDS_LINEAR_PLAY = re.compile(r"(?:ansible\.\w+\.)?(?:pause|add_host|throttle)")


def resolve_hooks(settings: dict[str, Any], locate: Callable[[Any], Path], load: Callable[[str], Any]) -> str:
    """Makes the paths in the settings absolute, and returns a hook that needs a linear play, or ""."""
    linear = []
    for name in filter(HOOKS.fullmatch, settings):
        files = settings[name] if isinstance(settings[name], list) else [settings[name]]
        settings[name] = [str(locate(file)) for file in files if file]
        for path in settings[name]:
            if not Path(path).is_file():
                raise AnsibleError(
                    f"{name}: {path} is not a file. A relative path starts in the inventory's directory."
                )
            tasks = load(path)
            if not isinstance(tasks, list | None):
                raise AnsibleError(f"{name}: {path} is not a list of tasks.")
            if needs_linear_play(tasks) and name != "refit_hooks_before_workers":
                linear.append(path)
    return next(iter(linear), "")


def needs_linear_play(tasks: Any) -> bool:
    for task in tasks if isinstance(tasks, list) else ():
        if not isinstance(task, Mapping):
            continue
        action = task.get("action") or task.get("local_action")
        words = [*task, action.get("module") if isinstance(action, Mapping) else action]
        if any(NEEDS_LINEAR_PLAY.fullmatch(str(word).partition(" ")[0]) for word in words):
            return True
        if any(needs_linear_play(task.get(part)) for part in ("block", "rescue", "always")):
            return True
    return False
