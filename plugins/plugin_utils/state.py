"""Keeps a run's observations, rounds and progress on the controller, where every one of Ansible's processes finds them.

As variables they would be copied into each task, and printed. Ansible removes the directory when it exits.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ansible import constants

Record = dict[str, Any]


def directory() -> Path:
    return Path(vars(constants)["DEFAULT_LOCAL_TMP"], "kuberefit")


def _path(name: tuple[str | int, ...]) -> Path:
    return directory() / quote("/".join(map(str, name)), safe="")


def read(*name: str | int) -> Record:
    """The names are "run", ("host", HOST), ("visit", ROUND, HOST) and a restore's. The unwritten is empty."""
    try:
        return dict(json.loads(_path(name).read_bytes()))
    except FileNotFoundError:
        return {}


def write(record: Record, *name: str | int) -> None:
    directory().mkdir(mode=0o700, exist_ok=True)
    draft = _path(("new", os.getpid()))
    draft.write_text(json.dumps(record))
    draft.replace(_path(name))


def clear() -> None:
    shutil.rmtree(directory(), ignore_errors=True)


def visits(rounds: Iterable[tuple[int, Record]]) -> Iterable[tuple[str, Record]]:
    return ((host, read("visit", number, host)) for number, each in rounds if each["visits"] for host in each["hosts"])


def is_done(visit: Record) -> bool:
    return bool(visit["next"] == len(visit["calls"]))


def unfinished(number: int, of_round: Record) -> list[str]:
    calls = (call for _, visit in visits([(number, of_round)]) for call in visit["calls"][visit["next"] :])
    return list(dict.fromkeys(call["host"] for call in calls))


def at_host(visit: Record) -> str:
    return str(visit["calls"][visit["next"]]["host"])


def broken_visits(run: Record) -> list[Record]:
    """Returns those that have failed. Once a round is over, those that Ansible lost in a hook are among them."""
    begun = (visit for _, visit in visits(enumerate(run["rounds"])) if visit.get("begun") and not visit.get("stopped"))
    return [visit for visit in begun if not is_done(visit)]


def api_host(candidates: Iterable[str]) -> str:
    """Returns the best control-plane host for API calls. Under --limit that may be one outside the run."""

    def rank(host: str) -> tuple[bool, bool, bool]:
        seen = read("host", host)
        return bool(seen.get("unreachable")), not seen.get("serves"), not seen

    return min(candidates, key=rank)
