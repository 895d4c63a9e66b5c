"""Reports what was done, releases the lock, and says which hosts the run fails on."""

from __future__ import annotations

from ..plugin_utils import controller, state
from ..plugin_utils.launcher import Launcher, Result


class ActionModule(Launcher):
    def act(self) -> Result:
        run, answer = state.read("run"), dict[str, object]()
        visits = list(state.visits(enumerate(run["rounds"])))
        broken = state.broken(run)
        left = [{"title": each["title"], "hosts": state.unfinished(n, each)} for n, each in enumerate(run["rounds"])]
        left = [each for each in left if each["hosts"]]
        state.clear()
        if visits and run["course"]:
            done = [step for _, visit in visits for step in visit["done"]]
            options = {"course": run["course"], "run_id": run.get("id"), "done": done, "unfinished": broken}
            options["left"] = left
            options["rolled_back"] = [visit["rolled_back"] for _, visit in visits if visit.get("rolled_back")]
            options["stopped"] = next((visit["stopped"] for _, visit in visits if visit.get("stopped")), "")
            answer = self.reach("run_finish", options)
            if run.get("id") and not answer.get("failed") and not answer.get("warnings"):
                controller.forget(run["id"])
        warnings = [f"There is no report, and the lock is left to expire: {answer.get('msg')}"]
        hosts = broken or sorted({host for each in left for host in each["hosts"]})
        unfinished = f"The run did not finish on {', '.join(hosts)}." if hosts else ""
        stop = run["stop"] or answer.get("stop") or unfinished
        playing = self._task_vars["ansible_play_hosts"]
        return {
            "summary": answer.get("summary") or [],
            "warnings": warnings if answer.get("failed") else answer.get("warnings", []),
            "stop": stop,
            "blamed": ([host for host in broken if host in playing] or playing[:1]) if stop else [],
        }
