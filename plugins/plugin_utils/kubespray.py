"""Supplies what Kubespray's downloads take from outside the inventory's own variables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

BINARIES = ("kubeadm", "kubelet", "kubectl")
# Where the tables are from 2.28, from 2.24, up to 2.22, and in 2.23. The last is a stub in 2.22.
CHECKSUM_FILES = (
    "roles/kubespray_defaults/vars/main/checksums.yml",
    "roles/kubespray-defaults/defaults/main/checksums.yml",
    "roles/download/defaults/main.yml",
    "roles/download/defaults/main/checksums.yml",
)
URL_HOST = re.compile(r"\s*\w+://(?:[^/]*@)?(?:\[([^]]+)\]|([^:/\s]+))")


def checksums(checkout: Path, load: Callable[[str], Any]) -> dict[str, Any]:
    """Returns kubeadm_checksums, kubelet_checksums and kubectl_checksums from a checkout of any release."""
    path = next((checkout / name for name in CHECKSUM_FILES if (checkout / name).is_file()), None)
    if path is None:
        raise ValueError(f"{checkout} is not a Kubespray checkout: it lacks {CHECKSUM_FILES[0]} and its forerunners")
    variables = load(str(path))
    tables = {}
    for name in (f"{binary}_checksums" for binary in BINARIES):
        table = variables.get(name) if isinstance(variables, Mapping) else None
        if not isinstance(table, Mapping) or not all(isinstance(row, Mapping) for row in table.values()):
            raise ValueError(f"{path} has no table {name}, by architecture and version")
        # Kubespray writes 0 for a build that does not exist.
        tables[name] = {
            str(arch): {str(version): str(digest) for version, digest in row.items() if digest}
            for arch, row in table.items()
        }
    return tables


def mirrors_in_cluster(settings: Mapping[str, Any], variables: Mapping[str, Any]) -> list[str]:
    """Returns the download sites that are the cluster's own hosts, which Kubespray keeps from the proxy."""
    if settings.get("no_proxy") or not (settings.get("http_proxy") or settings.get("https_proxy")):
        return []
    urls = [settings.get(name) for name in ("dl_k8s_io_url", *(f"{binary}_download_url" for binary in BINARIES))]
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
