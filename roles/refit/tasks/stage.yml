---
- name: Fetch and verify programs and images
  kuberefit.kubeadm.node_stage:
    settings: "{{ _refit_variables.settings }}"
    version: "{{ _refit_version }}"
    images: "{{ _refit_work.images }}"
