package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/command"
)

// Service is a systemd unit.
type Service struct {
	Name string
	// Path is the binary that the unit starts.
	Path string
	// ArgsTemplate is the rest of the unit's command line, with its variables unexpanded.
	ArgsTemplate     string
	EnvironmentFiles []string
	// PID is "0" and Args is empty while it is down.
	PID  string
	Args []string
}

var (
	execPath = regexp.MustCompile(`(?m)^ExecStart=\{ path=(\S+) ; argv\[\]=\S+ ?(.*?) ; ignore_errors=`)
	envFile  = regexp.MustCompile(`(?m)^EnvironmentFiles?=(/.*) \(ignore_errors=`)
	mainPID  = regexp.MustCompile(`(?m)^MainPID=(\d+)`)
)

// KubeletService asks systemd about the kubelet.
func KubeletService(ctx context.Context) (Service, error) { return FindService(ctx, "kubelet") }

// ErrNoService says that the host lacks a unit.
var ErrNoService = errors.New("systemd has no such service on this host")

// FindService asks systemd about one.
func FindService(ctx context.Context, name string) (Service, error) {
	output, err := Systemctl(ctx, "show", "--property=ExecStart,MainPID,EnvironmentFiles", name+".service")
	if err != nil {
		return Service{}, err
	}
	path, pid := execPath.FindStringSubmatch(output), mainPID.FindStringSubmatch(output)
	if path == nil || pid == nil {
		return Service{}, fmt.Errorf("%s.service: %w", name, ErrNoService)
	}
	service := Service{Name: name, Path: path[1], ArgsTemplate: path[2], PID: pid[1]}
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

// Running reports whether it has a process.
func (s Service) Running() bool { return len(s.Args) > 0 }

// Runs reports whether that process is the file that is now at path, and not one that it replaced.
func (s Service) Runs(path string) bool {
	running, errRunning := os.Stat("/proc/" + s.PID + "/exe")
	installed, errInstalled := os.Stat(path)
	return errRunning == nil && errInstalled == nil && os.SameFile(running, installed)
}

// Flag returns the last value of one of the running process's flags, or "".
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

// Executable returns the file that the process runs, or the one that it will.
func (s Service) Executable() string {
	if s.Running() {
		return "/proc/" + s.PID + "/exe"
	}
	return s.Path
}

// Restart returns once the service has told systemd that it is ready. If it does not, the error quotes its journal.
func (s Service) Restart(ctx context.Context, limit time.Duration) error {
	began := time.Now()
	bounded, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it was not ready after %s", limit))
	defer cancel()
	_, _ = Systemctl(ctx, "reset-failed", s.Name) // A crash loop may have used up its starts.
	_, err := Systemctl(bounded, "restart", s.Name)
	if err == nil {
		return nil
	}
	_, _ = command.Run(ctx, command.Find("journalctl"), "--sync")
	journal, _ := command.Run(ctx, command.Find("journalctl"), "--identifier="+filepath.Base(s.Path), "--output=cat", "--no-pager", fmt.Sprintf("--since=@%d", began.Unix()))
	return fmt.Errorf("%s did not start (%w): %.1200s\nSee `journalctl -u %[1]s`", s.Name, cmp.Or(context.Cause(bounded), errors.New("it exited")), command.Evidence(journal, 3))
}
