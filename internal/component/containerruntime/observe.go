// Package containerruntime upgrades containerd, runc, crictl and the CNI binaries, and sets the sandbox image. The rest of containerd's configuration is never rewritten.
package containerruntime

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

const (
	containerd = "containerd"
	crictl     = "crictl"
	cniBridge  = "/opt/cni/bin/bridge"
	sandbox    = "sandbox image"
)

// Runtime is a node's, and how far it is from the variables.
type Runtime struct {
	*controlplane.Machine
	Changes, Crictl []config.Change
	Unfinished      bool
	Releases        []binaries.Release
	// Images has a new sandbox image.
	Images   []string
	Findings []plan.Finding

	parameters inventory.Parameters
	service    node.Service
	// config is the file's new text, or nil.
	config []byte
}

// Observe changes nothing, and asks only about what a variable is set for.
func Observe(ctx context.Context, machine *controlplane.Machine, parameters inventory.Parameters) (r *Runtime, err error) {
	r = &Runtime{Machine: machine, parameters: parameters, Unfinished: machine.State.Rollback(containerd).Pending()}
	if parameters.Software.Runtime == (inventory.Runtime{}) && !r.Unfinished {
		return r, nil
	}
	paths := map[string]string{crictl: command.Find(crictl, parameters.BinDir), "bridge": cniBridge}
	if node.RuntimeAt(machine.Host.CRISocket) == containerd {
		if r.service, err = node.FindService(ctx, containerd); err != nil {
			return nil, err
		}
		paths[containerd], paths["runc"] = r.service.Path, command.Find("runc", parameters.Software.RuncDir, filepath.Dir(r.service.Path))
		r.observeSandbox()
	}
	for _, name := range []string{containerd, "runc", "bridge", crictl} {
		if err := r.observeBinary(ctx, name, paths[name]); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Runtime) refuse(format string, args ...any) { r.find(true, format, args...) }

func (r *Runtime) warn(format string, args ...any) { r.find(false, format, args...) }

func (r *Runtime) find(blocking bool, format string, args ...any) {
	r.Findings = append(r.Findings, plan.Finding{Check: plan.RuntimeCheck, Node: r.Host.Name, Blocking: blocking, Message: fmt.Sprintf(format, args...)})
}

func (r *Runtime) observeBinary(ctx context.Context, name, path string) error {
	if !hostfs.IsRegular(path) {
		return nil
	}
	wanted, variable, err := r.parameters.Software.Wanted(name)
	if err != nil || wanted.IsZero() {
		return err
	}
	installed, err := binaries.Inspect(ctx, name, path)
	running := installed.Version
	if err == nil && name == containerd {
		running, err = binaries.VersionOf(ctx, name, r.service.Executable())
	}
	label := map[bool]string{false: name, true: "CNI binaries"}[path == cniBridge]
	switch {
	case err != nil || running == wanted && installed.Version == wanted:
		return err
	case wanted.Less(running):
		r.warn("%s stays at %s, since %s is %s, which would be a downgrade", label, running, variable, wanted)
		return nil
	case name != containerd && installed.Package != "" && installed.Package != name && installed.Package != "cri-tools" && installed.Package != "kubernetes-cni":
		r.warn("%s has no effect, since %s comes with the package %s", variable, label, installed.Package)
		return nil
	}
	r.Releases = append(r.Releases, r.parameters.Release(installed, wanted))
	change := config.Change{Path: label, Before: cmp.Or(running.String(), "(unknown)"), After: wanted.String(), Source: variable}
	if name == crictl {
		r.Crictl = append(r.Crictl, change)
	} else {
		r.Changes = append(r.Changes, change)
	}
	return nil
}

func (r *Runtime) configPath() string {
	if i := slices.Index(r.service.Args, "-c"); i >= 0 {
		return r.service.Args[i+1]
	}
	return cmp.Or(r.service.Flag("config"), "/etc/containerd/config.toml")
}

// sandboxLine has the key of version 2 of the file, and that of the later ones.
var sandboxLine = regexp.MustCompile(`(?m)^[ \t]*sandbox(?:_image)?[ \t]*=[ \t]*["']([^"'\r\n]+)["']`)

var imageName = regexp.MustCompile(`^[\w][\w.:/@-]*$`)

func (r *Runtime) observeSandbox() {
	wanted := r.parameters.Software.Image("pod_infra")
	if wanted == (inventory.Image{Prefix: wanted.Prefix}) {
		return
	}
	text, _ := os.ReadFile(r.configPath())
	at := sandboxLine.FindSubmatchIndex(text)
	if at == nil {
		r.warn("the pod_infra variables have no effect, since %s names no sandbox image; add its line there", r.configPath())
		return
	}
	present := string(text[at[2]:at[3]])
	switch image, variable := wanted.Over(present); {
	case image == present:
	case !imageName.MatchString(image):
		r.refuse("%s gives %q, which is not the name of an image", variable, image)
	default:
		r.config, r.Images = slices.Concat(text[:at[2]], []byte(image), text[at[3]:]), []string{image}
		r.Changes = append(r.Changes, config.Change{Path: sandbox, Before: present, After: image, Source: variable})
	}
}
