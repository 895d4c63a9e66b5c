package node

import (
	"bytes"
	"context"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/command"
)

// Service is the kubelet's systemd unit.
type Service struct {
	// Path is the program that the unit starts.
	Path string
	// ArgsTemplate is the rest of the unit's command line, with its variables unexpanded.
	ArgsTemplate     string
	EnvironmentFiles []string
	// PID is "0" and Args is empty while the kubelet is down.
	PID  string
	Args []string
}

var (
	execPath = regexp.MustCompile(`(?m)^ExecStart=\{ path=(\S+) ; argv\[\]=\S+ ?(.*?) ; ignore_errors=`)
	envFile  = regexp.MustCompile(`(?m)^EnvironmentFiles?=(/.*) \(ignore_errors=`)
	mainPID  = regexp.MustCompile(`(?m)^MainPID=(\d+)`)
)

// KubeletService asks systemd about the kubelet.
func KubeletService(ctx context.Context) (Service, error) {
	output, err := Systemctl(ctx, "show", "--property=ExecStart,MainPID,EnvironmentFiles", "kubelet.service")
	if err != nil {
		return Service{}, err
	}
	path, pid := execPath.FindStringSubmatch(output), mainPID.FindStringSubmatch(output)
	if path == nil || pid == nil {
		return Service{}, errors.New("systemd has no kubelet.service on this host")
	}
	service := Service{Path: path[1], ArgsTemplate: path[2], PID: pid[1]}
	for _, match := range envFile.FindAllStringSubmatch(output, -1) {
		service.EnvironmentFiles = append(service.EnvironmentFiles, match[1])
	}
	if commandLine, err := os.ReadFile("/proc/" + service.PID + "/cmdline"); err == nil {
		service.Args = strings.Split(string(commandLine), "\x00")
	}
	return service, nil
}

// Systemctl runs systemctl.
func Systemctl(ctx context.Context, args ...string) (string, error) {
	path := command.Find("systemctl")
	if path == "" {
		return "", errors.New("systemctl is missing: the kubelet must be a systemd service")
	}
	return command.Run(ctx, path, args...)
}

// Running reports whether the kubelet has a process.
func (s Service) Running() bool { return len(s.Args) > 0 }

// Runs reports whether that process is the file that is now at path, and not one that it replaced.
func (s Service) Runs(path string) bool {
	running, errRunning := os.Stat("/proc/" + s.PID + "/exe")
	installed, errInstalled := os.Stat(path)
	return errRunning == nil && errInstalled == nil && os.SameFile(running, installed)
}

// Flag returns the last value of one of the running kubelet's flags, or "".
func (s Service) Flag(name string) (value string) {
	for i, arg := range s.Args {
		if rest, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			value = rest
		} else if arg == "--"+name && i+1 < len(s.Args) {
			value = s.Args[i+1]
		}
	}
	return value
}

// Started returns when the process began, rounded up. It goes by the time since boot, so a clock that was set since does not matter.
func (s Service) Started() (time.Time, error) {
	const (
		startField = 19 // Of /proc/<pid>/stat, counted from the one after the name.
		tick       = 10 * time.Millisecond
	)
	stat, errStat := os.ReadFile("/proc/" + s.PID + "/stat")
	uptime, errUptime := os.ReadFile("/proc/uptime")
	now := time.Now()
	if err := errors.Join(errStat, errUptime); err != nil {
		return time.Time{}, err
	}
	ticks, errTicks := strconv.Atoi(strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[startField])
	up, errUp := time.ParseDuration(strings.Fields(string(uptime))[0] + "s")
	return now.Add(time.Duration(ticks+1)*tick - up), errors.Join(errTicks, errUp)
}
