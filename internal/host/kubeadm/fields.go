package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/mask"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Unknown is a part of a configuration that kubeadm does not know. It only warns, and goes on without it.
type Unknown struct {
	APIVersion string
	Kind       config.Kind
	// Field is dotted, and empty for a whole document.
	Field string
}

func (u Unknown) String() string {
	if u.Field == "" {
		return fmt.Sprintf("the kind %s of %s", u.Kind, u.APIVersion)
	}
	return fmt.Sprintf("the field %s of %s", mask.Name(u.Field), u.Kind)
}

// Retired reports whether the field did something in an earlier version. Templates went on writing those.
func (u Unknown) Retired() bool {
	return slices.Contains(map[config.Kind][]string{
		config.Cluster:   {"dns.type", "useHyperKubeImage"},
		config.KubeProxy: {"udpIdleTimeout", "resourceContainer", "conntrack.max"},
	}[u.Kind], u.Field)
}

var (
	strictWarning = regexp.MustCompile(`(unknown|error unmarshaling) configuration .*?Kind[:=]"?([^",}\s]+)(.*)`)
	unknownField  = regexp.MustCompile(`unknown field "((?:[^"\\]|\\.)*)"`)
)

// Unknowns asks kubeadm which documents and fields it would ignore. Whether it accepts the rest is left to the real run.
func (t *Tool) Unknowns(ctx context.Context, file config.File) (found []Unknown, err error) {
	probe, err := t.probeFor(file)
	if err != nil {
		return nil, err
	}
	err = withTempDir(func(dir string) error {
		path := filepath.Join(dir, "kubeadm.yaml")
		if err := os.WriteFile(path, probe.Render(), 0o600); err != nil {
			return err
		}
		// Unlike `config validate`, this is in every version and reads every kind.
		output, err := t.run(ctx, nil, "config", "images", "list", "--config", path)
		if output.Code < 0 {
			return err
		}
		for _, warning := range strictWarning.FindAllStringSubmatch(output.Stderr, -1) {
			unknown := Unknown{Kind: config.Kind(warning[2])}
			if unknown.APIVersion = file.Find(unknown.Kind).APIVersion(); warning[1] == "unknown" {
				found = append(found, unknown)
			}
			for _, field := range unknownField.FindAllStringSubmatch(warning[3], -1) {
				unknown.Field = field[1]
				found = append(found, unknown)
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b Unknown) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(found), err
}

// probeFor returns the file as kubeadm would get it, with what keeps kubeadm from asking the internet or the host.
func (t *Tool) probeFor(file config.File) (config.File, error) {
	t.Conceal(file)
	api := config.APIVersionFor(t.Version)
	var own, others config.File
	for _, document := range file {
		switch kind := document.Kind(); {
		case kind == config.Upgrade && !t.release().upgradeConfig:
		case slices.Contains([]config.Kind{config.Init, config.Cluster, config.Join}, kind) && strings.HasPrefix(document.APIVersion(), "kubeadm.k8s.io/"):
			own = append(own, document)
		default:
			others = append(others, document)
		}
	}
	own, err := own.Convert(api)
	if err != nil {
		return nil, fmt.Errorf("kubeadm %s cannot read this configuration: %w", t.Version, err)
	}
	probe := append(own, others.Clone()...)
	for _, kind := range []config.Kind{config.Init, config.Cluster} {
		if probe.Find(kind) == nil {
			probe = append(probe, config.New(api, kind))
		}
	}
	return probe, errors.Join(
		probe.Find(config.Cluster).Set(t.Version, "kubernetesVersion"),
		probe.Find(config.Init).Set("unix:///kuberefit-no-runtime.sock", "nodeRegistration", "criSocket"),
	)
}

// CheckFields refuses a user's file of which kubeadm would ignore a part: a mistyped extraArgs takes a component's flags away.
// A kubeadm that is older than the target, as in a preview, cannot judge, so it only warns.
func (t *Tool) CheckFields(ctx context.Context, name string, file config.File, target version.Version, warn func(format string, args ...any)) error {
	if len(file) == 0 {
		return nil
	}
	found, err := t.Unknowns(ctx, file)
	var refused []string
	for _, unknown := range found {
		if unknown.Retired() || t.Version.Minor() < target.Minor() {
			warn("%s: kubeadm %s does not know %s, and ignores it", name, t.Version, unknown)
		} else {
			refused = append(refused, unknown.String())
		}
	}
	if len(refused) > 0 {
		const shown = 10
		return fmt.Errorf("%s: kubeadm %s does not know %s, and would ignore it; mind the spelling and the case", name, t.Version, strings.Join(refused[:min(shown, len(refused))], " or "))
	}
	return err
}
