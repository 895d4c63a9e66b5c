package binaries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/pkg/version"
)

// offeredRelease finds one in a package manager's list, where a pre-release has a "~" in place of the "-".
var offeredRelease = regexp.MustCompile(`(?m)(?:^|[\s:|])(\d+\.\d+\.\d+)-`)

// Newest returns the latest release of the source's minor version: the package repository's for a binary that a package owns, and otherwise the download site's.
func Newest(ctx context.Context, dir string, source Source, binary Binary) (version.Version, error) {
	if binary.Manager == "" {
		return source.stable(ctx)
	}
	staging, err := newArea(dir, source, []Binary{binary})
	if err == nil {
		err = staging.create()
	}
	if err != nil {
		return version.Version{}, err
	}
	defer os.RemoveAll(staging.path())
	var list string
	if binary.Manager == managerDpkg {
		list, err = (&apt{area: staging}).offered(ctx, binary)
	} else {
		list, err = (&dnf{area: staging, release: staging.findDnf()}).offered(ctx, binary)
	}
	var newest version.Version
	for _, match := range offeredRelease.FindAllStringSubmatch(list, -1) {
		if v, _ := version.Parse(match[1]); v.Minor() == source.Version.Minor() && newest.Less(v) {
			newest = v
		}
	}
	if newest.IsZero() {
		return newest, redactedError{cmp.Or(err, fmt.Errorf("no repository offers the package %s of that minor version", binary.Package))}
	}
	return newest, nil
}

func (a *apt) offered(ctx context.Context, binary Binary) (string, error) {
	if err := a.refresh(ctx, binary); err != nil {
		return "", err
	}
	output, err := a.command("apt-cache", "madison", binary.Package).Run(ctx)
	return output.Stdout, err
}

func (d *dnf) offered(ctx context.Context, binary Binary) (string, error) {
	if err := d.refresh(ctx, binary); err != nil {
		return "", err
	}
	output, err := d.privateCommand("repoquery", "--queryformat", "%{version}-\n", binary.Package).Run(ctx)
	return output.Stdout, err
}

// stable reads release/stable-1.NN.txt from the site that serves kubeadm.
func (s Source) stable(ctx context.Context) (version.Version, error) {
	const patience = 20 * time.Second
	file := s.File("kubeadm")
	address, err := file.Address()
	if err != nil {
		return version.Version{}, err
	}
	site, _, found := strings.Cut(address.Path, "/release/v")
	if !found || s.SkipDownloads {
		return version.Version{}, errors.New("the download variables name no site that lists releases")
	}
	address.Path, address.RawPath = fmt.Sprintf("%s/release/stable-1.%d.txt", site, s.Version.Minor()), ""
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer in %s", patience))
	defer cancel()
	var text []byte
	err = newDownloader(s).get(ctx, address, func(body io.Reader) (err error) {
		text, err = io.ReadAll(io.LimitReader(body, checksumFileSize))
		return err
	})
	if err != nil {
		return version.Version{}, redactedError{err}
	}
	if newest, _ := version.Parse(string(text)); newest.Minor() == s.Version.Minor() {
		return newest, nil
	}
	return version.Version{}, fmt.Errorf("%s names no release of that minor version", display(address))
}
