"""Evaluates the inventory's variables one by one, so that one which needs Kubespray cannot break the others."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils.kubespray import checksums, mirrors_in_cluster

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
    - The values in C(settings) and C(overlay); the reasons in C(unresolved); those that only Kubespray applies in
      C(leftovers), and the names of all others in C(unread); in C(facts), the subsets of facts that they refer to and
      the host lacks, and in C(facts_of) the other hosts that lack any; and in C(linear_hook), a hook that needs a
      linear play.
  type: list
  elements: dict
"""

PASSWORD_LOOKUP = re.compile(r"""\b(?:lookup|query|q)\s*\(\s*['"](?:ansible\.\w+\.)?password['"]""")
TEMPLATE = re.compile(r"\{[{%].*?[}%]\}", re.DOTALL)
NAME = re.compile(r"[A-Za-z_]\w*")
CONNECTION_VARIABLE = re.compile(r"ansible_(?:host|user|port|ssh_\w+|become\w*)")
HARDWARE_FACT = re.compile(r"(?:\bansible_|ansible_facts\W+)(?:mem|swap|processor|devices|mounts|product_|lvm)")
# Only these parts of an error are shown, since the rest may quote a value.
HARMLESS_REASON = re.compile(
    r"'[\w.]+' is undefined|has no attribute '\w+'|[Nn]o (?:filter|test) named '[\w.]+'|Could not load \"[\w.]+\""
    r"|[Rr]ecursive loop|undecryptable|no vault secrets|Decryption failed"
)
HOOKS = re.compile(r"refit_hooks_\w+|post_upgrade_hooks")
NEEDS_LINEAR_PLAY = re.compile(r"(?:ansible\.\w+\.)?(?:pause|add_host|throttle)")
ANSIBLES = ("ansible_", "inventory_", "role_", "_")
RANGES = {"kube_service_subnets": "kube_service_addresses", "kube_pods_subnets": "kube_pods_subnet"}
SWITCHED_OFF = ("false", "no", "off", "0", "", "none", "[]", "{}")


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[dict[str, Any]]:
        if self._templar is None or len(terms) != 1:
            raise AnsibleError("Call this lookup from a template, with the variables result of node_info.")
        wanted, own = terms[0], variables or {}
        context = dict(wanted["context"])
        self._variables = ChainMap(own, context)
        self._evaluator = self._templar.copy_with_new_env(available_variables=self._variables)
        self._unresolved: dict[str, str] = {}
        self._sources: list[str] = []
        self._derive(context, own)

        # Every name of ours is passed on, so that a module can refuse a mistyped one.
        ours = {name for name in own if name.startswith("refit_")}
        settings = self._evaluate_all(ours | set(wanted["settings"]), own)
        self._add_checksums(settings)
        if direct := mirrors_in_cluster(settings, self._variables):
            more = settings.get("additional_no_proxy_list") or []
            settings["additional_no_proxy_list"] = [*(more if isinstance(more, list) else [more]), *direct]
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
            "facts": self._missing_facts(),
            "facts_of": self._hosts_without_facts(),
            "linear_hook": next(iter(linear_hooks), ""),
        }
        leftover = re.compile(wanted["leftovers"])
        names = {name for name in own if leftover.fullmatch(name)}
        values = self._evaluate_all(names, own)
        result["leftovers"] = {name: sketch(values.get(name, [name])) for name in names}
        read = ours.union(wanted["settings"], wanted["overlay"], names)
        result["unread"] = " ".join(sorted(name for name in own if name not in read and not name.startswith(ANSIBLES)))
        return [result]

    def _derive(self, context: dict[str, Any], own: Mapping[str, Any]) -> None:
        """Lets the names that Kubespray computes from a variable follow the inventory's value of it."""
        given = self._evaluate_all({"kube_version", "kube_image_repo"}, own)
        if "kubeadm_image_repo" not in own:
            registry = given.get("kube_image_repo") or context.get("kubeadm_image_repo") or context["kube_image_repo"]
            context["kube_image_repo"] = context["kubeadm_image_repo"] = registry
        for both, ipv4 in RANGES.items():
            ranges = self._evaluate_all({ipv4, f"{ipv4}_ipv6", "ipv4_stack", "ipv6_stack"}, own)
            if ipv4 in ranges or f"{ipv4}_ipv6" in ranges:
                stacks = {"ipv4_stack": ipv4, "ipv6_stack": f"{ipv4}_ipv6"}
                used = [name for stack, name in stacks.items() if is_on(ranges.get(stack, context[stack]))]
                context[both] = ",".join(str(ranges.get(name) or context[name]) for name in used)
        context["kubeadm_version"] = str(given.get("kube_version") or context["kube_version"])
        context["kube_major_version"] = ".".join(context["kubeadm_version"].split(".")[:2])

    def _add_checksums(self, settings: dict[str, Any]) -> None:
        """Takes the tables that the inventory does not have from a checkout of Kubespray."""
        if settings.get("refit_kubespray_dir") and self._loader:
            try:
                tables = checksums(self._locate(settings["refit_kubespray_dir"]), self._loader.load_from_file)
            except ValueError as error:
                raise AnsibleError(f"refit_kubespray_dir: {error}") from None
            settings.update(plain(tables) | settings)

    def _evaluate_all(self, names: set[str], own: Mapping[str, Any]) -> dict[str, Any]:
        values = {}
        for name in sorted(names & own.keys()):
            try:
                self._sources.append("\n".join(self._templates_behind(name, set())))
                if PASSWORD_LOOKUP.search(self._sources[-1]):
                    self._unresolved[name] = "it is a password lookup, which could create a file"
                    continue
                value = plain(self._evaluator.template(own[name]))
            except Exception as error:  # A filter may raise anything.
                # From ansible-core 2.19, omit is an exception with no public name.
                if type(error).__name__ != "AnsibleValueOmittedError":
                    reason = HARMLESS_REASON.search(str(error))
                    self._unresolved[name] = reason[0] if reason else "its template fails"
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

    def _missing_facts(self) -> list[str]:
        sources = "\n".join(self._sources)
        names = {name for name in re.findall(r"\bansible_\w+", sources) if not CONNECTION_VARIABLE.fullmatch(name)}
        if "ansible_facts" not in names and all(name in self._variables for name in names):
            return []
        # Hardware takes long to gather, and waits for every mount.
        return ["!all", "network", *(["hardware"] if HARDWARE_FACT.search(sources) else [])]

    def _hosts_without_facts(self) -> list[str]:
        if not any("hostvars" in sources and "ansible_" in sources for sources in self._sources):
            return []
        groups, hostvars = self._variables["groups"], self._variables["hostvars"]
        hosts = {host for group in ("kube_control_plane", "kube_node", "etcd") for host in groups.get(group, [])}
        return sorted(host for host in hosts if "ansible_default_ipv4" not in hostvars[host])

    def _locate(self, path: Any) -> Path:
        return Path(str(self._variables.get("inventory_dir") or Path.cwd())) / Path(str(path)).expanduser()

    def _find_hooks(self, name: str, files: Any) -> list[str]:
        """Returns absolute paths. A missing file must not come to light with a node drained."""
        paths = [self._locate(file) for file in (files if isinstance(files, list) else [files]) if file]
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
        if not isinstance(patches, dict) or not is_on(patches.get("enabled")):
            return
        directory = Path(str(patches.get("source_dir") or f"{self._variables.get('inventory_dir')}/patches"))
        try:
            patches["files"] = {path.name: path.read_text() for path in directory.iterdir() if path.is_file()}
        except (OSError, UnicodeError) as error:
            raise AnsibleError(f"kubeadm_patches.source_dir cannot be read: {error}") from None


def is_on(value: Any) -> bool:
    return str(value).lower() not in SWITCHED_OFF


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


def sketch(value: Any) -> str:
    """Returns a single value as text. Of a collection, which may hold credentials, it says only whether it is empty."""
    if isinstance(value, dict | list):
        return "?" if value else ""
    return "" if value is None else str(value)


def plain(value: Any) -> Any:
    """Returns a value that JSON can hold. Vault values and dates become text."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)
