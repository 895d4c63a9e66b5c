// Package kubeadm runs one kubeadm binary in the way that its version expects.
package kubeadm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const defaultTimeout = 10 * time.Minute

// Tool is a kubeadm binary.
type Tool struct {
	Path    string
	Version version.Version
	// Kubeconfig is the credential for the commands that talk to the cluster; empty leaves the choice to kubeadm.
	Kubeconfig string
	// KubeletKubeconfig takes its place where kubeadm reads the node's name from the credential.
	KubeletKubeconfig string
	// BinDir goes first on PATH, where kubeadm looks for the kubelet.
	BinDir string
	// ProxyEnv replaces the caller's proxy variables, which kubeadm would copy into manifests.
	ProxyEnv []string
	// Timeout bounds each run.
	Timeout time.Duration
	// Output gathers what the runs that change something printed, with the last exit code.
	Output command.Output

	// secrets are those of the configurations that kubeadm has been given.
	secrets []string
}

// Open asks a kubeadm binary for its version.
func Open(ctx context.Context, path string) (*Tool, error) {
	found, err := binaries.VersionOf(ctx, "kubeadm", path)
	if err != nil {
		return nil, err
	}
	if found.Minor() < oldestMinor {
		return nil, fmt.Errorf("%s is %s; the oldest supported kubeadm is 1.%d", path, found, oldestMinor)
	}
	return &Tool{Path: path, Version: found, BinDir: filepath.Dir(path), Timeout: defaultTimeout}, nil
}

// Run runs kubeadm for its effect.
func (t *Tool) Run(ctx context.Context, args ...string) error {
	output, err := t.run(ctx, nil, args...)
	t.Output = command.Output{Stdout: t.Output.Stdout + t.masked(output.Stdout), Stderr: t.Output.Stderr + t.masked(output.Stderr), Code: output.Code}
	return err
}

// RunWith is [Tool.Run] with a configuration passed as --config.
func (t *Tool) RunWith(ctx context.Context, file config.File, args ...string) error {
	return t.withConfig(file, func(_, path string) error {
		return t.Run(ctx, append(slices.Clone(args), "--config", path)...)
	})
}

// Images returns the images that a configuration needs, by the last part of their repository's name.
func (t *Tool) Images(ctx context.Context, file config.File) (map[string]string, error) {
	images := map[string]string{}
	err := t.withConfig(file, func(_, path string) error {
		output, err := t.run(ctx, nil, "config", "images", "list", "--config", path)
		for _, image := range strings.Fields(output.Stdout) {
			name, _, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
			images[name] = image
		}
		return err
	})
	return images, err
}

// KubeconfigArgs returns the flag that names the tool's credential, if it has one.
func (t *Tool) KubeconfigArgs() []string {
	if t.Kubeconfig == "" {
		return nil
	}
	return []string{"--kubeconfig", t.Kubeconfig}
}

func (t *Tool) run(ctx context.Context, extraEnv []string, args ...string) (command.Output, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.Timeout, fmt.Errorf("kubeadm did not finish in %s", t.Timeout))
	defer cancel()
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return IsProxyVariable(name) || name == "KUBECONFIG"
	})
	path := "PATH=" + strings.Join([]string{t.BinDir, os.Getenv("PATH"), "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, ":")
	return command.Command{Path: t.Path, Args: args, Env: slices.Concat(env, t.ProxyEnv, extraEnv, []string{path}), Mask: t.masked}.Run(ctx)
}

// IsProxyVariable reports whether kubeadm copies that environment variable into manifests.
func IsProxyVariable(name string) bool { return strings.HasSuffix(strings.ToLower(name), "_proxy") }

// withConfig writes a configuration, in this kubeadm's API, to a private directory that lasts for the call.
func (t *Tool) withConfig(file config.File, use func(dir, path string) error) error {
	t.Conceal(file)
	// Only the upgrade commands take an UpgradeConfiguration, and 1.30's others refuse a file that has one.
	file = slices.DeleteFunc(slices.Clone(file), func(d *config.Document) bool { return d.Kind() == config.Upgrade })
	file, err := file.Convert(config.APIVersionFor(t.Version))
	if err != nil {
		return fmt.Errorf("kubeadm %s cannot read this configuration: %w", t.Version, err)
	}
	return withTempDir(func(dir string) error {
		path := filepath.Join(dir, "kubeadm.yaml")
		if err := os.WriteFile(path, file.Render(), 0o600); err != nil {
			return err
		}
		return use(dir, path)
	})
}

func withTempDir(use func(dir string) error) error {
	dir, err := os.MkdirTemp("", "kuberefit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(dir)
}
