---
kube_version: "{{ lookup('ansible.builtin.env', 'HOP') }}"
event_ttl_duration: "{{ kube_version.split('.')[1] }}h0m0s"
kubeadm_init_phases_skip: [addon/coredns, addon/kube-proxy]
kubeadm_patches:
  - target: kube-scheduler
    patch:
      spec:
        containers: [{name: kube-scheduler, env: [{name: HOP, value: "{{ kube_version }}"}]}]
