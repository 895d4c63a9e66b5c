"""Evaluates the inventory's variables one by one, so that one which needs Kubespray cannot break the others."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

DOCUMENTATION = """
name: variables
short_description: Collect the variables that kuberefit reads
author: The kuberefit authors
description:
  - Evaluates those of the wanted variables that the current host has.
    It never runs a password lookup, which would create a file.
  - It is a building block of the C(kuberefit.kubeadm.upgrade_cluster) playbook.
options:
  _terms:
    description: The C(variables) result of M(kuberefit.kubeadm.node_info).
    required: true
"""

EXAMPLES = """
- name: Show which variables cannot be evaluated
  ansible.builtin.debug:
    msg: "{{ lookup('kuberefit.kubeadm.variables', info.variables).unresolved }}"
"""

RETURN = """
_raw:
  description:
    - The values in C(settings) and C(overlay); the reasons in C(unresolved); the names of those that only
      Kubespray applies in C(leftovers), and of all others in C(unread); in
      C(needs_facts), whether any refers to a fact that is missing; and in C(linear_hook),
      a hook that needs a linear play.
  type: list
  elements: dict
"""

PASSWORD_LOOKUP = re.compile(r"""\b(?:lookup|query|q)\s*\(\s*['"](?:ansible\.\w+\.)?password['"]""")
TEMPLATE = re.compile(r"\{[{%].*?[}%]\}", re.DOTALL)
NAME = re.compile(r"[A-Za-z_]\w*")
CONNECTION_VARIABLE = re.compile(r"ansible_(?:host|user|port|ssh_\w+|become\w*)")
HOOKS = re.compile(r"refit_hooks_\w+|post_upgrade_hooks")
NEEDS_LINEAR_PLAY = re.compile(r"(?:ansible\.\w+\.)?(?:pause|add_host|throttle)")
ANSIBLES = ("ansible_", "inventory_", "role_", "_")
SWITCHED_OFF = ("false", "no", "off", "0", "", "none", "[]", "{}")


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[dict[str, Any]]:
        if self._templar is None or len(terms) != 1:
            raise AnsibleError("Call this lookup from a template, with the variables result of node_info.")
        wanted, own = terms[0], variables or {}
        self._variables = ChainMap(own, dict(wanted["context"]))
        self._evaluator = self._templar.copy_with_new_env(available_variables=self._variables)
        self._unresolved: dict[str, str] = {}
        self._needs_facts = False

        # Every name of ours is passed on, so that a module can refuse a mistyped one.
        ours = {name for name in own if name.startswith("refit_")}
        settings = self._evaluate_all(ours | set(wanted["settings"]), own)
        overlay = self._evaluate_all(set(wanted["overlay"]), own)
        linear_hooks: list[str] = []
        for name in filter(HOOKS.fullmatch, settings):
            settings[name] = self._find_hooks(name, settings[name])
            linear = [path for path in settings[name] if needs_linear_play(self._read_tasks(name, path))]
            linear_hooks += linear if name != "refit_hooks_before_workers" else []
        self._check_groups(settings.get("refit_window_per_group"))
        self._read_patches(overlay.get("kubeadm_patches"))
        result = {
            "settings": settings,
            "overlay": overlay,
            "unresolved": dict(self._unresolved),
            "needs_facts": self._needs_facts,
            "linear_hook": next(iter(linear_hooks), ""),
        }
        leftover = re.compile(wanted["leftovers"])
        names = {name for name in own if leftover.fullmatch(name)}
        values = self._evaluate_all(names, own)
        result["leftovers"] = sorted(name for name in names if str(values.get(name, True)).lower() not in SWITCHED_OFF)
        read = ours.union(wanted["settings"], wanted["overlay"], names)
        result["unread"] = " ".join(sorted(name for name in own if name not in read and not name.startswith(ANSIBLES)))
        return [result]

    def _evaluate_all(self, names: set[str], own: Mapping[str, Any]) -> dict[str, Any]:
        values = {}
        for name in sorted(names & own.keys()):
            sources = "\n".join(self._templates_behind(name, set()))
            self._needs_facts |= self._lacks_facts(sources)
            if PASSWORD_LOOKUP.search(sources):
                self._unresolved[name] = "it is a password lookup, which could create a file"
                continue
            try:
                value = plain(self._evaluator.template(own[name]))
            except AnsibleError as error:
                self._unresolved[name] = str(error.message).splitlines()[0]
            except Exception as error:
                # From ansible-core 2.19, omit is an exception with no public name.
                if type(error).__name__ != "AnsibleValueOmittedError":
                    raise
            else:
                if not str(value).startswith("__omit_place_holder__"):
                    values[name] = value
        return values

    def _templates_behind(self, name: str, seen: set[str]) -> Iterator[str]:
        """Yields the expressions of a variable and of all that it may refer to, without evaluating any."""
        if name in seen or name in ("hostvars", "vars", "ansible_facts") or name.startswith("_refit"):
            return
        seen.add(name)
        for expression in expressions(self._variables.get(name)):
            yield expression
            for inner in NAME.findall(expression):
                yield from self._templates_behind(inner, seen)

    def _lacks_facts(self, sources: str) -> bool:
        return "ansible_default_ipv4" not in self._variables and any(
            name == "ansible_facts" or (name not in self._variables and not CONNECTION_VARIABLE.fullmatch(name))
            for name in re.findall(r"\bansible_\w+", sources)
        )

    def _find_hooks(self, name: str, files: Any) -> list[str]:
        """Returns absolute paths. A missing file must not come to light with a node drained."""
        start = Path(str(self._variables.get("inventory_dir") or Path.cwd()))
        paths = [
            start / Path(str(file)).expanduser() for file in (files if isinstance(files, list) else [files]) if file
        ]
        for path in paths:
            if not path.is_file():
                raise AnsibleError(
                    f"{name}: {path} is not a file. A relative path starts in the inventory's directory."
                )
        return [str(path) for path in paths]

    def _read_tasks(self, name: str, path: str) -> list[Any]:
        tasks = self._loader.load_from_file(path, cache="none") if self._loader else None
        if not isinstance(tasks, list | None):
            raise AnsibleError(f"{name}: {path} is not a list of tasks.")
        return tasks or []

    def _check_groups(self, limits: Any) -> None:
        """A limit for a mistyped group would hold nothing back."""
        for group in limits if isinstance(limits, dict) else ():
            if group not in self._variables["groups"]:
                raise AnsibleError(f"refit_window_per_group: the inventory has no group {group}.")

    def _read_patches(self, patches: Any) -> None:
        """Adds the controller's files to the older shape of kubeadm_patches."""
        if not isinstance(patches, dict) or str(patches.get("enabled")).lower() in SWITCHED_OFF:
            return
        directory = Path(str(patches.get("source_dir") or f"{self._variables.get('inventory_dir')}/patches"))
        try:
            patches["files"] = {path.name: path.read_text() for path in directory.iterdir() if path.is_file()}
        except (OSError, UnicodeError) as error:
            raise AnsibleError(f"kubeadm_patches.source_dir cannot be read: {error}") from None


def needs_linear_play(tasks: Any) -> bool:
    for task in tasks if isinstance(tasks, list) else ():
        if not isinstance(task, Mapping):
            continue
        action = task.get("action") or task.get("local_action")
        words = [*task, action.get("module") if isinstance(action, Mapping) else action]
        if any(NEEDS_LINEAR_PLAY.fullmatch(str(word).partition(" ")[0]) for word in words):
            return True
        if any(needs_linear_play(task.get(part)) for part in ("block", "rescue", "always")):
            return True
    return False


def expressions(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from TEMPLATE.findall(value)
    elif isinstance(value, Mapping):
        for item in value.values():
            yield from expressions(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from expressions(item)


def plain(value: Any) -> Any:
    """Returns a value that JSON can hold. Vault values and dates become text."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)
