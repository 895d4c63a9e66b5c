package artifact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// debFiles has, for each package, everything but its program and the fields that all share.
//
//go:embed debs
var debFiles embed.FS

// addRepositories adds a flat apt repository with two versions of an OS package and, where nodes use them, one for each minor version of Kubernetes.
func (b builder) addRepositories(ctx context.Context, c *Catalog, spec topology.Spec, releases ...Release) error {
	indexes := map[string]string{}
	add := func(repo, name, version, program string) error {
		file := fmt.Sprintf("amd64/%s_%s_amd64.deb", name, version)
		if _, done := c.Files[repo+file]; done {
			return nil
		}
		dir, errDeb := b.deb(ctx, name, version, program)
		stanza, err := readString(filepath.Join(dir, "stanza"))
		c.Files[repo+file] = Content{Path: filepath.Join(dir, "package.deb")}
		indexes[repo] += stanza + "Filename: " + file + "\n\n"
		return cmp.Or(errDeb, err)
	}
	errs := []error{add("/os/", "lab-os", "1.0", "/bin/true"), add("/os/", "lab-os", "2.0", "/bin/true")}
	for _, r := range releases {
		for _, name := range nodePrograms {
			if !spec.IsKubespray() {
				errs = append(errs, add("/core:/stable:/v"+topology.Minor(r.Version)+"/deb/", name, r.Version+"-1.1", r.Program(name)))
			}
		}
	}
	// A day back, so that the index is never from the future.
	date := time.Now().UTC().AddDate(0, 0, -1).Format(time.RFC1123)
	for repo, index := range indexes {
		c.Files[repo+"Packages"] = Content{Data: []byte(index)}
		c.Files[repo+"Release"] = Content{Data: fmt.Appendf(nil, "Date: %s\nArchitectures: amd64\nSHA256:\n %x %d Packages\n", date, sha256.Sum256([]byte(index)), len(index))}
	}
	return errors.Join(errs...)
}

// deb builds package.deb and its stanza for the index.
func (b builder) deb(ctx context.Context, name, version, program string) (string, error) {
	files, err := fs.Sub(debFiles, "debs/"+name)
	if err != nil {
		return "", err
	}
	key, err := host.TreeKey(files)
	if err != nil {
		return "", err
	}
	own, err := fs.ReadFile(files, "DEBIAN/control")
	if err != nil {
		return "", err
	}
	control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: kuberefit lab <lab@lab.test>\n%s", name, version, own)
	return b.cached(ctx, "deb-"+name+"-"+version, []any{key, control, program}, func(tmp string) error {
		stage, deb := filepath.Join(tmp, "stage"), filepath.Join(tmp, "package.deb")
		if err := os.CopyFS(stage, files); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(stage, "DEBIAN/control"), []byte(control), 0o644); err != nil {
			return err
		}
		if err := os.Chmod(filepath.Join(stage, "DEBIAN/postinst"), 0o755); err != nil && !os.IsNotExist(err) {
			return err
		}
		if err := host.Run(ctx, "install", "-D", program, filepath.Join(stage, "usr/bin", name)); err != nil {
			return err
		}
		if err := host.Run(ctx, "dpkg-deb", "-Znone", "--root-owner-group", "--build", stage, deb); err != nil {
			return err
		}
		sum, size, err := hashFile(deb)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(tmp, "stanza"), fmt.Appendf(nil, "%sSize: %d\nSHA256: %s\n", control, size, sum.Hex), 0o644); err != nil {
			return err
		}
		return os.RemoveAll(stage)
	})
}
