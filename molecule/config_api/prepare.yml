---
- name: Show the fault
  hosts: kube_control_plane
  gather_facts: false
  vars:
    config: /etc/kubernetes/kubeadm-config.yaml
  tasks:
    - name: Install the new version's files
      ansible.builtin.import_tasks: ../shared/tasks/install.yml

    - name: Move the file to v1beta4, where Kubespray does
      ansible.builtin.command: kubeadm config migrate --old-config {{ config }} --new-config {{ config }}
      when: kube_version is version('1.31.0', '>=')
      changed_when: true

    - name: Change a flag in it
      ansible.builtin.replace:
        path: "{{ config }}"
        regexp: '(event-ttl:?\s+(?:value: )?)\S+'
        replace: '\g<1>{{ event_ttl_duration }}'

    - name: Make the directory of the patches
      ansible.builtin.file:
        path: /etc/kubernetes/patches
        state: directory
        mode: "0755"

    - name: Write the patch
      ansible.builtin.copy:
        content: "{{ kubeadm_patches[0].patch | to_json }}"
        dest: /etc/kubernetes/patches/kube-scheduler.yaml
        mode: "0644"

    - name: Remove kube-proxy and leave its ConfigMap
      ansible.builtin.command: kubectl --namespace kube-system delete daemonset kube-proxy --ignore-not-found
      changed_when: true

    - name: See kubeadm refuse the command line that worked up to 1.29
      ansible.builtin.command: kubeadm upgrade apply v{{ kube_version }} --yes --config {{ config }} --patches /etc/kubernetes/patches --force
      changed_when: false
      register: bare
      failed_when: "'can not mix' not in bare.stderr"
