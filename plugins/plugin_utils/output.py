"""Prints text for the operator. In a task's result, Ansible's default callback would show it as JSON."""

from __future__ import annotations

from collections.abc import Iterable

from ansible.constants import config
from ansible.utils.display import Display


def show(lines: Iterable[str]) -> None:
    # With a callback such as ansible.posix.json, the standard output is for a program.
    is_parsed = "json" in config.get_config_value("DEFAULT_STDOUT_CALLBACK")
    if text := "\n".join(lines):
        Display().display(text, stderr=is_parsed)
