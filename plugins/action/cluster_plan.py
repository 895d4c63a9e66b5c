"""Has a control-plane host plan from every host's observation, and keeps the rounds for the plays that follow."""

from __future__ import annotations

import base64
import json
import secrets
from pathlib import Path

from ansible.errors import AnsibleActionFail

from ..plugin_utils import controller, output, state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.state import Record

DOCUMENTS = {"refit_plan_file": "json", "refit_plan_markdown_file": "markdown"}
REPORTS = {"refit_report_file": "json", "refit_report_markdown_file": "markdown"}


class ActionModule(Launcher):
    def act(self) -> Result:
        own = self._task_vars
        playing = set(own["ansible_play_hosts_all"])
        hosts = [host for host in own["groups"]["all"] if host in playing]
        first: Record = {"rounds": [], "hosts": hosts, "reports": {}, "course": None}
        self._run: Record = state.read("run") if "_refit_round" in own else first
        played = len(self._run["rounds"])
        try:
            answer = self._plan({host: state.read("host", host) for host in hosts})
        except AnsibleActionFail as error:
            answer = {"stop": str(error)}
        except OSError as error:
            answer = {"stop": f"A file of the plan or of the report cannot be used: {error}"}
        # The last play fails the run, when it has released the lock.
        self._run |= {"stop": answer.pop("stop", ""), "begins": answer.pop("begins", False)}
        self._run["refused"] = answer.pop("refused", False)
        # A plan with which the run ends is shown by the last play, so that it stays on the screen.
        summary, goes_on = answer.pop("summary", None) or [], len(self._run["rounds"]) > played
        output.show(summary if goes_on else [])
        self._run["summary"] = [] if goes_on else summary
        self._run.setdefault("backup_key", secrets.token_hex())
        state.write(self._run, "run")
        writes = any(each["visits"] for each in self._run["rounds"]) and not self._run["stop"]
        serves = bool(state.read("host", str(self._task.delegate_to)).get("serves", True))
        locks = writes and serves and (self._run["begins"] or not self._run.get("id"))
        return answer | {"locks": locks}

    def _plan(self, seen: dict[str, Record]) -> Result:
        observed = [each for each in seen.values() if "observation" in each]
        complete = all(each and "error" not in each for each in seen.values())
        if complete and any("lacks" in each for each in seen.values()):
            title = "Gather the facts that variables refer to, and plan"
            self._add_round({"title": title, "pace": "all-at-once", "observes": list(seen)}, "facts.yml")
            return {}
        if not observed:
            return {"stop": "No host could be compared with its variables. Check that Ansible can reach them."}

        # A relative path starts in the current directory. The approved plan is never overwritten.
        named = next((each for each in observed if each["serves"]), observed[0])["files"]
        files = {name: Path(path).expanduser().resolve() for name, path in named.items()}
        approved, self._run["approved"] = files.pop("refit_approved_plan", None), named.get("refit_approved_plan")
        files = {name: path for name, path in files.items() if path != approved}
        outputs = {kind: files[name] for name, kind in DOCUMENTS.items() if name in files}
        for name, kind in REPORTS.items():
            if name in files and not self._task.check_mode and kind not in self._run["reports"]:
                # A path that cannot be written shows now, and a run that is killed leaves no earlier run's report.
                output.save(files[name], "")
                self._run["reports"][kind] = str(files[name])
        if not complete:
            return {"stop": "Not every host could be compared with its variables; its task above says why."}
        answer = self.reach(
            "cluster_plan",
            {
                "observations": [each["observation"] for each in observed],
                "unreachable": [host for host, each in seen.items() if each.get("unreachable")],
                "limited": "ansible_limit" in self._task_vars,
                "kuberefit": controller.actor()["kuberefit"],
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
            output.save(outputs[kind], document)
        self._run["course"] = answer.pop("course")
        for each in answer.pop("rounds") or ():
            self._add_round(each, "visit.yml" if "visits" in each else "plan.yml")
        return answer

    def _add_round(self, planned: Record, tasks: str) -> None:
        visits: dict[str, Record] = {}
        for each in planned.get("visits", []):
            # In a relayed round the first host's play makes every host's calls.
            player = next(iter(visits), each["host"]) if planned.get("relayed") else each["host"]
            visit = visits.setdefault(player, {"orders": [], "calls": []})
            own = {"host": each["host"], "order": len(visit["orders"])}
            for call in json.loads(base64.b64decode(each["calls"])):
                who = f"{each['host']} ({call['place']})" if call["place"] else each["host"]
                visit["calls"].append(call | own | {"who": who})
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
                "hosts": {},
            }
            state.write(visit | progress, "visit", len(self._run["rounds"]), host)
        shown = {"title": planned["title"], "pace": planned["pace"], "hosts": hosts or planned["observes"]}
        self._run["rounds"].append(shown | {"tasks": tasks, "visits": bool(visits)})
