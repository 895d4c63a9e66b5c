"""Runs any module of the collection through the launcher, and uploads the binary to a host that lacks it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.constants import config
from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils.binaries import ARCHITECTURES, Binaries, BuildError

LAUNCHER = "kuberefit.kubeadm.launcher"
CACHE_VARIABLE = "refit_module_cache_dir"

Result = dict[str, Any]


class ActionModule(ActionBase):
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> Result:
        if self._task.check_mode:
            # An async job would leave files on the host.
            self._task.async_val = 0
        super().run(tmp, task_vars)
        self._task_vars = task_vars or {}
        self._binaries = Binaries(Path(config.get_config_value("ANSIBLE_HOME"), "kuberefit", "builds").expanduser())

        try:
            module = self._module_name()
            if not self._task.async_val or self._connection.has_native_async:
                return self._launch_or_upload(module)
            # A background job cannot ask for the binary, so the cache is filled beforehand.
            prepared = self._launch_or_upload(module="")
            return prepared if prepared.get("failed") else self._launch(module, background=True)
        except (BuildError, OSError) as error:
            raise AnsibleActionFail(str(error)) from None
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _module_name(self) -> str:
        # The task's resolved_action would be shorter, but on ansible-core 2.17 it names this plugin.
        found = self._shared_loader_obj.module_loader.find_plugin_with_context(
            self._task.action, collection_list=self._task.collections
        )
        if not found.resolved:
            raise AnsibleActionFail(f"{self._task.action} is internal: call one of the collection's modules.")
        return str(found.resolved_fqcn).rpartition(".")[2]

    def _launch_or_upload(self, module: str) -> Result:
        result = self._launch(module)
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
        return self._launch(module, upload=upload)

    def _launch(self, module: str, upload: str = "", background: bool = False) -> Result:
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
                module_args=dict(self._task.args) if module else {},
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
