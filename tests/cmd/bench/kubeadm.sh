#!/bin/bash
# The steps of "Upgrading kubeadm clusters", or for each of VERSIONS, or with none those of "Reconfiguring a kubeadm cluster".
# Each node is given as NAME=ADDRESS.
set -eu
read -ra control_planes <<<"${CONTROL_PLANES:?}"
read -ra workers <<<"${WORKERS:?}"
first=${control_planes[0]}

on() {
  echo "STEP [${1%=*}: ${2:0:60}]"
  ssh -F /dev/null -i "$SSH_KEY" -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR "root@${1#*=}" bash -e <<<"$2"
}

# What a person does when the API is unavailable or not yet ready.
insist() {
  on "$1" "until $2; do [ \$SECONDS -lt 600 ]; sleep 1; done"
}

fetch() {
  on "$1" "curl -fsSo /usr/local/bin/$2.new $SITE/release/$version/bin/linux/amd64/$2; chmod +x /usr/local/bin/$2.new; mv /usr/local/bin/$2.new /usr/local/bin/$2"
}

upgrade_kubelet() {
  insist "$first" "kubectl drain ${1%=*} --ignore-daemonsets --delete-emptydir-data"
  fetch "$1" kubelet
  fetch "$1" kubectl
  on "$1" 'systemctl daemon-reload; systemctl restart kubelet'
  insist "$first" "kubectl uncordon ${1%=*}"
  insist "$first" "kubectl get node ${1%=*} | grep ' Ready .*$version'"
}

edit="s/30000-32767/$PORT_RANGE/"
on "$first" "kubectl -n kube-system get configmap kubeadm-config -o yaml | sed '$edit' | kubectl replace -f -"

if [ -z "$VERSIONS" ]; then
  for node in "${control_planes[@]}"; do
    on "$node" "sed -i '$edit' /etc/kubernetes/kubeadm-config.yaml; kubeadm init phase control-plane apiserver --config /etc/kubernetes/kubeadm-config.yaml"
    insist "$node" "pgrep -f -- '--service-node-port-range=$PORT_RANGE' && kubectl get --raw /readyz"
  done
  exit
fi

for bare in $VERSIONS; do
  version=v$bare
  for node in "${control_planes[@]}"; do
    fetch "$node" kubeadm
    if [ "$node" = "$first" ]; then
      insist "$node" "kubeadm upgrade apply --yes $version"
    else
      insist "$node" 'kubeadm upgrade node'
    fi
    upgrade_kubelet "$node"
  done
  for node in "${workers[@]}"; do
    fetch "$node" kubeadm
    insist "$node" 'kubeadm upgrade node'
    upgrade_kubelet "$node"
  done
done
