"""Makes one call of a restore, and carries the observations, the plan and the backup between the hosts."""

from __future__ import annotations

import base64
import json
import secrets

from ansible.errors import AnsibleActionFail

from ..plugin_utils import controller, state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.variables import Variables


class ActionModule(Launcher):
    def act(self) -> Result:
        own, phase, shared = self._task_vars, self._task.args["phase"], state.read("restore")
        host, groups = own["inventory_hostname"], own["groups"]
        needed = list(dict.fromkeys([*groups["kube_control_plane"], *groups.get("etcd", [])]))
        # A worker has no part in most phases, and none at all if it could not be reached.
        workers_too = ("observe", "kubelet", *(("unpack", "put-back") if own["_refit_rolls_back"] else ()))
        if host not in needed and (
            phase not in workers_too or (phase != "observe" and not state.read("restore", host))
        ):
            return {"skipped": True}
        settings = Variables(own, self._templar, self._loader, {}).options["settings"]
        options = {"phase": phase, "inventory_name": host, "settings": settings, **shared}
        if phase == "observe":
            answer = self.reach("etcd_restore", options | {"dead": controller.dead_runs()})
            if answer.pop("away", False) and host not in needed:
                advice = "Restart its kubelet when it is back, and run upgrade_cluster"
                return {"warnings": [f"{host} cannot be reached, and is left as it is. {advice}."]}
            state.write({"observation": answer.pop("observation", None)}, "restore", host)
            return answer
        if phase == "plan":
            return self._plan(options | {"rolls_back": own["_refit_rolls_back"]} | controller.actor(), needed)
        return {"skipped": True} if self._task.check_mode or not shared else self._carry(phase, host, options)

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
        answer.pop("plan", None)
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
