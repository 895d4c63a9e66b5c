package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kuberefit/kuberefit/tests/lab"
)

const (
	portRange = "30001-32766"
	newEtcd   = "3.6.5"
)

type variables = map[string]any

// job is a change to the lab's default cluster.
type job struct {
	name, title string
	// preview only shows the change.
	preview             bool
	flag, version, etcd bool
	// from is the version to start at, if not the lab's default, and via has those between.
	from string
	via  []string
}

var jobs = []job{
	{name: "nothing", title: "Nothing to do"},
	{name: "preview", title: "`--check --diff` of the flag", preview: true, flag: true},
	{name: "flag", title: "One API server flag", flag: true},
	{name: "upgrade", title: "1.33 to 1.34 with that flag", flag: true, version: true},
	{name: "etcd", title: "The same, with etcd 3.5 to 3.6", flag: true, version: true, etcd: true},
	{name: "three", title: "1.31 to 1.34 with that flag", flag: true, version: true, from: "1.31.4", via: []string{"1.32.3", "1.33.4"}},
}

// tool is one way of doing jobs.
type tool struct {
	name string
	does func(job) bool
	// prepare does what is not timed, and returns the command that is.
	prepare func(context.Context, *lab.Cluster, job) (*exec.Cmd, error)
}

func (j job) target(spec lab.Spec) string {
	if j.version {
		return spec.To
	}
	return spec.From
}

// variables are the same for kuberefit and for Kubespray.
func (j job) variables(spec lab.Spec) variables {
	set := variables{"kube_version": j.target(spec)}
	if j.flag {
		set["kube_apiserver_node_port_range"] = portRange
	}
	if j.etcd {
		set["etcd_version"] = newEtcd
	}
	return set
}

func (j job) ansibleFlags() []string {
	if j.preview {
		return []string{"--check", "--diff"}
	}
	return nil
}

// setVariables writes a file that comes after the lab's own, and after those with an earlier name.
func setVariables(c *lab.Cluster, name string, set variables) error {
	text, err := json.Marshal(set)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.Inventory(), "group_vars", "k8s_cluster", "zz-"+name+".yml"), text, 0o644)
}

// check asks the running processes whether the job was done, since a tool that does nothing is fastest.
func (j job) check(ctx context.Context, c *lab.Cluster) error {
	var problems []error
	expect := func(node, program, want string) {
		process, err := c.Process(node, program)
		if err != nil {
			problems = append(problems, err)
		} else if got, err := c.Exec(ctx, node, "/proc/"+strconv.Itoa(process.PID)+"/exe", "--version"); !strings.Contains(got, want) {
			problems = append(problems, err, fmt.Errorf("%s on %s is not at %s", program, node, want))
		}
	}
	for _, node := range c.Spec.Nodes() {
		if expect(node.Name, lab.Kubelet, j.target(c.Spec)); !node.ControlPlane {
			continue
		}
		if expect(node.Name, lab.APIServer, j.target(c.Spec)); j.etcd {
			expect(node.Name, lab.Etcd, newEtcd)
		}
		args, err := c.CommandLine(node.Name, lab.APIServer)
		if has := slices.Contains(args, "--service-node-port-range="+portRange); has != (j.flag && !j.preview) {
			problems = append(problems, err, fmt.Errorf("the API server on %s has the wrong port range", node.Name))
		}
	}
	return errors.Join(problems...)
}
