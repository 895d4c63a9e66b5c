---
# The Makefile runs each scenario inside a lab cluster, whose inventory is in LAB_INVENTORY.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${LAB_INVENTORY}
        - --extra-vars=@${MOLECULE_SCENARIO_DIRECTORY}/vars/wanted.yml
