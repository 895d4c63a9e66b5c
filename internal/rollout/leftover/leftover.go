// Package leftover compares what only Kubespray changes with the variables that describe it. What cannot be seen is passed over.
package leftover

import (
	"context"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/node"
)

// Difference is a variable whose value is not what the cluster has. It is part of a stored format.
type Difference struct {
	Variable  string `json:"variable"`
	Inventory string `json:"inventory"`
	Running   string `json:"running"`
}

// Site is a node and its variables.
type Site struct {
	Host      *node.Host
	Variables inventory.Leftovers
	// Files is the node's root directory.
	Files fs.FS
	// RuntimeRelease asks the container runtime for its version.
	RuntimeRelease func(context.Context) (string, error)
	// Client is nil on a worker.
	Client *kube.Client
}

type comparison struct {
	Site
	found []Difference
}

// Compare changes nothing, and looks only at what a variable is set for.
func Compare(ctx context.Context, site Site) []Difference {
	c := &comparison{Site: site}
	c.runtime(ctx)
	if site.Host.KubesprayLayout() {
		c.loadBalancer()
		c.system()
	}
	if site.Client != nil {
		c.workloads(ctx)
	}
	return c.found
}

func (c *comparison) add(name, running string, same func(wanted string) bool) {
	if wanted := c.Variables[name]; wanted != "" && wanted != "?" && running != "" && !same(wanted) {
		c.found = append(c.found, Difference{name, wanted, running})
	}
}

func (c *comparison) text(name, running string) {
	c.add(name, running, func(wanted string) bool { return wanted == running })
}

func (c *comparison) state(name string, running bool) {
	wanted, isSwitch := c.Variables.Switch(name)
	c.add(name, strconv.FormatBool(running), func(string) bool { return !isSwitch || wanted == running })
}

var numbers = regexp.MustCompile(`\d+(\.\d+)+`)

// version lets 1.7 stand for 1.7.2, and disregards what a distribution adds. A word such as latest says nothing.
func (c *comparison) version(name, running string) {
	running = numbers.FindString(running)
	c.add(name, running, func(wanted string) bool {
		wanted = numbers.FindString(wanted)
		return wanted == "" || strings.HasPrefix(running+".", wanted+".")
	})
}
