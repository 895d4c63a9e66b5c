"""Takes the cluster's lock, and leaves a process behind that renews it for as long as the run lasts.

No task can do that: a prompt, a hook or a worker's restart may take any time, and has no credential for the lock.
"""

from __future__ import annotations

import os
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..plugin_utils import controller, output, state
from ..plugin_utils.launcher import Launcher, Result

# A tenth of the lock's lifetime.
RENEWAL_SECONDS = 10


class ActionModule(Launcher):
    def act(self) -> Result:
        own = {"run_id": secrets.token_hex(5), "dead": controller.dead_runs()} | controller.actor()
        if action := self._task.args.get("action"):
            return self._control(own | {"action": action})
        run = state.read("run")
        if run.get("stop"):
            return {"skipped": True}
        options = {"course": run["course"], "run_id": run.get("id") or own["run_id"]}
        with controller.announce(options["run_id"]) as alive:
            if not run.get("id") or run.pop("begins", False):
                answer = self.reach("cluster_lock", own | options | {"action": "take"})
                if answer.get("failed"):
                    state.write(run | {"stop": answer["msg"], "course": run.get("id") and run["course"]}, "run")
                    return {"msg": "the lock could not be taken"}
                run |= {"id": options["run_id"], "begins": False}
            keepers = run.setdefault("keepers", [])
            is_kept, playbook = self._task.delegate_to in keepers, os.getppid()
            keepers.append(self._task.delegate_to)
            state.write(run, "run")
            if not is_kept and os.fork() == 0:
                try:
                    self._keep(playbook, options | {"action": "renew"}, alive.fileno())
                finally:
                    os._exit(0)
        return {"run_id": run["id"]}

    def _control(self, options: dict[str, Any]) -> Result:
        """The task loops over the control-plane hosts, and the first that can be reached does the work."""
        if state.read("control"):
            return {"skipped": True}
        answer = self.reach("cluster_lock", options)
        if answer.pop("away", False):
            return {"skipped": True, "msg": answer["msg"]}
        state.write({"done": True}, "control")
        output.show([] if answer.get("failed") else [answer.pop("msg")])
        return answer

    def _keep(self, playbook: int, options: dict[str, Any], alive: int) -> None:
        # Whoever reads Ansible's output must not wait for this process, nor get any of its own.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
            if descriptor != alive:
                os.dup2(nowhere, descriptor)

        def watch() -> None:
            try:
                while state.read("run").get("id") == options["run_id"]:
                    os.kill(playbook, 0)
                    time.sleep(controller.POLL_SECONDS)
            except ProcessLookupError:
                # It was killed, and left the hosts' desired states on the disk.
                state.clear()
            finally:
                os._exit(0)

        threading.Thread(target=watch).start()
        while True:
            time.sleep(RENEWAL_SECONDS)
            # A host that reboots is tried again, and another keeps the lock meanwhile.
            with suppress(Exception):
                self.reach("cluster_lock", options)
