"""Says what a host is waiting for while its module runs, since Ansible shows nothing until that has ended."""

from __future__ import annotations

import copy
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ansible.errors import AnsibleError
from ansible.plugins.connection import ConnectionBase

from .output import show

LOOK_SECONDS = 30
# The same words are repeated only this often, for the sake of a fleet's many waiting workers.
REPEAT_SECONDS = 120
LINES = 6


@contextmanager
def narrate(connection: ConnectionBase, who: str, doing: str) -> Iterator[str]:
    """Yields the path on the host at which a module may say what it waits for."""
    path, ended = f"/run/kuberefit-waits/{secrets.token_hex()}", threading.Event()

    def watch() -> None:
        began = said_at = time.monotonic()
        said = ""
        while not ended.wait(LOOK_SECONDS):
            text = ""
            with suppress(AnsibleError, OSError):  # The host may be rebooting.
                code, output, _ = copy.copy(connection).exec_command(f"cat {path}", sudoable=False)
                text = output.decode(errors="replace").strip() if code == 0 else ""
            text, now = text or f"at this step: {doing}", time.monotonic()
            if not ended.is_set() and (text != said or now - said_at >= REPEAT_SECONDS):
                said, said_at = text, now
                show(f"{who}: after {now - began:.0f} s, still {text}".splitlines()[:LINES])

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield path
    finally:
        ended.set()
