"""Evaluates a host's variables, has the host compare itself with them, and keeps the answer for the planner."""

from __future__ import annotations

import base64
import json
import secrets
from typing import Any

from ansible.errors import AnsibleError

from ..plugin_utils import downloads, progress, state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.variables import Variables

FILES = (
    "refit_plan_file",
    "refit_plan_markdown_file",
    "refit_approved_plan",
    "refit_report_file",
    "refit_report_markdown_file",
)


class ActionModule(Launcher):
    def act(self) -> Result:
        """A failure is kept for the end of the run, which states it once for all the hosts that share it."""
        host = self._task_vars["inventory_hostname"]
        try:
            with progress.narrate(self._connection, host, "compare the host, and fetch and try any new binaries"):
                answer = self._observe()
        except AnsibleError as error:
            answer = {"failed": True, "msg": str(error)}
        if not answer.get("failed"):
            return answer
        state.write({"error": answer.get("msg")}, "host", host)
        return {"skipped": True, "warnings": answer.get("warnings", [])}

    def _observe(self) -> Result:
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
        if "needs" in answer:
            pushed, warnings = self._push(json.loads(base64.b64decode(answer["needs"])))
            answer = self.reach("node_observe", options | variables.options | {"pushed": pushed})
            answer["warnings"] = [*answer.get("warnings", []), *warnings]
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
                "files": {name: settings[name] for name in FILES if settings.get(name)},
            }
            state.write(seen, "host", host)
        return answer

    def _push(self, requests: list[dict[str, Any]]) -> tuple[str, list[str]]:
        """Returns the host's directory with the files. One that the controller cannot fetch is left to the host."""
        directory, warnings = str(self._make_tmp_path()), []
        for request in requests:
            try:
                path, checksum = downloads.fetch(request)
            except Exception as error:  # An error's text may quote the address, and with it a password.
                reason = getattr(error, "reason", None) or (
                    error if type(error) is ValueError else type(error).__name__
                )
                warnings.append(f"The controller cannot fetch {request['Name']} ({reason}), so the hosts try to.")
                continue
            self._transfer_file(str(path), f"{directory}/{path.name}")
            self._transfer_data(f"{directory}/{path.name}.sha256", checksum)
        return directory, warnings
