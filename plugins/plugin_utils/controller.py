"""Knows who runs the playbook, and which of this user's runs on this machine have died."""

from __future__ import annotations

import fcntl
import getpass
import json
import os
import re
import socket
import subprocess
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from ansible import constants

COLLECTION = Path(__file__).parents[2]
POLL_SECONDS = 0.5


def actor() -> dict[str, str]:
    manifest = COLLECTION / "MANIFEST.json"
    if manifest.is_file():
        release = json.loads(manifest.read_bytes())["collection_info"]["version"]
    else:
        release = re.findall(r"(?m)^version: *(\S+)", (COLLECTION / "galaxy.yml").read_text())[0]
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        user = f"user {os.getuid()}"
    return {"user": user, "machine": socket.gethostname(), "kuberefit": release}


def _runs() -> Path:
    return Path(vars(constants)["ANSIBLE_HOME"], "kuberefit", "runs", socket.gethostname()).expanduser()


def announce(run: str) -> IO[str]:
    """The run counts as alive while any process has the file open. Without one, a rerun waits for the lock."""
    try:
        _runs().mkdir(parents=True, exist_ok=True)
        file = (_runs() / run).open("a")
        fcntl.flock(file, fcntl.LOCK_SH)
    except OSError:
        return Path(os.devnull).open("a")
    return file


def forget(run: str) -> None:
    with suppress(OSError):
        (_runs() / run).unlink()


def dead_runs() -> list[str]:
    """One that has been dead for a day is forgotten, since its lock has long expired."""
    dead = []
    for path in _runs().glob("*"):
        try:
            with path.open() as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                dead.append(path.name)
                if time.time() - path.stat().st_mtime > 24 * 3600:
                    path.unlink()
        except OSError:  # It is locked, or has just ended.
            continue
    return dead


@cache
def end_with_the_playbook() -> None:
    """A worker outlives an ansible-playbook that is killed. It would keep its connection, and go on with its loop."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        try:
            subprocess.run(["pkill", "-P", str(os.getpid())], check=False)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
