---
# kube-vip itself is not run. Like it, this goes to the node's own API server.
- name: Take kube-vip's lease with {{ kubeconfig }}
  ansible.builtin.command:
    cmd: kubectl --kubeconfig /etc/kubernetes/{{ kubeconfig }} --server https://127.0.0.1:6443 apply --validate=false --filename -
    stdin: "{{ lease | to_json }}"
  vars:
    lease:
      apiVersion: coordination.k8s.io/v1
      kind: Lease
      metadata: {name: plndr-cp-lock, namespace: kube-system}
      spec: {holderIdentity: "{{ inventory_hostname }}"}
  changed_when: true
  register: taken
  failed_when: "'Forbidden' not in taken.stderr if forbidden | default(false) else taken.rc != 0"
