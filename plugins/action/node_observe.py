"""Evaluates a host's variables, has the host compare itself with them, and keeps the answer for the planner."""

from __future__ import annotations

import json
import secrets

from ..plugin_utils import state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.variables import Variables

PLAN_FILES = ("refit_plan_file", "refit_plan_markdown_file", "refit_approved_plan")


class ActionModule(Launcher):
    def act(self) -> Result:
        own = self._task_vars
        host, is_first = own["inventory_hostname"], "_refit_round" not in own
        state.write({}, "host", host)
        variables = Variables(own, self._templar, self._loader, {})
        lacks = variables.lacking_facts()
        if is_first and any(lacks.values()):
            state.write({"lacks": lacks}, "host", host)
            return {"msg": "its variables refer to facts, which are gathered first"}

        control_plane = [name for name in own["groups"]["kube_control_plane"] if name in own["ansible_play_hosts"]]
        options = {
            "inventory_name": host,
            "key": secrets.token_hex(),
            "groups": own["group_names"],
            "fetch_components": control_plane[:1] == [host],
            "course": None if is_first else state.read("run").get("course"),
        }
        answer = self.reach("node_observe", options | variables.options | {"assumed": variables.assumed()})
        if "context" in answer:
            variables = Variables(own, self._templar, self._loader, answer["context"])
            answer = self.reach("node_observe", options | variables.options)
        if answer.pop("away", False):
            # The plan refuses the host along with everything else that it finds.
            state.write({"unreachable": True}, "host", host)
            return {"msg": answer["msg"]}
        if not answer.get("failed"):
            settings, desired = variables.options["settings"], answer.pop("desired")
            seen = {
                "observation": json.dumps(answer.pop("observation")),
                "sealed": {} if self._task.check_mode else {"desired": desired, "key": options["key"]},
                "serves": answer.pop("serves"),
                "files": {name: settings[name] for name in PLAN_FILES if settings.get(name)},
            }
            state.write(seen, "host", host)
        return answer
