"""Takes the cluster's lock, and leaves a process behind that renews it for as long as the run lasts.

No task can do that: a prompt, a hook or a worker's restart may take any time, and has no credential for the lock.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

from ..plugin_utils import state
from ..plugin_utils.launcher import Launcher, Result

# A tenth of the lock's lifetime.
RENEWAL_SECONDS = 10


class ActionModule(Launcher):
    def act(self) -> Result:
        run, answer = state.read("run"), dict[str, object]()
        if run.get("stop"):
            return {"skipped": True}
        if not run.get("id"):
            owner = f"{os.environ.get('USER', '')} with {self._task_vars.get('inventory_dir') or 'an inventory'}"
            answer = self.reach("cluster_lock", {"course": run["course"], "owner": owner})
            if answer.get("failed"):
                state.write(run | {"stop": answer["msg"], "course": None}, "run")
                return {"msg": "the lock could not be taken"}
            run["id"] = answer["run_id"]
            state.write(run, "run")
        controller = os.getppid()
        if os.fork() == 0:
            try:
                self._keep(controller, {"course": run["course"], "run_id": run["id"]})
            finally:
                os._exit(0)
        return answer | {"run_id": run["id"]}

    def _keep(self, controller: int, options: dict[str, str]) -> None:
        # Whoever reads Ansible's output must not wait for this process, nor get any of its own.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in list(Path("/dev/fd").iterdir()):
            os.dup2(nowhere, int(descriptor.name))
        while True:
            time.sleep(RENEWAL_SECONDS)
            if state.read("run").get("id") != options["run_id"]:
                return
            try:
                os.kill(controller, 0)
            except ProcessLookupError:
                # It was killed, and left the hosts' desired states on the disk.
                state.clear()
                return
            # A host that reboots is tried again, and another keeps the lock meanwhile.
            with suppress(Exception):
                self.reach("cluster_lock", options)
