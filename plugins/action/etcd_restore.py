"""Makes one call of a restore, and carries the observations, the plan and the backup between the hosts.

A host's failure is kept for the last task, which states it once however many hosts share it.
"""

from __future__ import annotations

import base64
import json
import secrets

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError

from ..plugin_utils import controller, output, state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.variables import Variables

UNTOUCHED = "Nothing that runs was changed."
DOWN = "The control plane may be down. Remove the cause, and run this playbook again."
RESTORED = "The data is restored, and the control plane is running."
# What a phase does, and how its failure leaves the cluster.
PHASES = {
    "observe": ("reading the hosts", UNTOUCHED),
    "plan": ("planning", UNTOUCHED),
    "export": ("fetching the backup", UNTOUCHED),
    "unpack": ("unpacking the backup", UNTOUCHED),
    "stop": ("stopping the control plane", DOWN),
    "exchange": ("exchanging etcd's data", DOWN),
    "put-back": ("putting the earlier binaries and files back", DOWN),
    "start-etcd": ("starting etcd", DOWN),
    "start": ("starting the control plane", DOWN),
    "record": ("writing the history", f"{RESTORED} Restart every kubelet, and run upgrade_cluster."),
    "kubelet": ("restarting the kubelets", f"{RESTORED} Repair those kubelets, and run upgrade_cluster."),
}
LONGEST_HOST_LIST = 12


class ActionModule(Launcher):
    def act(self) -> Result:
        own, phase = self._task_vars, self._task.args["phase"]
        if phase == "report":
            return self._report()
        host, groups = own["inventory_hostname"], own["groups"]
        needed = list(dict.fromkeys([*groups["kube_control_plane"], *groups.get("etcd", [])]))
        is_worker = host not in needed and phase != "plan"
        workers_too = ("observe", "kubelet", *(("unpack", "put-back") if own["_refit_rolls_back"] else ()))
        if is_worker and (phase not in workers_too or state.read("restore-failure", host)):
            return {"skipped": True}
        # The phase in which a host fails still runs on the others.
        if state.read("restore-stop").get("phase", phase) != phase:
            return {"skipped": True}
        try:
            answer = self._run_phase(phase, host, needed)
        except AnsibleConnectionFailure as error:
            self._connection._shell.tmpdir = None
            answer = {"failed": True, "msg": f"Ansible cannot reach it: {error}"}
        except AnsibleError as error:
            answer = {"failed": True, "msg": str(error)}
        if not answer.get("failed"):
            return answer
        state.write({"phase": phase, "reason": str(answer.get("msg"))}, "restore-failure", host)
        # No worker may keep the control plane down. While it fetches, there is still time to repair it.
        if not is_worker or phase == "unpack":
            state.write({"phase": phase}, "restore-stop")
        return {"msg": "it has failed here; the last task says why"}

    def _run_phase(self, phase: str, host: str, needed: list[str]) -> Result:
        own = self._task_vars
        if self._task.check_mode and phase not in ("observe", "plan"):
            return {"skipped": True}
        settings = Variables(own, self._templar, self._loader, {}).options["settings"]
        options = {"phase": phase, "inventory_name": host, "settings": settings, **state.read("restore")}
        if phase == "observe":
            answer = self.call("etcd_restore", options | {"dead": controller.dead_runs()})
            state.write({"observation": answer.pop("observation", None)}, "restore", host)
            return answer
        if phase == "plan":
            return self._plan(options | {"rolls_back": own["_refit_rolls_back"]} | controller.actor(), needed)
        return self._carry(phase, host, options)

    def _plan(self, options: Result, needed: list[str]) -> Result:
        seen = {host: state.read("restore", host).get("observation") for host in needed}
        if missing := [host for host in needed if not seen[host]]:
            advice = "Run without --limit, and take a host that is gone for good out of the inventory"
            raise AnsibleActionFail(
                f"A restore needs every control-plane and etcd host, and lacks {', '.join(missing)}. {advice}."
            )
        if "ansible_limit" in self._task_vars:
            raise AnsibleActionFail("A restore needs every node, so run it without --limit.")
        answer = self.call("etcd_restore", options | {"observations": list(seen.values())})
        if not answer.get("failed"):
            state.write({"plan": answer.pop("plan"), "key": secrets.token_hex()}, "restore")
            state.write({"lines": answer.pop("outcome")}, "restore-outcome")
            output.show([*answer.pop("summary"), *self._workers_left("observe")])
        return answer

    def _carry(self, phase: str, host: str, options: Result) -> Result:
        plan, kept = json.loads(base64.b64decode(options["plan"])), state.directory() / "etcd.db"
        if phase == "export" and host != plan["Holder"]:
            return {"skipped": True}
        if phase == "export" or (phase == "unpack" and host in plan["Members"]):
            options["path"] = self._connection._shell.join_path(self._make_tmp_path(), "etcd.db")
            if phase == "unpack":
                self._transfer_file(str(kept), options["path"])
        options |= {"typed": self._task.args.get("typed"), "archive": state.read("archives").get(host)}
        answer = self.call("etcd_restore", options)
        if phase == "export" and not answer.get("failed"):
            self._connection.fetch_file(options["path"], str(kept))
            state.write(answer.pop("archives"), "archives")
        return answer

    def _report(self) -> Result:
        job = "rollback" if self._task_vars["_refit_rolls_back"] else "restore"
        if phase := state.read("restore-stop").get("phase"):
            doing, left = PHASES[phase]
            output.show([f"The {job} failed while {doing}.", *self._reasons(phase), left])
            return {"failed": True, "msg": f"The {job} did not finish; the lines above say why."}
        if self._task.check_mode:
            output.show(["This was a preview, and nothing was changed."])
            return {}
        output.show([*state.read("restore-outcome")["lines"], *self._workers_left("observe", "put-back", "kubelet")])
        if self._reasons("put-back", "kubelet"):
            return {"failed": True, "msg": f"The {job} did not finish on every worker; the lines above say why."}
        return {}

    def _workers_left(self, *phases: str) -> list[str]:
        if not (reasons := self._reasons(*phases)):
            return []
        advice = ["Repair each, restart its kubelet, and run upgrade_cluster."]
        if self._task_vars["_refit_rolls_back"]:
            advice.append("Its kubelet may not have gone back, and must not be newer than the API servers.")
        return ["", "These workers are left out:", *reasons, *advice]

    def _reasons(self, *phases: str) -> list[str]:
        """Returns each reason once, after the hosts that share it."""
        hosts: dict[str, list[str]] = {}
        for host in self._task_vars["ansible_play_hosts_all"]:
            if (failure := state.read("restore-failure", host)).get("phase") in phases:
                hosts.setdefault(failure["reason"].strip(), []).append(host)
        lines = []
        for reason, names in hosts.items():
            more = len(names) - LONGEST_HOST_LIST
            shown = ", ".join(names[:LONGEST_HOST_LIST]) + (f" and {more} more" if more > 0 else "")
            # A plan is the whole cluster's, whichever host makes it.
            lines += [f"  {line}" for line in (reason if phases == ("plan",) else f"{shown}: {reason}").splitlines()]
        return lines
