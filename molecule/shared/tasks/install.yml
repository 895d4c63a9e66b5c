---
# What a fork's download and template tasks do before the upgrade.
- name: Install the new programs
  ansible.builtin.get_url:
    url: "{{ dl_k8s_io_url }}/release/v{{ kube_version }}/bin/linux/amd64/{{ item }}"
    dest: /usr/local/bin/{{ item }}
    mode: "0755"
    force: true
  loop: "{{ programs | default(['kubeadm']) }}"

- name: Put the new version in kubeadm's file
  ansible.builtin.replace:
    path: /etc/kubernetes/kubeadm-config.yaml
    regexp: "(kubernetesVersion:) .*"
    replace: '\1 v{{ kube_version }}'
