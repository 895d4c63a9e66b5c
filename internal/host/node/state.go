package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// State is the directory of kuberefit's own files on a node.
type State string

// DefaultState is where a node keeps them.
const DefaultState State = "/var/lib/kuberefit"

// StageDir holds the binaries of a version until they are installed.
func (s State) StageDir(v version.Version) string {
	return filepath.Join(string(s), "stage", v.String())
}

// ReleaseDir holds those of etcd and the runtime.
func (s State) ReleaseDir() string { return filepath.Join(string(s), "stage", "releases") }

// PushedDir holds the files that the controller has fetched for the host.
func (s State) PushedDir() string { return filepath.Join(string(s), "stage", "pushed") }

// ClearStage removes the staged binaries of every version.
func (s State) ClearStage() error { return os.RemoveAll(filepath.Join(string(s), "stage")) }

// BackupDir holds the last earlier copy of each file that was replaced.
func (s State) BackupDir() string { return filepath.Join(string(s), "previous") }

// BackUp copies a file into [State.BackupDir].
func (s State) BackUp(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.BackupDir(), 0o700); err != nil {
		return err
	}
	return hostfs.Write(filepath.Join(s.BackupDir(), filepath.Base(path)), text, 0o600)
}

// Lock waits until no other module changes the node, such as one that has outlived its controller, and then keeps others out.
// The kernel releases it if the holder dies.
func (s State) Lock(ctx context.Context, limit time.Duration) (release func(), err error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(string(s))
	if err != nil {
		return nil, err
	}
	err = await.Until(ctx, limit, "another kuberefit task to finish changing this node", func(context.Context) error {
		return syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	})
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return func() { _ = dir.Close() }, nil
}

// AwaitQuiet waits for the same, and writes nothing, so that an observation does not catch the node halfway.
func (s State) AwaitQuiet(ctx context.Context, limit time.Duration) error {
	if _, err := os.Stat(string(s)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	release, err := s.Lock(ctx, limit)
	if err == nil {
		release()
	}
	return err
}

const upgradeFormat = 1

// Upgrade is the record of a control-plane upgrade that has begun on the node and not ended.
// The manifests cannot tell, since they are in place before kubeadm's migrations run.
type Upgrade struct {
	Format int             `json:"version"`
	Target version.Version `json:"target"`
	// AnonymousBindingAbsent says that the binding which kubeadm recreates must go again.
	AnonymousBindingAbsent bool `json:"anonymous_binding_absent"`
}

func (s State) upgradePath() string { return filepath.Join(string(s), "upgrade.json") }

// Upgrade returns the record, or nil when no upgrade is under way.
func (s State) Upgrade() (*Upgrade, error) {
	text, err := os.ReadFile(s.upgradePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var record Upgrade
	if err == nil {
		err = json.Unmarshal(text, &record)
	}
	if err == nil && record.Format != upgradeFormat {
		err = fmt.Errorf("it is in format %d, which needs a newer kuberefit", record.Format)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.upgradePath(), err)
	}
	return &record, nil
}

// BeginUpgrade writes the record.
func (s State) BeginUpgrade(record Upgrade) error {
	record.Format = upgradeFormat
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return hostfs.Write(s.upgradePath(), text, 0o600)
}

// EndUpgrade removes the record.
func (s State) EndUpgrade() error { return os.RemoveAll(s.upgradePath()) }

// ReadRecord fills a record, whose field "version" must be this format. It leaves it alone when there is no such file.
func (s State) ReadRecord(name string, format int, record any) error {
	path := filepath.Join(string(s), name)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored struct{ Version int }
	if err = cmp.Or(err, json.Unmarshal(text, &stored), json.Unmarshal(text, record)); err != nil {
		return fmt.Errorf("%s cannot be read: %w", path, err)
	}
	if stored.Version != format {
		return fmt.Errorf("%s has the format %d, and this release reads %d; use the release that wrote it", path, stored.Version, format)
	}
	return nil
}

// WriteRecord stores one.
func (s State) WriteRecord(name string, record any) error {
	text, err := json.Marshal(record)
	if err := errors.Join(err, os.MkdirAll(string(s), 0o700)); err != nil {
		return err
	}
	return hostfs.Write(filepath.Join(string(s), name), text, 0o600)
}
