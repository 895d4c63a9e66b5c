"""Tells the playbook what comes next. The plan decides that; this only reads it."""

from __future__ import annotations

from typing import Any

from ansible import context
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
    description: One of C(plays), C(round), C(tasks), C(calls), C(between), C(facts), C(api_hosts) and C(finish).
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

NO_ROUND = {"title": "Not needed in this run", "hosts": ["!all"], "pace": "all-at-once"}


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        own = variables or {}
        number, host = int(own.get("_refit_round", 0)), str(own.get("inventory_hostname"))
        answers = {
            "plays": plays,
            "round": lambda: next_round(number),
            "tasks": lambda: state.read("run")["rounds"][number]["tasks"],
            "calls": lambda: calls(number, host),
            "between": lambda: state.read("visit", number, host).get("between", {}),
            "facts": lambda: state.read("host", host).get("lacks", {"facts": [], "facts_of": []}),
            "api_hosts": lambda: api_hosts(list(own["groups"]["kube_control_plane"])),
            "finish": finishers,
        }
        return [answers[terms[0]]()]


def plays() -> str:
    """Ansible prints every play, used or not, and lists only the tasks and tags that it finds before any has run."""
    if context.CLIARGS.get("listtasks") or context.CLIARGS.get("listtags") or context.CLIARGS.get("listhosts"):
        return "parts/outline.yml"
    return "parts/preview.yml" if context.CLIARGS.get("check") else "parts/rounds.yml"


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
            label = ": ".join(filter(None, [call["place"], call["title"]]))
            due.append({"index": index, "title": call["title"], "label": label, "host": target})
            if call.get("prompt") or call.get("hooks"):
                break
    name = f"Leave {host} as it is"
    if due:
        name = f"{visit['calls'][0]['who']}: {'; '.join(call['title'] for call in due)}"
    return {"due": due, "name": visit["name"] or (name if visit["alone"] else "Carry out the steps")}


def api_hosts(candidates: list[str]) -> list[str]:
    first = state.api_host(candidates)
    return [first, *(host for host in candidates if host != first and state.read("host", host).get("serves"))]


def finishers() -> list[str]:
    """Returns a host that failed, for the recap to blame, and one that Ansible still has."""
    run = state.read("run")
    if not run:
        return ["!all"]
    broken = [state.at_host(visit) for visit in state.broken_visits(run)]
    sound = [host for host in run["hosts"] if host not in broken and state.read("host", host)]
    return [*broken[:1], *sound[:1]] or ["!all"]
