package lab

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
)

// Inventory returns the Ansible inventory directory. Each cluster has a fresh one, which the caller may edit.
func (c *Cluster) Inventory() string { return c.dir.Path("inventory") }

// SSHKey returns the path of the private key that logs in as root on every node.
func (c *Cluster) SSHKey() string { return c.dir.Path("id") }

// authorizeKey makes this cluster's SSH key and puts it on the disks, before they boot.
func (c *Cluster) authorizeKey(ctx context.Context) error {
	if err := os.MkdirAll(c.dir.Path("ssh"), 0o700); err != nil {
		return err
	}
	if err := host.Run(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", c.SSHKey()); err != nil {
		return err
	}
	key, err := os.ReadFile(c.dir.Path("id.pub"))
	errs := []error{err}
	for _, node := range c.Spec.Machines() {
		rootHome := filepath.Join(c.dir.Disk(node.Name), "upper", "root")
		errs = append(errs, host.WriteFile(filepath.Join(rootHome, ".ssh", "authorized_keys"), key, 0o600), os.Chmod(rootHome, 0o700))
	}
	return errors.Join(errs...)
}

func (c *Cluster) writeInventory() error {
	for name, content := range inventoryFiles(c.Spec, c.SSHKey(), c.dir.Path("ssh")) {
		data, err := yaml.Marshal(content)
		if err != nil {
			return err
		}
		if err := host.WriteFile(filepath.Join(c.Inventory(), name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

type object = map[string]any

func inventoryFiles(spec Spec, key, sockets string) map[string]object {
	hosts, controlPlane, workers, etcd := object{}, object{}, object{}, object{}
	for _, node := range spec.Machines() {
		hosts[node.Name] = object{"ansible_host": node.IP}
		if node.ControlPlane {
			controlPlane[node.Name] = object{}
		}
		if node.Etcd || node.ControlPlane && !spec.HostEtcd() {
			etcd[node.Name] = object{}
		}
		if node.Worker {
			workers[node.Name] = object{}
		}
	}
	groups := object{"kube_control_plane": object{"hosts": controlPlane}, "kube_node": object{"hosts": workers}}
	files := map[string]object{"hosts.yml": {"all": object{"hosts": hosts, "children": groups, "vars": object{
		"ansible_user":                 "root",
		"ansible_python_interpreter":   "/usr/bin/python3",
		"ansible_pipelining":           true,
		"ansible_ssh_private_key_file": key,
		"ansible_ssh_args": "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR" +
			" -o IdentitiesOnly=yes -o ServerAliveInterval=10 -o ControlMaster=auto -o ControlPersist=5m",
		"ansible_control_path_dir": sockets,
	}}}}
	if spec.IsKubespray() {
		groups["etcd"] = object{"hosts": etcd}
		deployment := "kubeadm"
		if spec.HostEtcd() {
			deployment = "host"
		}
		files["group_vars/all/all.yml"] = object{"dl_k8s_io_url": BaseURL, "github_url": BaseURL, "etcd_deployment_type": deployment}
		files["group_vars/k8s_cluster/k8s-cluster.yml"] = object{"kube_version": spec.From}
	}
	return files
}
