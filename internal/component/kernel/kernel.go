// Package kernel has a node's kernel follow two settings of the cluster: kube-proxy's mode and the NodePort range.
package kernel

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/config"
)

const (
	reservedKey  = "net.ipv4.ip_local_reserved_ports"
	reservedPath = "proc/sys/net/ipv4/ip_local_reserved_ports"
	ownSysctl    = "etc/sysctl.d/99-kuberefit.conf"
	ownModules   = "etc/modules-load.d/kuberefit-kube-proxy.conf"
	defaultRange = "30000-32767"
)

// Kernel is that of the host whose root directory this is.
type Kernel struct {
	Root, Modprobe string
	BackUp         func(path string) error
}

// Own returns this host's.
func Own(backUp func(string) error) Kernel { return Kernel{"/", command.Find("modprobe"), backUp} }

// Observation is how far a kernel is from what is wanted. The modules only count when kube-proxy's mode changes.
type Observation struct {
	Modules []config.Change `json:"modules,omitempty"`
	// Lacks names the modules that it can neither load nor do without.
	Lacks         []string        `json:"lacks,omitempty"`
	ReservedPorts []config.Change `json:"reserved_ports,omitempty"`
}

func (k Kernel) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(k.Root, path))
	return strings.TrimSpace(string(text))
}

// Observe changes nothing.
func (k Kernel) Observe(ctx context.Context, wanted inventory.Kernel) (o Observation) {
	for _, module := range wanted.Modules {
		_, err := command.Run(ctx, k.Modprobe, "--dry-run", "--", module)
		switch {
		case err == nil && !slices.Contains(strings.Fields(k.read(ownModules)), module):
			o.Modules = append(o.Modules, config.Change{Path: module, After: "loaded", Source: "kube_proxy_mode"})
		// A kernel that has them built in may have no list of modules.
		case err != nil && wanted.ProxyMode == "ipvs" && k.read("proc/net/ip_vs") == "":
			o.Lacks = append(o.Lacks, module)
		}
	}
	if reserved, differs := k.reservation(wanted.NodePorts); differs {
		o.ReservedPorts = []config.Change{{Path: reservedKey, Before: k.read(reservedPath), After: reserved, Source: "kube_apiserver_node_port_range"}}
	}
	return o
}

// reservation keeps what is reserved for other reasons. A node that reserves nothing only needs to where the ranges overlap.
func (k Kernel) reservation(nodePorts string) (reserved string, differs bool) {
	wanted, err := utilnet.ParsePortRange(nodePorts) // The API server reports a bad one.
	if err != nil || wanted.Size == 0 {
		return "", false
	}
	within := func(text string, port int) bool {
		ports, err := utilnet.ParsePortRange(text)
		return err == nil && ports.Contains(port)
	}
	last, present := wanted.Base+wanted.Size-1, strings.FieldsFunc(k.read(reservedPath), func(r rune) bool { return r == ',' })
	ephemeral := strings.Join(strings.Fields(k.read("proc/sys/net/ipv4/ip_local_port_range")), "-")
	if first, err := utilnet.ParsePortRange(ephemeral); len(present) == 0 && !within(ephemeral, wanted.Base) && (err != nil || !wanted.Contains(first.Base)) {
		return "", false
	}
	_, earlier, _ := strings.Cut(k.read(ownSysctl), "# NodePorts: ")
	kept := slices.DeleteFunc(slices.Clone(present), func(entry string) bool {
		return entry != wanted.String() && (entry == defaultRange || entry == earlier)
	})
	if !slices.ContainsFunc(kept, func(entry string) bool { return within(entry, wanted.Base) && within(entry, last) }) {
		kept = append(kept, wanted.String())
	}
	return strings.Join(kept, ","), !slices.Equal(kept, present)
}

var reservedLine = regexp.MustCompile(`(?m)^([ \t]*-?net[./]ipv4[./]ip_local_reserved_ports[ \t]*=[ \t]*)[^\r\n]*`)

// ReservePorts edits each file that has the setting, since any may be the one that counts at a boot. The running kernel comes last, so that a rerun sees what remains.
func (k Kernel) ReservePorts(reserved, nodePorts string) error {
	paths, _ := filepath.Glob(filepath.Join(k.Root, "etc/sysctl.d/*.conf")) // The pattern is valid.
	files := map[string][]byte{}
	for _, path := range append(paths, filepath.Join(k.Root, "etc/sysctl.conf")) {
		if text, _ := os.ReadFile(path); reservedLine.Match(text) {
			files[path] = reservedLine.ReplaceAll(text, []byte("${1}"+reserved))
		}
	}
	files[filepath.Join(k.Root, ownSysctl)] = fmt.Appendf(nil, "%s=%s\n# NodePorts: %s\n", reservedKey, reserved, nodePorts)
	if err := k.write(files); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(k.Root, reservedPath), []byte(reserved+"\n"), 0o644)
}

// LoadModules also has them loaded at each boot.
func (k Kernel) LoadModules(ctx context.Context, modules []string) error {
	if _, err := command.Run(ctx, k.Modprobe, append([]string{"--all", "--"}, modules...)...); err != nil {
		return err
	}
	all := slices.Compact(slices.Sorted(slices.Values(append(strings.Fields(k.read(ownModules)), modules...))))
	return k.write(map[string][]byte{filepath.Join(k.Root, ownModules): []byte(strings.Join(all, "\n") + "\n")})
}

func (k Kernel) write(files map[string][]byte) error {
	batch := hostfs.Batch{BackUp: k.BackUp}
	for path, text := range files {
		if err := batch.Write(path, text); err != nil {
			return err
		}
	}
	return nil
}
