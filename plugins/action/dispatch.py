"""Runs one of the collection's public modules."""

from __future__ import annotations

from ansible.errors import AnsibleActionFail

from ..plugin_utils.launcher import Launcher, Result


class ActionModule(Launcher):
    _supports_async = True

    def act(self) -> Result:
        module, options = self._module_name(), dict(self._task.args)
        if not self._task.async_val or self._connection.has_native_async:
            return self.call(module, options)
        # A background job cannot ask for the binary, so the cache is filled beforehand.
        prepared = self.call("", {})
        return prepared if prepared.get("failed") else self._launch(module, options, background=True)

    def _module_name(self) -> str:
        # The task's resolved_action would be shorter, but on ansible-core 2.17 it names this plugin.
        found = self._shared_loader_obj.module_loader.find_plugin_with_context(
            self._task.action, collection_list=self._task.collections
        )
        if not found.resolved:
            raise AnsibleActionFail(f"{self._task.action} is internal: call one of the collection's modules.")
        return str(found.resolved_fqcn).rpartition(".")[2]
