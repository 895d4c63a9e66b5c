package staticpod

import (
	"context"
	"fmt"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/command"
)

// StandBy has systemd put the parked manifests of dir back at release, or when this process dies.
func StandBy(ctx context.Context, dir string) (release func(), err error) {
	return command.StandBy(ctx, dir, "start the control plane again", UnparkScript(dir))
}

// UnparkScript returns shell commands that put the parked manifests of dir back.
func UnparkScript(dir string) string {
	var moves []string
	for _, component := range Components {
		moves = append(moves, fmt.Sprintf("[ ! -e %[1]q ] || mv -n %[1]q %[2]q", ParkedPath(dir, component), Path(dir, component)))
	}
	return strings.Join(moves, "; ")
}
