package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Draft is a copy of a certificate directory in which kubeadm has issued everything anew.
// The live pairs stay in place until their replacements exist.
type Draft struct {
	live, scratch string
	// Changes lists the files to create and the certificates that lack a wanted name.
	Changes  []config.Change
	files    []string
	unwanted []string
}

// NewDraft lets issue work on a copy of certDir, without the certificates that the node could sign again.
// A live certificate is replaced if it lacks a name, or has one of the unwanted. The caller must discard the draft.
func NewDraft(certDir string, unwanted []string, issue func(dir string) error) (*Draft, error) {
	scratch, err := os.MkdirTemp("", "kuberefit-")
	if err != nil {
		return nil, err
	}
	draft := &Draft{live: certDir, scratch: scratch, unwanted: unwanted}
	if err = draft.copyAuthorities(); err == nil {
		err = issue(scratch)
	}
	if err == nil {
		err = fs.WalkDir(os.DirFS(scratch), ".", draft.compare)
	}
	if err != nil {
		draft.Discard()
		return nil, err
	}
	return draft, nil
}

// Discard removes the copy.
func (d *Draft) Discard() { _ = os.RemoveAll(d.scratch) }

func (d *Draft) copyAuthorities() error {
	names := []string{"sa.key", "sa.pub"}
	for leaf, signer := range signers {
		names = append(names, signer+".crt", signer+".key")
		if !hostfs.IsRegular(filepath.Join(d.live, signer+".key")) {
			names = append(names, leaf+".crt", leaf+".key")
		}
	}
	for _, name := range names {
		if err := copyFile(filepath.Join(d.live, name), filepath.Join(d.scratch, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (d *Draft) compare(name string, entry fs.DirEntry, err error) error {
	if err != nil || entry.IsDir() {
		return err
	}
	stem, extension := strings.TrimSuffix(name, filepath.Ext(name)), filepath.Ext(name)
	_, isLeaf := signers[stem]
	switch {
	case isLeaf && extension == ".key": // It goes with its certificate.
	case !isLeaf && hostfs.IsRegular(filepath.Join(d.live, name)):
	case !isLeaf:
		d.files, d.Changes = append(d.files, name), append(d.Changes, config.Change{Path: name, After: "new"})
	default:
		return d.compareLeaf(stem)
	}
	return nil
}

func (d *Draft) compareLeaf(stem string) error {
	issued, err := fromFile(filepath.Join(d.scratch, stem+".crt"))
	if err != nil {
		return err
	}
	change := config.Change{Path: stem + ".crt", After: describe(issued)}
	pair, err := tls.LoadX509KeyPair(filepath.Join(d.live, stem+".crt"), filepath.Join(d.live, stem+".key"))
	if err == nil {
		present, wanted := names(pair.Leaf), names(issued)
		lacks := slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(present, name) })
		// Any other surplus name is no reason to reissue: a client may depend on it.
		exceeds := slices.ContainsFunc(d.unwanted, func(name string) bool { return slices.Contains(present, name) && !slices.Contains(wanted, name) })
		if time.Now().Before(pair.Leaf.NotAfter) && !lacks && !exceeds {
			return nil
		}
		change.Before = describe(pair.Leaf)
	}
	d.files, d.Changes = append(d.files, stem+".key", stem+".crt"), append(d.Changes, change)
	return nil
}

// Install puts the changed files in place, after passing each one that it replaces to backUp.
func (d *Draft) Install(backUp func(path string) error) error {
	for _, name := range d.files {
		path := filepath.Join(d.live, name)
		if hostfs.IsRegular(path) {
			if err := backUp(path); err != nil {
				return err
			}
		}
		if err := copyFile(filepath.Join(d.scratch, name), path); err != nil {
			return err
		}
	}
	return nil
}

// AwaitServed waits until the API server at endpoint presents the draft's serving certificate, if that changed.
// The API server rereads the file by itself.
func (d *Draft) AwaitServed(ctx context.Context, endpoint string, limit time.Duration) error {
	if !slices.Contains(d.files, "apiserver.crt") {
		return nil
	}
	want, err := fromFile(filepath.Join(d.live, "apiserver.crt"))
	if err != nil {
		return err
	}
	return await.Until(ctx, limit, "the API server at "+endpoint+" to serve its new certificate", func(ctx context.Context) error {
		// The certificate is compared whole below, which is stricter than verifying its chain.
		connection, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext(ctx, "tcp", endpoint) //nolint:gosec // See above.
		if err != nil {
			return err
		}
		defer connection.Close()
		if !connection.(*tls.Conn).ConnectionState().PeerCertificates[0].Equal(want) {
			return errors.New("it still serves the earlier certificate")
		}
		return nil
	})
}

func names(cert *x509.Certificate) []string {
	all := slices.Clone(cert.DNSNames)
	for _, address := range cert.IPAddresses {
		all = append(all, address.String())
	}
	slices.Sort(all)
	return all
}

func describe(cert *x509.Certificate) string {
	subjects := names(cert)
	if len(subjects) == 0 {
		subjects = []string{cert.Subject.CommonName}
	}
	return strings.Join(subjects, ", ") + " (until " + cert.NotAfter.Format(time.DateOnly) + ")"
}

func copyFile(from, to string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	info, err := os.Stat(from)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o755)
	}
	if err != nil {
		return err
	}
	return hostfs.Write(to, text, info.Mode().Perm())
}
