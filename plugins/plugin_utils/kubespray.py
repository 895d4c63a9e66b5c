"""Supplies what Kubespray's downloads take from outside the inventory's own variables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

BINARIES = ("kubeadm", "kubelet", "kubectl")
# The files of a release's defaults: from 2.28, from 2.24, and before. The first has the checksums.
LAYOUTS = (
    (
        "kubespray_defaults/vars/main/checksums.yml",
        "kubespray_defaults/defaults/main/download.yml",
        "kubespray_defaults/defaults/main/main.yml",
        "kubespray_defaults/vars/main/main.yml",
    ),
    (
        "kubespray-defaults/defaults/main/checksums.yml",
        "kubespray-defaults/defaults/main/download.yml",
        "kubespray-defaults/defaults/main/main.yml",
    ),
    ("download/defaults/main.yml", "kubespray-defaults/defaults/main.yaml"),
    (
        "download/defaults/main/checksums.yml",
        "download/defaults/main/main.yml",
        "kubespray-defaults/defaults/main.yaml",
    ),
)
PARTS = ("kube", "etcd", "containerd", "runc", "crictl", "cni", "coredns", "nodelocaldns", "pod_infra")
VERSIONS = (*(f"{part}_version" for part in PARTS), "nginx_image_tag", "haproxy_image_tag")
OTHER_TABLES = ("etcd_binary", "containerd_archive", "containerd_static_archive", "runc", "crictl", "cni_binary")
URL_HOST = re.compile(r"\s*\w+://(?:[^/]*@)?(?:\[([^]]+)\]|([^:/\s]+))")


def defaults(checkout: Path, load: Callable[[str], Any]) -> dict[str, Any]:
    """Returns the variables of a checkout of any release that hold its versions and checksums, unevaluated."""
    layout = next((files for files in LAYOUTS if (checkout / "roles" / files[0]).is_file()), None)
    if layout is None:
        raise ValueError(f"{checkout} is not a Kubespray checkout: it lacks roles/{LAYOUTS[0][0]} and its forerunners")
    variables: dict[str, Any] = {}
    for path in (checkout / "roles" / name for name in layout):
        if path.is_file() and isinstance(content := load(str(path)), Mapping):
            variables.update(content)
    for name in (f"{binary}_checksums" for binary in BINARIES):
        table = variables.get(name)
        if not isinstance(table, Mapping) or not all(isinstance(row, Mapping) for row in table.values()):
            raise ValueError(f"{checkout / 'roles' / layout[0]} has no table {name}, by architecture and version")
    return variables


def checksums(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Kubespray writes 0 for a build that does not exist. Its oldest tables of some parts have no architectures."""
    return {
        name: {
            str(arch): {str(version): str(digest) for version, digest in row.items() if digest}
            for arch, row in variables[name].items()
            if isinstance(row, Mapping)
        }
        for name in (f"{part}_checksums" for part in (*BINARIES, *OTHER_TABLES))
        if name in variables
    }


def mirrors_in_cluster(settings: Mapping[str, Any], variables: Mapping[str, Any]) -> list[str]:
    """Returns the download sites that are the cluster's own hosts, which Kubespray keeps from the proxy."""
    if settings.get("no_proxy") or not (settings.get("http_proxy") or settings.get("https_proxy")):
        return []
    urls = [url for name, url in settings.items() if name.endswith("_url")]
    sites = {match[1] or match[2] for url in urls if (match := URL_HOST.match(str(url)))}
    return sorted(site for site in sites if site in cluster_names(variables, re.search(r":|\.\d+$", site) is not None))


def cluster_names(variables: Mapping[str, Any], with_addresses: bool) -> Iterator[str]:
    """Addresses are optional because reading every host's variables is slow in a large inventory."""
    hostvars = variables["hostvars"]
    own = hostvars[variables["inventory_hostname"]]
    balancer = own.get("loadbalancer_apiserver")
    if isinstance(balancer, Mapping):
        yield from (balancer.get("address", ""), own.get("apiserver_loadbalancer_domain_name", ""))
    groups = ["kube_control_plane", "etcd", "calico_rr"]
    if str(own.get("no_proxy_exclude_workers")).lower() not in ("true", "yes"):
        groups.append("kube_node")
    for host in dict.fromkeys(host for group in groups for host in variables["groups"].get(group, ())):
        yield host
        if with_addresses:
            theirs = hostvars[host]
            yield from (theirs.get(name) for name in ("access_ip", "ip", "access_ip6", "ip6", "ansible_host"))
