package command

import (
	"context"
	"fmt"
	"os"
	"syscall"
)

// StandBy has systemd run a script when this process lets go of a file or directory: at release, or by dying.
// The unit is made of the host's own commands, so that whatever kills the modules spares it.
func StandBy(ctx context.Context, path, purpose, script string) (release func(), err error) {
	held, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(held.Fd()), syscall.LOCK_EX); err == nil {
		_, err = Run(ctx, "systemd-run", "--collect", "--quiet", "--description=kuberefit stands by to "+purpose, "flock", path, "sh", "-c", script)
	}
	if err != nil {
		_ = held.Close()
		return nil, fmt.Errorf("have systemd stand by to %s: %w", purpose, err)
	}
	return func() { _ = held.Close() }, nil
}
