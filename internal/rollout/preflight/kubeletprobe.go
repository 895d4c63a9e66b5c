package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
)

const (
	nobody      = 65534
	plantedStop = "kuberefit-stops-here"
)

// stopAfterValidation makes a kubelet exit between checking its settings and doing anything. Its first act after the check
// is to prepare TLS: it makes no certificate when one is named, and then fails on the version. Should a release reorder
// that, it fails on the lock flags, before it has a client or has looked at the runtime.
var stopAfterValidation = []string{
	"--tls-cert-file=/nonexistent", "--tls-private-key-file=/nonexistent", "--tls-min-version=" + plantedStop,
	"--exit-on-lock-contention=true", "--lock-file=", "--kubeconfig=", "--bootstrap-kubeconfig=",
}

// kubeletProbe has a real kubelet load settings, as the user nobody. That user cannot enter the directories that hold
// the binary and the file, so both are passed open.
type kubeletProbe struct {
	scratch     string
	binary, dir *os.File
}

func openKubeletProbe(path string) (_ *kubeletProbe, err error) {
	p := &kubeletProbe{}
	if p.scratch, err = hostfs.BinaryDir(); err != nil {
		return nil, err
	}
	dir := filepath.Join(p.scratch, "kubelet")
	if err = errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o755)); err == nil {
		p.dir, err = os.Open(dir)
	}
	if err == nil {
		p.binary, err = openForAll(path, filepath.Join(dir, "kubelet"))
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// openForAll opens a binary, or a copy if others may not run it.
func openForAll(path, copyPath string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode()&0o005 == 0o005 {
		return file, nil
	}
	defer file.Close()
	if err := hostfs.WriteFrom(copyPath, file, 0o755); err != nil {
		return nil, err
	}
	return os.Open(copyPath)
}

func (p *kubeletProbe) close() {
	_, _, _ = p.binary.Close(), p.dir.Close(), os.RemoveAll(p.scratch)
}

// verdict is what a kubelet says of its settings.
type verdict struct {
	// failure is empty when it takes them.
	failure string
	// unknown are the dotted fields that it ignores.
	unknown []string
}

var (
	// The forms are those of a log in text or JSON, of one with several lines, of 1.24, and of a bad gate in a newer kubelet's file.
	kubeletFailure = regexp.MustCompile(`(?m)"command failed"(?: err=|,"err":)("(?:[^"\\]|\\.)*")|"command failed" err=<\s*(.*)|^Error: (.*)|^panic: (?:.*?error: )?(.*)`)
	unknownField   = regexp.MustCompile(`unknown field \\"([^"\\]+)`)
	// The kubelet follows a failed validation with the configuration, which may hold credentials.
	failureContext = regexp.MustCompile(`(?s), path: (?:&|/proc/self/\S*$).*`)
)

func (p *kubeletProbe) load(ctx context.Context, settings any, args []string) (verdict, error) {
	text, err := kubeletconf.Document{Tree: settings}.Render()
	if err == nil {
		err = hostfs.Write(filepath.Join(p.dir.Name(), "config.yaml"), text, 0o644)
	}
	if err != nil {
		return verdict{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	kubelet := exec.CommandContext(ctx, "/proc/self/fd/3", slices.Concat(args, []string{"--config=/proc/self/fd/4/config.yaml"}, stopAfterValidation)...)
	kubelet.ExtraFiles, kubelet.Env, kubelet.Dir = []*os.File{p.binary, p.dir}, []string{}, "/"
	if os.Geteuid() == 0 {
		kubelet.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	raw, err := kubelet.CombinedOutput()
	output := string(raw)
	match := kubeletFailure.FindStringSubmatch(output)
	switch {
	case err == nil:
		return verdict{failure: "it would only print its help or its version"}, nil
	case match != nil && strings.Contains(match[0], "permission denied"):
		return verdict{}, errors.New("it needs root to give a verdict")
	case match == nil:
		return verdict{}, fmt.Errorf("it gave no verdict: %w", err)
	}
	var v verdict
	for _, field := range unknownField.FindAllStringSubmatch(output, -1) {
		v.unknown = append(v.unknown, field[1])
	}
	quoted, _ := strconv.Unquote(match[1])
	if failure := quoted + strings.Join(match[2:], ""); !strings.Contains(failure, plantedStop) {
		v.failure = cmp.Or(failureContext.ReplaceAllString(failure, ""), "it rejects them")
	}
	return v, nil
}
