"""Has a control-plane host plan from every host's observation, and keeps the rounds for the plays that follow."""

from __future__ import annotations

import base64
import json
import os
import secrets
from pathlib import Path

from ansible.errors import AnsibleActionFail

from ..plugin_utils import controller, state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.state import Record

DOCUMENTS = {"refit_plan_file": "json", "refit_plan_markdown_file": "markdown"}


class ActionModule(Launcher):
    def act(self) -> Result:
        own = self._task_vars
        playing = set(own["ansible_play_hosts_all"])
        hosts = [host for host in own["groups"]["all"] if host in playing]
        self._run: Record = state.read("run") if "_refit_round" in own else {"rounds": [], "hosts": hosts}
        try:
            answer = self._plan({host: state.read("host", host) for host in hosts})
        except AnsibleActionFail as error:
            answer = {"stop": str(error)}
        except OSError as error:
            answer = {"stop": f"The file of refit_approved_plan or refit_plan_file cannot be used: {error}"}
        # The last play fails the run, when it has released the lock.
        self._run |= {"stop": answer.pop("stop", ""), "begins": answer.pop("begins", False)}
        self._run.setdefault("backup_key", secrets.token_hex())
        state.write(self._run, "run")
        writes = any(each["visits"] for each in self._run["rounds"]) and not self._run["stop"]
        serves = bool(state.read("host", str(self._task.delegate_to)).get("serves", True))
        locks = writes and serves and (self._run["begins"] or not self._run.get("id"))
        return {"summary": [], **answer, "locks": locks}

    def _plan(self, seen: dict[str, Record]) -> Result:
        observed = [each for each in seen.values() if "observation" in each]
        if all(seen.values()) and any("lacks" in each for each in seen.values()):
            title = "Gather the facts that variables refer to, and plan"
            self._add_round({"title": title, "pace": "all-at-once", "observes": list(seen)}, "facts.yml")
            return {}
        if not observed or not all(seen.values()):
            return {"stop": "Not every host could be compared with its variables; the task above says why."}

        # A relative path starts in the current directory. The approved plan is never overwritten.
        named = next((each for each in observed if each["serves"]), observed[0])["files"]
        files = {name: Path(path).expanduser().resolve() for name, path in named.items()}
        approved = files.pop("refit_approved_plan", None)
        outputs = {DOCUMENTS[name]: path for name, path in files.items() if path != approved}
        answer = self.reach(
            "cluster_plan",
            {
                "observations": [each["observation"] for each in observed],
                "unreachable": [host for host, each in seen.items() if each.get("unreachable")],
                "limited": "ansible_limit" in self._task_vars,
                "forks": self._task_vars["ansible_forks"],
                "approved": approved and approved.read_text(encoding="utf-8-sig", errors="replace"),
                "documents": list(outputs),
                "course": self._run.get("course"),
                "dead": [*controller.dead_runs(), self._run.get("id", "")],
            },
        )
        if answer.get("failed"):
            return {"stop": answer["msg"]}
        for kind, document in answer.pop("documents").items():
            text = document if kind == "markdown" else json.dumps(document, indent=4, ensure_ascii=False) + "\n"
            with open(outputs[kind], "w", encoding="utf-8", opener=private) as file:
                file.write(text)
        self._run["course"] = answer.pop("course")
        for each in answer.pop("rounds") or ():
            self._add_round(each, "visit.yml" if "visits" in each else "plan.yml")
        return answer | {"summary": answer["summary"] or []}

    def _add_round(self, planned: Record, tasks: str) -> None:
        visits: dict[str, Record] = {}
        for each in planned.get("visits", []):
            # In a relayed round the first host's play makes every host's calls.
            player = next(iter(visits), each["host"]) if planned.get("relayed") else each["host"]
            visit = visits.setdefault(player, {"orders": [], "calls": []})
            own = {"host": each["host"], "order": len(visit["orders"])}
            visit["calls"] += [call | own for call in json.loads(base64.b64decode(each["calls"]))]
            visit["orders"].append(each["order"])
        hosts, in_turn = list(visits), planned["pace"] == "one-at-a-time"
        for rank, (host, visit) in enumerate(visits.items()):
            progress = {
                "api": self._task.delegate_to,
                "rank": rank,
                "after": hosts[rank - 1] if in_turn and rank else "",
                "alone": in_turn or len(visits) == 1,
                "name": planned["title"] if planned.get("relayed") else "",
                "next": 0,
                "done": [],
            }
            state.write(visit | progress, "visit", len(self._run["rounds"]), host)
        shown = {"title": planned["title"], "pace": planned["pace"], "hosts": hosts or planned["observes"]}
        self._run["rounds"].append(shown | {"tasks": tasks, "visits": bool(visits)})


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
