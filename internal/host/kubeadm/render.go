package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Render returns the manifests that kubeadm would write on this host, and changes nothing.
// They include etcd's unless the configuration has an external one.
func (t *Tool) Render(ctx context.Context, file config.File) (staticpod.Set, error) {
	want := slices.Clone(staticpod.Components)
	if file.Find(config.Cluster).Get("etcd", "external") != nil {
		want = want[1:]
	}
	file, restorePaths, err := withoutCertificates(file)
	if err != nil {
		return nil, err
	}
	set := staticpod.Set{}
	err = t.withConfig(file, func(dir, path string) error {
		out := filepath.Join(dir, "out")
		if err := os.Mkdir(out, 0o700); err != nil {
			return err
		}
		dryRun := func(phase ...string) error {
			_, err := t.run(ctx, []string{"KUBEADM_INIT_DRYRUN_DIR=" + out}, slices.Concat([]string{"init", "phase"}, phase, []string{"--dry-run", "--config", path})...)
			return err
		}
		err := dryRun("control-plane", "all")
		switch {
		case err != nil || want[0] != staticpod.Etcd:
		case t.release().etcdDryRun:
			err = dryRun("etcd", "local")
		default:
			err = t.renderEtcdInChroot(ctx, file, path, out)
		}
		if err != nil {
			return err
		}
		return collect(out, want, restorePaths, set)
	})
	return set, err
}

// withoutCertificates hides an external CA from kubeadm, which would demand a valid set of all that `init` creates, and
// a node that joined never has that. The replacer puts the real directory back into the output.
func withoutCertificates(file config.File) (config.File, *strings.Replacer, error) {
	const absent = "/kuberefit-no-certificates"
	dir := cmp.Or(file.Find(config.Cluster).Text("certificatesDir"), "/etc/kubernetes/pki")
	external := func(authority string) bool {
		return hostfs.IsRegular(filepath.Join(dir, authority+".crt")) && !hostfs.IsRegular(filepath.Join(dir, authority+".key"))
	}
	if !external("ca") && !external("front-proxy-ca") {
		return file, strings.NewReplacer(), nil
	}
	file = file.Clone()
	cluster := file.Find(config.Cluster)
	problems := []error{cluster.Set(absent, "certificatesDir")}
	for _, field := range []string{"caFile", "certFile", "keyFile"} { // Files outside the directory would get a volume of their own.
		if rest, inside := strings.CutPrefix(cluster.Text("etcd", "external", field), dir+"/"); inside {
			problems = append(problems, cluster.Set(absent+"/"+rest, "etcd", "external", field))
		}
	}
	return file, strings.NewReplacer(absent, dir), errors.Join(problems...)
}

// renderEtcdInChroot gives kubeadm a root that holds only the configuration and the patches.
func (t *Tool) renderEtcdInChroot(ctx context.Context, file config.File, configPath, root string) error {
	if patches := file.Find(config.Init).Text("patches", "directory"); patches != "" {
		if err := os.CopyFS(filepath.Join(root, patches), os.DirFS(patches)); err != nil {
			return err
		}
	}
	if err := os.Link(configPath, filepath.Join(root, "kubeadm.yaml")); err != nil {
		return err
	}
	_, err := t.run(ctx, nil, "init", "phase", "etcd", "local", "--rootfs", root, "--config", "/kubeadm.yaml")
	if err == nil && file.Find(config.Init).Text("patches", "directory") != "" {
		// A patch may be named etcd.yaml too.
		err = os.RemoveAll(filepath.Join(root, file.Find(config.Init).Text("patches", "directory")))
	}
	return err
}

// collect searches the whole directory, since the layout of a dry run's output differs between versions.
func collect(dir string, want []string, restorePaths *strings.Replacer, into staticpod.Set) error {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if component, ok := strings.CutSuffix(entry.Name(), ".yaml"); ok && slices.Contains(want, component) {
			var text []byte
			if text, err = os.ReadFile(path); err == nil {
				into[component], err = staticpod.Parse(path, []byte(restorePaths.Replace(string(text))))
			}
		}
		return err
	})
	for _, component := range want {
		if err == nil && into[component] == nil {
			err = fmt.Errorf("kubeadm's dry run wrote no manifest for %s", component)
		}
	}
	return err
}
