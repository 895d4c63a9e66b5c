package node

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/envfile"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
)

var (
	systemdVersion  = regexp.MustCompile(`^systemd (\d+)`)
	unitComment     = regexp.MustCompile(`(?m)^[ \t]*[#;].*\n`)
	unitEnvironment = regexp.MustCompile(`(?m)^[ \t]*Environment[ \t]*=(.*)$`)
)

// CommandLine returns what the unit and its environment files would start the kubelet with now.
func (s Service) CommandLine(ctx context.Context) (kubeletconf.CommandLine, error) {
	// Older releases of `systemctl show` print a variable that has a space as "[unprintable]".
	text, errText := Systemctl(ctx, "cat", "kubelet.service")
	about, errAbout := Systemctl(ctx, "--version")
	if err := errors.Join(errText, errAbout); err != nil {
		return kubeletconf.CommandLine{}, err
	}
	unit := envfile.Unit{Args: strings.Fields(s.ArgsTemplate), Environment: environmentOf(text)}
	if match := systemdVersion.FindStringSubmatch(about); match != nil {
		unit.Systemd, _ = strconv.Atoi(match[1])
	}
	for _, pattern := range s.EnvironmentFiles {
		paths := []string{pattern}
		if strings.ContainsAny(pattern, "*?[") {
			paths, _ = filepath.Glob(pattern) // A bad pattern matches nothing.
		}
		for _, path := range paths {
			content, err := hostfs.Read(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return kubeletconf.CommandLine{}, err
			}
			unit.Files = append(unit.Files, envfile.File{Path: path, Text: string(content)})
		}
	}
	return kubeletconf.CommandLine{Unit: unit}, nil
}

// environmentOf reads the Environment lines of a unit and its drop-ins. An empty one forgets those before it.
func environmentOf(unit string) map[string]string {
	unit = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "%%", "%").Replace(unitComment.ReplaceAllString(unit, ""))
	environment := map[string]string{}
	for _, match := range unitEnvironment.FindAllStringSubmatch(unit, -1) {
		assignments := envfile.Split(match[1])
		if len(assignments) == 0 {
			clear(environment)
		}
		for _, assignment := range assignments {
			if name, value, is := strings.Cut(assignment, "="); is {
				environment[name] = value
			}
		}
	}
	return environment
}
