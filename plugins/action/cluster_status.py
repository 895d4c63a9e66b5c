"""Has every host tell of itself, and then one of them read the cluster and word the report."""

from __future__ import annotations

import json

from ansible.errors import AnsibleActionFail, AnsibleError

from ..plugin_utils import controller, output, state
from ..plugin_utils.launcher import Launcher, Result
from ..plugin_utils.variables import Variables

# The host with the lowest rank makes the report. The module ranks those that answer.
NO_ANSWER = 100


class ActionModule(Launcher):
    def act(self) -> Result:
        return self._report() if self._task.args["part"] == "report" else self._read_host()

    def _read_host(self) -> Result:
        own = self._task_vars
        options = {"part": "host", "inventory_name": own["inventory_hostname"], "groups": own["group_names"]}
        try:
            variables = Variables(own, self._templar, self._loader, {})
        except AnsibleError as error:
            answer: Result = {"failed": True, "msg": str(error)}
        else:
            lacks = variables.lacking_facts()
            if any(lacks.values()) and not self._task.args.get("has_facts"):
                return {"lacks": lacks, "rank": NO_ANSWER}
            answer = self.reach("cluster_status", options | variables.options | {"assumed": variables.assumed()})
            if "context" in answer:
                variables = Variables(own, self._templar, self._loader, answer["context"])
                answer = self.reach("cluster_status", options | variables.options)
        if answer.get("failed") and not answer.get("away"):
            # A mistake in the variables must not hide what the host runs.
            answer = self.reach("cluster_status", options | {"unusable": str(answer.get("msg"))})
        seen = {"reason": str(answer.get("msg"))} if answer.get("failed") else {"host": json.dumps(answer["host"])}
        state.write(seen, "status", own["inventory_hostname"])
        return {"rank": answer.get("rank", NO_ANSWER)}

    def _report(self) -> Result:
        own = self._task_vars
        playing = set(own["ansible_play_hosts_all"])
        ordered = dict.fromkeys([*own["groups"]["kube_control_plane"], *own["groups"]["all"]])
        seen = {name: state.read("status", name) for name in ordered if name in playing}
        silent = [
            {"name": name, "reason": each.get("reason", "see its failed task above")}
            for name, each in seen.items()
            if "host" not in each
        ]
        if len(silent) == len(seen):
            raise AnsibleActionFail(f"Ansible can read no host. For {silent[0]['name']} it says: {silent[0]['reason']}")
        answer = self.call(
            "cluster_status",
            {
                "part": "report",
                "inventory_name": self._task.delegate_to,
                "hosts": [each["host"] for each in seen.values() if "host" in each],
                "silent": silent,
                "limited": "ansible_limit" in own,
                "dead": controller.dead_runs(),
            },
        )
        output.show(answer.pop("lines", ()))
        return answer
