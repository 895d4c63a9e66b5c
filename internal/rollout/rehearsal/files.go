package rehearsal

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

// inputFlag matches the flags that name a file to read.
var inputFlag = regexp.MustCompile(`(file|config|-key|-certificate|-authority|-ca)$`)

// MissingFiles says which volumes the kubelet could not mount, and which flags name a file that the container will lack.
// It needs no binary, and covers the files that a component opens only once it has reached the API.
// A flag that stays as it is in present, which may be nil, is not held to a file that it lacks already.
func (s Start) MissingFiles(present *staticpod.Manifest) []string {
	if pod, _ := s.Manifest.Pod(); len(pod.Spec.InitContainers) > 0 || len(pod.Spec.Containers) > 1 {
		return nil // Another container may make them.
	}
	var problems []string
	for _, m := range s.mounts() {
		needs := map[bool]string{true: "file", false: "directory"}[m.is(corev1.HostPathFile)]
		if m.is(corev1.HostPathFile, corev1.HostPathDirectory) && s.kindOf(m.source.Path) != needs {
			problems = append(problems, fmt.Sprintf("the volume %s needs the %s %s, which is not on the node", m.name, needs, m.source.Path))
		}
	}
	flags := s.Manifest.Flags()
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		name := flags[flag]
		if !inputFlag.MatchString(flag) || flag == "log-file" || !path.IsAbs(name) || strings.ContainsAny(name, ",$") {
			continue
		}
		if present != nil && present.Flag(flag) == name && (Start{Manifest: present}).lacks(name) != "" {
			continue
		}
		if reason := s.lacks(name); reason != "" {
			problems = append(problems, fmt.Sprintf("--%s names %s, which %s", flag, name, reason))
		}
	}
	return problems
}

// lacks says why the container will have no file at a path, or "" when it may have one.
func (s Start) lacks(name string) string {
	name = path.Clean(name)
	for _, m := range slices.Backward(s.mounts()) {
		if !within(m.inside, name) {
			continue
		}
		host := path.Join(m.host, strings.TrimPrefix(name, m.inside))
		switch kind := s.kindOf(host); {
		case m.source == nil || kind == "file":
			return ""
		case kind == "directory":
			return "is a directory"
		case host != name:
			return "is not on the node, at " + host
		}
		return "is not on the node"
	}
	if _, err := os.Lstat(path.Join(s.Image, name)); s.Image != "" && err == nil {
		return ""
	}
	if s.kindOf(name) != "" {
		return "is on the node but in no volume of the pod"
	}
	return "is neither on the node nor in a volume of the pod"
}
