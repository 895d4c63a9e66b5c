"""Reports what was done, releases the lock, and says which host the run fails on."""

from __future__ import annotations

import shlex
from pathlib import Path

from ..plugin_utils import controller, output, state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.state import Record

LOST = {"step": "a hook or a prompt", "cause": "A task has failed, or Ansible has lost the host, as shown above."}


class ActionModule(Launcher):
    def act(self) -> Result:
        run = state.read("run")
        if self._task.check_mode and not run["summary"] and not run["stop"]:
            run["stop"] = "The preview has run out of plays before it had a plan; preview fewer minor versions."
        progress = self._progress(run)
        state.clear()
        output.show(run.get("summary", []))
        if self._task.check_mode and run.get("summary"):
            output.show(["", "This was a preview, and nothing was changed."])
        failures, answer = progress["failures"], Result()
        stop = "The run did not finish; the text above says why." if failures or progress["left"] else ""
        # A plan that has just been shown has said all there is, unless a file is to have it too.
        has_news = any(each["done"] for each in progress["hosts"]) or bool(stop and not run["refused"])
        if has_news or run.get("id") or run["reports"]:
            options = {"course": run.get("course"), "run_id": run.get("id"), "progress": progress}
            answer = self.reach("run_finish", options | {"kuberefit": controller.actor()["kuberefit"]})
        warnings = answer.get("warnings", [])
        if answer.get("failed"):
            output.show(f"{each.get('host', 'The run')}: {each['cause']}" for each in failures)
            warnings = [f"There is no report, and any lock is left to expire: {answer.get('msg')}"]
        elif answer:
            output.show(answer["summary"] if has_news else [])
            stop = answer["msg"]
            if run.get("id") and not warnings:
                controller.forget(run["id"])
            for kind, path in run["reports"].items():
                output.save(path, answer["documents"][kind])
        elif run["refused"]:
            stop = "Refused, and nothing in the cluster was changed; the text above says why."
        playing = self._task_vars["ansible_play_hosts"]
        failed = [each["host"] for each in failures if each.get("host") in playing]
        return {"warnings": warnings, "stop": stop, "blamed": [*failed, playing[0]][:1] if stop else []}

    def _progress(self, run: Record) -> Record:
        rounds = list(enumerate(run["rounds"]))
        visits = [visit for _, visit in state.visits(rounds)]
        hosts: dict[str, Record] = {}
        for host, own in (item for visit in visits for item in visit["hosts"].items()):
            total = hosts.setdefault(host, {"host": host, "seconds": 0, "done": []})
            total["seconds"] += own["seconds"]
            total["done"] += own["done"]
        failures = [visit.get("failure", LOST) | {"host": state.at_host(visit)} for visit in state.broken_visits(run)]
        errors = ((host, state.read("host", host).get("error")) for host in run["hosts"])
        unread = [{"host": host, "cause": error} for host, error in errors if error]
        left = [{"title": each["title"], "hosts": state.unfinished(number, each)} for number, each in rounds]
        return {
            "hosts": [hosts[host] for host in run["hosts"] if host in hosts],
            "failures": failures + (unread or [{"cause": run["stop"]}] if run["stop"] else []),
            "stopped": next((visit["stopped"] for visit in visits if visit.get("stopped")), ""),
            "left": [each for each in left if each["hosts"]],
            "command": self._command(run),
        }

    def _command(self, run: Record) -> str:
        """Leaves out the other options, since an extra variable may be a secret."""
        words = ["ansible-playbook"]
        for source in map(Path, self._task_vars["ansible_inventory_sources"]):
            words += ["-i", str(source.relative_to(Path.cwd()) if source.is_relative_to(Path.cwd()) else source)]
        limit = ["--limit", self._task_vars["ansible_limit"]] if "ansible_limit" in self._task_vars else []
        approval = ["-e", f"refit_approved_plan={shlex.quote(run['approved'])}"] if run.get("approved") else []
        return shlex.join([*words, "kuberefit.kubeadm.upgrade_cluster", *limit, *approval])
