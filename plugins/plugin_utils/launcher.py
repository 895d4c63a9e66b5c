"""Runs a module through the launcher, and uploads the binary to a host that lacks it."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import Any

from ansible.constants import config
from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from .binaries import ARCHITECTURES, Binaries, BuildError

LAUNCHER = "kuberefit.kubeadm.launcher"
CACHE_VARIABLE = "refit_module_cache_dir"

Result = dict[str, Any]


class Launcher(ActionBase):
    """What the collection's action plugins have in common."""

    _supports_check_mode = True

    @abstractmethod
    def act(self) -> Result: ...

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> Result:
        if self._task.check_mode:
            # An async job would leave files on the host.
            self._task.async_val = 0
        super().run(tmp, task_vars)
        self._task_vars = task_vars or {}
        self._binaries = Binaries(Path(config.get_config_value("ANSIBLE_HOME"), "kuberefit", "builds").expanduser())
        try:
            return {"changed": False} | self.act()
        except (BuildError, OSError) as error:
            raise AnsibleActionFail(str(error)) from None
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def reach(self, module: str, options: dict[str, Any]) -> Result:
        """Is call, but a host that cannot be reached is a failure marked "away", so that Ansible keeps the host."""
        try:
            answer = self.call(module, options)
            self._remove_tmp_path(self._connection._shell.tmpdir)
        except AnsibleConnectionFailure as error:
            self._connection._shell.tmpdir = None
            return {"failed": True, "away": True, "msg": str(error)}
        return answer

    def call(self, module: str, options: dict[str, Any]) -> Result:
        result = self._launch(module, options)
        arch = result.get("kuberefit_needs")
        if arch is None:
            return result
        # The answer comes from the host, and is about to become part of a path on the controller.
        if arch not in ARCHITECTURES:
            raise AnsibleActionFail(f"The host asked for modules for an unknown architecture: {arch!r}")
        binary = self._binaries.find_or_build(ARCHITECTURES[ARCHITECTURES.index(arch)], Display().display)

        shell = self._connection._shell
        if shell.tmpdir is None:
            self._make_tmp_path()
        upload = shell.join_path(shell.tmpdir, "kuberefit.gz")
        self._transfer_file(str(binary.archive), upload)
        self._fixup_perms2([shell.tmpdir, upload])
        return self._launch(module, options, upload=upload)

    def _launch(self, module: str, options: dict[str, Any], upload: str = "", background: bool = False) -> Result:
        builds = (f"{arch}:{b.sha256}:{b.size}" for arch in ARCHITECTURES if (b := self._binaries.find(arch)))
        settings = {
            "KUBEREFIT_MODULE": module,
            "KUBEREFIT_BINARIES": " ".join(builds),
            "KUBEREFIT_CACHE_DIR": self._cache_dir(),
            "KUBEREFIT_UPLOAD": upload,
            "KUBEREFIT_CHECK": "yes" if self._task.check_mode else "",
        }
        environment = self._task.environment
        self._task.environment = [*(environment or []), settings]
        try:
            # This call brings become, check mode and no_log, and marks the result as never to be templated.
            result: Result = self._execute_module(
                module_name=LAUNCHER,
                module_args=dict(options),
                task_vars=self._task_vars,
                wrap_async=background,
            )
        finally:
            self._task.environment = environment
        return result

    def _cache_dir(self) -> str:
        """Returns the setting of the host that the module runs on, or "" for the launcher's default."""
        variables = self._task_vars
        if self._task.delegate_to:
            variables = variables.get("ansible_delegated_vars", {}).get(self._task.delegate_to, variables)
        if not variables.get(CACHE_VARIABLE):
            return ""
        templar = self._templar.copy_with_new_env(available_variables=variables)
        return str(templar.template(variables[CACHE_VARIABLE]) or "")
