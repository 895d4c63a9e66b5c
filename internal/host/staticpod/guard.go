package staticpod

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/kuberefit/kuberefit/internal/host/command"
)

// StandBy has systemd put the parked manifests of dir back when this process lets go of the directory: at release, or by dying.
// The unit is made of the host's own commands, so that whatever kills the modules spares it.
func StandBy(ctx context.Context, dir string) (release func(), err error) {
	held, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(held.Fd()), syscall.LOCK_EX); err == nil {
		_, err = command.Run(ctx, "systemd-run", append([]string{"--collect", "--quiet", "--description=Put back the static pods that kuberefit has stopped"}, standByCommand(dir)...)...)
	}
	if err != nil {
		_ = held.Close()
		return nil, fmt.Errorf("have systemd stand by to start the control plane again: %w", err)
	}
	return func() { _ = held.Close() }, nil
}

func standByCommand(dir string) []string {
	var moves []string
	for _, component := range Components {
		moves = append(moves, fmt.Sprintf("[ ! -e %[1]q ] || mv -n %[1]q %[2]q", parkedPath(dir, component), Path(dir, component)))
	}
	return []string{"flock", dir, "sh", "-c", strings.Join(moves, "; ")}
}
