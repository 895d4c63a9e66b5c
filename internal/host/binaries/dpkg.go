package binaries

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

const dpkgLockLimit = 15 * time.Minute

// keepHolds runs a command and then restores the holds listed in the file $0, since dpkg drops the
// hold of a package that it upgrades. It is a script so that it finishes when its caller is killed.
// Descriptor 3 is the lock, which a daemon started by a package must not inherit.
const keepHolds = `"$@" 3>&-; status=$?; dpkg --set-selections <"$0" && rm -f "$0" && exit $status`

// dpkgDatabase is dpkg's database, locked against other front ends. Holding one lock throughout
// means that an unattended upgrade never sees the moment in which a package has lost its hold.
type dpkgDatabase struct {
	area
	lock *os.File
}

// holdsPath lists the holds for as long as a transaction may have dropped them, and so survives a power cut.
func (a area) holdsPath() string { return filepath.Join(a.root, "dpkg-holds") }

func lockDpkg(ctx context.Context, staging area) (dpkgDatabase, error) {
	if err := staging.create(); err != nil {
		return dpkgDatabase{}, err
	}
	status, err := aptPath(ctx, "Dir::State::status/f")
	if err != nil {
		return dpkgDatabase{}, err
	}
	lock, err := os.OpenFile(filepath.Join(filepath.Dir(status), "lock-frontend"), os.O_RDWR|os.O_CREATE, 0o640)
	if err != nil {
		return dpkgDatabase{}, err
	}
	err = await.Until(ctx, dpkgLockLimit, "the dpkg lock", func(context.Context) error {
		// Unlike a process's lock, an open file's lock stays with the child that inherits it.
		err := unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		switch {
		case err == nil:
			return nil
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES):
			return fmt.Errorf("another package manager holds %s", lock.Name())
		default:
			return await.Abort(fmt.Errorf("lock %s: %w", lock.Name(), err))
		}
	})
	if err != nil {
		return dpkgDatabase{}, errors.Join(err, lock.Close())
	}
	return dpkgDatabase{area: staging, lock: lock}, nil
}

func (d dpkgDatabase) unlock() { _ = d.lock.Close() }

// run carries out a transaction and leaves the holds as they were.
func (d dpkgDatabase) run(ctx context.Context, transaction command.Command) error {
	if err := d.recordHolds(ctx); err != nil {
		return err
	}
	return runToCompletion(ctx, command.Command{
		Path: "/bin/sh",
		Args: append([]string{"-c", keepHolds, d.holdsPath(), transaction.Path}, transaction.Args...),
		Env:  append(transaction.Env, "DPKG_FRONTEND_LOCKED=1"),
	}, filepath.Join(d.root, "install.log"), d.lock)
}

// recordHolds adds the present holds to any that an interrupted transaction left unrestored.
func (d dpkgDatabase) recordHolds(ctx context.Context) error {
	holds, err := os.ReadFile(d.holdsPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	selections, err := tool("dpkg", "--get-selections").Run(ctx)
	if err != nil {
		return err
	}
	for line := range strings.Lines(selections.Stdout) {
		if strings.HasSuffix(line, "\thold\n") {
			holds = append(holds, line...)
		}
	}
	return hostfs.Write(d.holdsPath(), holds, 0o600)
}
