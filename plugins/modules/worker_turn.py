"""Lets Ansible find this module's name. The code is Go, in modules/; the documentation is the .yml beside this file."""

if __name__ == "__main__":
    raise SystemExit("This file is a placeholder: call the module through the kuberefit.kubeadm collection.")
