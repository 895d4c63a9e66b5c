"""Evaluates the inventory's variables one by one, so that one which needs Kubespray cannot break the others."""

from __future__ import annotations

import json
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from .hooks import resolve_hooks
from .kubespray import VERSIONS, checksums, defaults, mirrors_in_cluster

# The names that the modules read, and Kubespray's defaults: go test ./internal/desired/inventory -update
WANTED = json.loads(Path(__file__).with_suffix(".json").read_bytes())

LEFTOVER = re.compile(WANTED["leftovers"])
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
ANSIBLES = ("ansible_", "inventory_", "role_", "_")
RANGES = {"kube_service_subnets": "kube_service_addresses", "kube_pods_subnets": "kube_pods_subnet"}
SWITCHED_OFF = ("false", "no", "off", "0", "", "none", "[]", "{}")


class Variables:
    """One host's. observed has the values that the host has given for names which Kubespray would define."""

    def __init__(self, own: Mapping[str, Any], templar: Any, loader: Any, observed: Mapping[str, Any]) -> None:
        self._own, self._loader = dict(own), loader
        self._derived: dict[str, Any] = {}
        self._variables = ChainMap[str, Any](self._own, self._derived, dict(observed), WANTED["definitions"])
        self._evaluator = templar.copy_with_new_env(available_variables=self._variables)
        self._unresolved: dict[str, str] = {}
        self._sources: list[str] = []
        tables = self._adopt_release(templar)
        self._derive()

        # Every name of ours is passed on, so that the module can refuse a mistyped one.
        ours = {name for name in own if name.startswith("refit_")}
        settings = tables | self._evaluate_all(ours | set(WANTED["settings"]))
        if direct := mirrors_in_cluster(settings, self._variables):
            more = settings.get("additional_no_proxy_list") or []
            settings["additional_no_proxy_list"] = [*(more if isinstance(more, list) else [more]), *direct]
        self._check_groups(settings.get("refit_window_per_group"))
        overlay = self._evaluate_all(set(WANTED["overlay"]))
        self._read_patches(overlay.get("kubeadm_patches"))
        self.options: dict[str, Any] = {
            "linear_hook": resolve_hooks(
                settings, self._locate, lambda path: loader.load_from_file(path, cache="none")
            ),
            "settings": settings,
            "overlay": overlay,
            "unresolved": dict(self._unresolved),
        }
        self._used = "\n".join(self._sources)

        names = set(filter(LEFTOVER.fullmatch, own))
        values = self._evaluate_all(names)
        self.options["leftovers"] = {name: sketch(values.get(name, [name])) for name in names}
        read = ours.union(WANTED["settings"], WANTED["overlay"], names)
        unread = (name for name in own if name not in read and not name.startswith(ANSIBLES))
        self.options["unread"] = " ".join(sorted(unread))

    def assumed(self) -> dict[str, Any]:
        """Returns what was used for the names that the variables refer to and the inventory does not decide."""
        names = set(NAME.findall("\n".join(self._sources))) - self._own.keys() - self._derived.keys()
        return {name: self._variables.get(name) for name in names if "_" in name}

    def lacking_facts(self) -> dict[str, list[str]]:
        """Of the facts that the variables refer to: the subsets that this host lacks, and the others that lack any."""
        return {"facts": self._missing_facts(), "facts_of": self._hosts_without_facts()}

    def _derive(self) -> None:
        """Lets the names that Kubespray computes from a variable follow the inventory's value of it."""
        given, usual = self._evaluate_all({"kube_version", "kube_image_repo"}), WANTED["definitions"]
        if given.get("kube_image_repo") or "kubeadm_image_repo" in self._own:
            registry = given.get("kube_image_repo") or usual["kube_image_repo"]
            self._derived |= {"kube_image_repo": registry, "kubeadm_image_repo": registry}
        if version := str(given.get("kube_version") or ""):
            self._derived |= {"kubeadm_version": version, "kube_major_version": ".".join(version.split(".")[:2])}
        for both, ipv4 in RANGES.items():
            stacks = {"ipv4_stack": ipv4, "ipv6_stack": f"{ipv4}_ipv6"}
            ranges = usual | self._evaluate_all({*stacks, *stacks.values()})
            if self._own.keys() & stacks.values():
                self._derived[both] = ",".join(
                    str(ranges[name]) for stack, name in stacks.items() if is_on(ranges[stack])
                )

    def _adopt_release(self, templar: Any) -> dict[str, Any]:
        """Takes the versions that the inventory leaves unset from a Kubespray checkout. Returns its checksums."""
        checkout = self._evaluate_all({"refit_kubespray_dir"}).get("refit_kubespray_dir")
        if not checkout:
            return {}
        # From ansible-core 2.19 a file's text is only a template if it is loaded as one.
        trust = {name: True for name in signature(self._loader.load_from_file).parameters if name.startswith("trusted")}
        try:
            theirs = defaults(self._locate(checkout), lambda path: self._loader.load_from_file(path, **trust))
        except ValueError as error:
            raise AnsibleError(f"refit_kubespray_dir: {error}") from None
        # Its tables are by kube_version as that release spells it.
        given = str(self._evaluate_all({"kube_version"}).get("kube_version") or "").removeprefix("v")
        prefix = "v" if str(next(iter(theirs["kubelet_checksums"].get("amd64") or "?"))).startswith("v") else ""
        spelled = {"kube_version": prefix + given} if given else {}
        evaluator = templar.copy_with_new_env(available_variables=ChainMap[str, Any](spelled, self._own, theirs))
        for name in VERSIONS:
            if name in theirs and name not in self._own:
                try:
                    self._own[name] = str(evaluator.template(theirs[name]))
                except Exception:
                    advice = "Set it, or use a release that supports this kube_version"
                    raise AnsibleError(f"refit_kubespray_dir: the checkout gives no {name}. {advice}.") from None
        return checksums(theirs)

    def _evaluate_all(self, names: set[str]) -> dict[str, Any]:
        values = {}
        for name in sorted(names & self._own.keys()):
            try:
                self._sources.append("\n".join(self._templates_behind(name, set())))
                if PASSWORD_LOOKUP.search(self._sources[-1]):
                    self._unresolved[name] = "it is a password lookup, which could create a file"
                    continue
                value = plain(self._evaluator.template(self._own[name]))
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
        sources = self._used
        names = {name for name in re.findall(r"\bansible_\w+", sources) if not CONNECTION_VARIABLE.fullmatch(name)}
        if "ansible_facts" not in names and all(name in self._variables for name in names):
            return []
        # Hardware takes long to gather, and waits for every mount.
        return ["!all", "network", *(["hardware"] if HARDWARE_FACT.search(sources) else [])]

    def _hosts_without_facts(self) -> list[str]:
        if "hostvars" not in self._used or "ansible_" not in self._used:
            return []
        groups, hostvars = self._variables["groups"], self._variables["hostvars"]
        hosts = {host for group in ("kube_control_plane", "kube_node", "etcd") for host in groups.get(group, [])}
        return sorted(host for host in hosts if "ansible_default_ipv4" not in hostvars[host])

    def _locate(self, path: Any) -> Path:
        return Path(str(self._variables.get("inventory_dir") or Path.cwd())) / Path(str(path)).expanduser()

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
