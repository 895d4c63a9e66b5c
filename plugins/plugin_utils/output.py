"""Gives the operator text and files. In a task's result, Ansible's default callback would show text as JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path

from ansible import constants
from ansible.utils.display import Display


def show(lines: Iterable[str]) -> None:
    # With a callback such as ansible.posix.json, the standard output is for a program.
    is_parsed = "json" in vars(constants)["DEFAULT_STDOUT_CALLBACK"]
    if text := "\n".join(lines):
        Display().display(text, stderr=is_parsed)


def save(path: str | Path, document: object) -> None:
    """Writes text as it is and anything else as JSON, for its owner alone."""
    text = document if isinstance(document, str) else json.dumps(document, indent=4, ensure_ascii=False) + "\n"
    with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
