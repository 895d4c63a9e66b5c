package preflight

import (
	"cmp"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

var totalMemory = regexp.MustCompile(`MemTotal: +(\d+) kB`)

// measure reads what the kubelet reads. What cannot be read stays zero.
func measure(sources kubeletconf.Sources) kubeletconf.Machine {
	machine := kubeletconf.Machine{CgroupV1: !hostfs.IsRegular("/sys/fs/cgroup/cgroup.controllers")}
	online, _ := os.ReadFile("/sys/devices/system/cpu/online")
	machine.CPUs, _ = cpuset.Parse(strings.TrimSpace(string(online)))
	memory, _ := os.ReadFile("/proc/meminfo")
	if match := totalMemory.FindSubmatch(memory); match != nil {
		kibibytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
		machine.Memory = kibibytes << 10
	}
	var stat unix.Statfs_t
	isolates := merge.At("localStorageCapacityIsolation").Get(sources.Settings()) != false
	if isolates && unix.Statfs(cmp.Or(sources.Last("root-dir"), "/var/lib/kubelet"), &stat) == nil {
		machine.Storage = int64(stat.Blocks) * stat.Frsize
	}
	return machine
}

// checkKernel finds what a running kubelet puts up with and a starting one does not.
func (h Host) checkKernel(sources kubeletconf.Sources, found *findings) {
	allows := func(field string) bool { return merge.At(field).Get(sources.Settings()) == false }
	if swaps, _ := os.ReadFile("/proc/swaps"); strings.Contains(strings.TrimSpace(string(swaps)), "\n") && !allows("failSwapOn") {
		found.refuse(plan.HostCheck, h.Host.Name, "swap is on, so the kubelet would not start again; run `swapoff -a`, or set kubelet_fail_swap_on: false")
	}
	if h.Source.Version.Minor() >= 35 && measure(sources).CgroupV1 && !allows("failCgroupV1") {
		found.refuse(plan.HostCheck, h.Host.Name, "kubelet %s refuses cgroup v1; boot with cgroup v2, or set kubelet_fail_cgroup_v1: false and add SystemVerification to kubeadm_ignore_preflight_errors", h.Source.Version)
	}
}
