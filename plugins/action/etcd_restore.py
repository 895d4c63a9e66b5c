"""Makes one call of a restore, and carries the observations, the plan and the snapshot between the hosts."""

from __future__ import annotations

import base64
import json

from ansible.errors import AnsibleActionFail

from ..plugin_utils import state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.variables import Variables


class ActionModule(Launcher):
    def act(self) -> Result:
        own, phase = self._task_vars, self._task.args["phase"]
        host, parcel = own["inventory_hostname"], state.read("restore").get("plan")
        settings = Variables(own, self._templar, self._loader, {}).options["settings"]
        options = {"phase": phase, "inventory_name": host, "settings": settings, "plan": parcel}
        if phase == "observe":
            answer = self.call("etcd_restore", options)
            state.write({"observation": answer.pop("observation", None)}, "restore", host)
            return answer
        if phase == "plan":
            return self._plan(options)
        if self._task.check_mode or not parcel:
            return {"skipped": True}
        plan, kept = json.loads(base64.b64decode(parcel)), state.directory() / "etcd.db"
        if (phase == "export" and host != plan["Holder"]) or (phase == "unpack" and host not in plan["Members"]):
            return {"skipped": True}
        if phase in ("export", "unpack"):
            options["path"] = self._connection._shell.join_path(self._make_tmp_path(), "etcd.db")
        if phase == "unpack":
            self._transfer_file(str(kept), options["path"])
        answer = self.call("etcd_restore", options)
        if phase == "export" and not answer.get("failed"):
            self._connection.fetch_file(options["path"], str(kept))
        return answer

    def _plan(self, options: Result) -> Result:
        groups = self._task_vars["groups"]
        hosts = dict.fromkeys([*groups["kube_control_plane"], *groups.get("etcd", [])])
        seen = {host: state.read("restore", host).get("observation") for host in hosts}
        if missing := [host for host in hosts if not seen[host]]:
            advice = "Run without --limit, and take a host that is gone for good out of the inventory"
            raise AnsibleActionFail(
                f"A restore needs every control-plane and etcd host, and lacks {', '.join(missing)}. {advice}."
            )
        answer = self.call("etcd_restore", options | {"observations": list(seen.values())})
        if not answer.get("failed"):
            state.write({"plan": answer["plan"]}, "restore")
        answer.pop("plan", None)
        return answer
