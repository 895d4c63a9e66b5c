"""Tells the playbook what comes next. The plan decides that; this only reads it."""

from __future__ import annotations

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils import state
from ..plugin_utils.state import Record

DOCUMENTATION = """
name: run
short_description: Say what the upgrade playbook does next
author: The kuberefit authors
description:
  - It is internal to the C(kuberefit.kubeadm.upgrade_cluster) playbook, and may change in any release.
options:
  _terms:
    description: One of C(round), C(tasks), C(calls), C(interlude), C(facts), C(api_hosts) and C(finish).
    required: true
"""

EXAMPLES = """
- name: Show the control-plane hosts, the one that makes the API calls first
  ansible.builtin.debug:
    msg: "{{ lookup('kuberefit.kubeadm.run', 'api_hosts') }}"
"""

RETURN = """
_raw:
  description: The answer.
  type: raw
"""

NO_ROUND = {"title": "No further work", "hosts": ["!all"], "pace": "all-at-once"}


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        own = variables or {}
        number, host = int(own.get("_refit_round", 0)), str(own.get("inventory_hostname"))
        answers = {
            "round": lambda: next_round(number),
            "tasks": lambda: state.read("run")["rounds"][number]["tasks"],
            "calls": lambda: calls(number, host),
            "interlude": lambda: state.read("visit", number, host).get("interlude", {}),
            "facts": lambda: state.read("host", host).get("lacks", {"facts": [], "facts_of": []}),
            "api_hosts": lambda: api_hosts(list(own["groups"]["kube_control_plane"])),
            "finish": finishers,
        }
        return [answers[terms[0]]()]


def next_round(number: int) -> Record:
    """A round only starts if every visit of the one before has ended well."""
    run = state.read("run")
    rounds = list(enumerate(run.get("rounds", [])))
    if run.get("stop") or number >= len(rounds):
        return NO_ROUND
    return rounds[number][1] if all(state.is_done(v) for _, v in state.visits(rounds[:number])) else NO_ROUND


def calls(number: int, host: str) -> Record:
    """Returns the calls up to the next prompt or hook, and a name for them."""
    visit, due = state.read("visit", number, host), []
    if not visit["after"] or state.is_done(state.read("visit", number, visit["after"])):
        for index, call in list(enumerate(visit["calls"]))[visit["next"] :]:
            target = visit["api"] if call["delegated"] else call["host"]
            due.append({"index": index, "title": call["title"], "host": target})
            if call.get("prompt") or call.get("hooks"):
                break
    name = f"Update {host} - {'; '.join(call['title'] for call in due)}" if due else f"Leave {host} as it is"
    return {"due": due, "name": visit["name"] or (name if visit["alone"] else "Update the host")}


def api_hosts(candidates: list[str]) -> list[str]:
    first = state.api_host(candidates)
    return [first, *(host for host in candidates if host != first and state.read("host", host).get("serves"))]


def finishers() -> list[str]:
    """Returns the hosts that failed, for the recap to blame, and one that Ansible still has."""
    run = state.read("run")
    if not run.get("stop") and not run.get("rounds"):
        return ["!all"]
    broken = state.broken(run)
    sound = next((host for host in run["hosts"] if host not in broken and state.read("host", host)), None)
    return [*broken, sound] if sound else broken or ["!all"]
