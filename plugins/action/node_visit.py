"""Makes one call of a host's visit, and notes how far the visit is."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ..plugin_utils import controller, output, progress, state
from ..plugin_utils.launcher import Launcher, Result

# sshd allows ten sessions on a connection, and each further one would log in anew.
FORKS_PER_CONNECTION = 6
REBOOT_POLL_SECONDS = 2


class ActionModule(Launcher):
    def act(self) -> Result:
        controller.end_with_the_playbook()
        own = self._task_vars
        host, number, run = own["inventory_hostname"], int(own["_refit_round"]), state.read("run")
        visit = state.read("visit", number, host)
        if not visit:  # The round observes, and has failed on this host.
            state.write(run | {"stop": f"{host} could not be compared with its variables; its task says why."}, "run")
            return {}
        options = {
            "order": visit["orders"][0],
            "run_id": run.get("id"),
            "backup_key": run["backup_key"],
            "lost": sorted(set(own["ansible_play_hosts_all"]) - set(own["ansible_play_hosts"])),
            "attempts": visit.get("attempts", 0),
        }
        if self._task.delegate_to != host:
            self._share_connections(run.get("id"), visit["rank"])
        if "call" not in self._task.args:
            state.write(visit | {"begun": True}, "visit", number, host)
            is_queued = run["rounds"][number]["pace"] == "window"
            return self.reach("node_visit", options | {"parts": ["abandon"]}) if is_queued else {}

        index = int(self._task.args["call"])
        # A loop goes on after an item has failed, or has ended in waiting.
        if index != visit["next"] or visit.get("stopped"):
            return {"skipped": True}
        call = visit["calls"][index]
        visit |= {"begun": True, "between": {}}
        state.write(visit, "visit", number, host)
        same_order = index > 0 and visit["calls"][index - 1]["order"] == call["order"]
        options |= {"order": visit["orders"][call["order"]], "workloads": visit["workloads"] if same_order else None}
        sealed = {} if call["delegated"] else state.read("host", call["host"])["sealed"]
        options |= sealed | {"parts": call["parts"]}
        # Where the task has no name of its own, a line says that the host has begun.
        if call["place"] and (visit["name"] or not visit["alone"]) and not visit.get("waits"):
            output.show([f"{call['who']}: {call['title']}"])
        began = time.time()
        with progress.narrate(self._connection, call["who"], call["title"]) as options["waits_file"]:
            if "backup" in call:
                answer = self._back_up(call, options)
            else:
                answer = self._reach_within(call.get("patience", 0), options)
        if "archive" in answer:
            state.write({"sealed": answer.pop("archive")}, "archive", call["host"])

        # Prompts and hooks count towards a host's time, and its wait for a turn does not.
        own_time = visit["hosts"].setdefault(call["host"], {"seconds": 0, "done": []})
        since = visit["ended"] if same_order else began
        visit["ended"] = time.time()
        own_time["seconds"] += max(0, visit["ended"] - since - answer.pop("queued_seconds", 0))
        own_time["done"] += answer.pop("done", None) or []
        visit["workloads"] = answer.pop("workloads", options["workloads"])
        waiting, visit["stopped"] = answer.pop("waiting", False), answer.pop("stopped", False) and answer["msg"]
        visit["waits"] = waiting
        if answer.get("failed"):
            visit["failure"] = answer.pop("failure", {"step": call["title"], "cause": answer.get("msg", "")})
            shown = {key: answer[key] for key in ("failed", "changed", "warnings", "steps", "away") if key in answer}
            answer = shown | {"msg": "The report at the end of the run says why."}
        if answer.pop("away", False) and not call["delegated"]:
            state.write({"unreachable": True}, "host", call["host"])
        if waiting:
            visit |= {"attempts": options["attempts"] + 1, "between": {"prompt": "", "hooks": []}}
        elif not answer.get("failed") and not visit["stopped"]:
            visit["next"] += 1
            if call.get("prompt") or call.get("hooks"):
                visit["between"] = {"prompt": call.get("prompt", ""), "hooks": call.get("hooks", [])}
        state.write(visit, "visit", number, host)
        return answer | {"skipped": True} if visit["stopped"] or waiting else answer

    def _back_up(self, call: dict[str, Any], options: dict[str, Any]) -> Result:
        """Brings the host the others' files, and fetches the whole backup unless the controller has it."""
        archives = (state.read("archive", host) for host in state.read("run")["hosts"])
        options["archives"] = [archive["sealed"] for archive in archives if archive]
        copy = Path(call.get("copy_to", ""), call["backup"]).expanduser() / "backup.tar"
        if "copy_to" not in call or copy.is_file():
            return self.reach("node_visit", options)
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        remote = self._connection._shell.join_path(self._make_tmp_path(), copy.name)
        answer = self.call("node_visit", options | {"export": remote})
        if not answer.get("failed") and not answer["stopped"]:
            partial = copy.with_suffix(".partial")
            self._connection.fetch_file(remote, str(partial))
            partial.chmod(0o600)
            partial.replace(copy)
        return answer

    def _reach_within(self, seconds: int, options: dict[str, Any]) -> Result:
        """With any seconds, it tries until the host has rebooted. One that is going down can fail in any way."""
        deadline = time.monotonic() + seconds
        while True:
            if seconds:
                time.sleep(REBOOT_POLL_SECONDS)
                with suppress(AnsibleError):
                    self._connection.reset()
            answer = self.reach("node_visit", options)
            if answer.pop("back", False) or not seconds:
                return answer
            if time.monotonic() > deadline:
                problem = f"did not come back within {seconds} s of its reboot (refit_reboot_timeout)"
                advice = "It stays cordoned. Look at its console, and run again"
                answer.pop("failure", None)
                return answer | {"msg": f"The host {problem}. {advice}.\nThe last attempt: {answer.get('msg')}"}

    def _share_connections(self, run: str | None, rank: int) -> None:
        """Spreads the workers' calls over several connections, unless the operator has chosen the socket."""
        lane = rank % -(-int(self._task_vars["ansible_forks"]) // FORKS_PER_CONNECTION)
        if lane and self._connection.transport == "ssh" and not self._connection.get_option("control_path"):
            self._connection.set_option("control_path", f"%(directory)s/{run}-{lane}")
