package kubeletconf

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

// Machine is what the settings must fit. What is zero is not known, and is not checked.
type Machine struct {
	CPUs cpuset.CPUSet
	// Memory and Storage are in bytes. The storage is the file system of the kubelet's directory.
	Memory, Storage int64
	CgroupV1        bool
}

// Problem is a reason for which the kubelet would exit, or would not do what was meant.
type Problem struct {
	// Fields are the dotted places that cause it.
	Fields []string
	Text   string
	// Starts is true for a typo that the kubelet would take at its word.
	Starts bool
}

type problems []Problem

func (p *problems) add(field, format string, args ...any) {
	*p = append(*p, Problem{Fields: []string{field}, Text: field + " " + fmt.Sprintf(format, args...)})
}

var (
	reservations = []string{"kubeReserved", "systemReserved"}
	reservable   = []string{"cpu", "memory", "ephemeral-storage", "pid"}
	signals      = []string{
		"memory.available", "allocatableMemory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree",
		"containerfs.available", "containerfs.inodesFree", "pid.available",
	}
	choices = map[string][]string{
		"cpuManagerPolicy": {"none", "static"}, "memoryManagerPolicy": {"None", "Static"}, "cgroupDriver": {"cgroupfs", "systemd"},
		"authorization.mode": {"AlwaysAllow", "Webhook"}, "tlsMinVersion": {"VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"},
	}
)

// LateProblems finds what the kubelet passes when it loads its settings, and exits on only after it has begun to work.
func LateProblems(settings any, machine Machine) []Problem {
	var found problems
	get := func(field string) string { return merge.Text(merge.At(field).Get(settings)) }
	for _, field := range slices.Sorted(maps.Keys(choices)) {
		if value := get(field); value != "" && !slices.Contains(choices[field], value) {
			found.add(field, "is %q, and must be one of %s", value, strings.Join(choices[field], ", "))
		}
	}
	if size := get("containerLogMaxSize"); size != "" {
		found.checkQuantity("containerLogMaxSize", size)
	}
	for _, field := range reservations {
		for name, amount := range entries(settings, field) {
			if !slices.Contains(reservable, name) {
				found.add(field+"."+name, "is none of %s", strings.Join(reservable, ", "))
			}
			found.checkQuantity(field+"."+name, amount)
		}
	}
	found.checkEviction(settings)
	found.checkCapacity(settings, machine)

	cpus, _ := cpuset.Parse(get("reservedSystemCPUs")) // The kubelet checks its syntax early.
	if !machine.CPUs.IsEmpty() && !cpus.IsSubsetOf(machine.CPUs) {
		found.add("reservedSystemCPUs", "is %s, and the node's CPUs are %s", cpus, machine.CPUs)
	}
	if reserved := Withheld(settings, "cpu", 0); get("cpuManagerPolicy") == "static" && cpus.IsEmpty() && reserved.IsZero() {
		found.add("cpuManagerPolicy", "is static, which needs some CPU in kubeReserved, systemReserved or reservedSystemCPUs")
	}
	if machine.CgroupV1 && get("memorySwap.swapBehavior") == "LimitedSwap" {
		found.add("memorySwap.swapBehavior", "is LimitedSwap, which needs cgroup v2")
	}
	slices.SortStableFunc(found, func(a, b Problem) int { return strings.Compare(a.Text, b.Text) })
	return found
}

func entries(settings any, field string) map[string]string {
	fields, _ := merge.At(field).Get(settings).(map[string]any)
	texts := map[string]string{}
	for key, value := range fields {
		texts[key] = merge.Text(value)
	}
	return texts
}

func (p *problems) checkQuantity(field, value string) {
	amount, err := resource.ParseQuantity(value)
	switch isCPU := strings.HasSuffix(field, ".cpu"); {
	case isCPU && (err != nil || amount.Sign() < 0):
		p.add(field, "is %q, and must be a quantity such as 100m or 1", value)
	case err != nil || amount.Sign() < 0:
		p.add(field, "is %q, and must be a quantity such as 512Mi", value)
	case !isCPU && strings.HasSuffix(value, "m"):
		*p = append(*p, Problem{Fields: []string{field}, Text: fmt.Sprintf("%s is %q, where m means thousandths; for mebibytes write %si", field, value, strings.ToUpper(value)), Starts: true})
	}
}

func percentage(value string) (share float64, is bool) {
	number, is := strings.CutSuffix(value, "%")
	share, err := strconv.ParseFloat(number, 64)
	return share / 100, is && err == nil && share >= 0 && share <= 100
}

func (p *problems) checkEviction(settings any) {
	graces := entries(settings, "evictionSoftGracePeriod")
	for _, field := range []string{"evictionHard", "evictionSoft", "evictionMinimumReclaim"} {
		for signal, value := range entries(settings, field) {
			share, isShare := percentage(value)
			amount, err := resource.ParseQuantity(value)
			// 0% and 100% switch a threshold off.
			off := isShare && (share == 0 || share == 1)
			switch place := field + "." + signal; {
			case !slices.Contains(signals, signal):
				p.add(place, "is none of the signals %s", strings.Join(signals, ", "))
			case !isShare && (err != nil || amount.Sign() < 0 || amount.IsZero() && field != "evictionMinimumReclaim"):
				p.add(place, "is %q, and must be a percentage or a quantity above zero, such as 10%% or 100Mi", value)
			case field == "evictionSoft" && !off && graces[signal] == "":
				p.add(place, "needs a period in evictionSoftGracePeriod")
			case !isShare:
				p.checkQuantity(place, value)
			}
		}
	}
	for signal, value := range graces {
		if period, err := time.ParseDuration(value); err != nil || period < 0 {
			p.add("evictionSoftGracePeriod."+signal, "is %q, and must be a duration such as 90s", value)
		}
	}
}

// evictionSignals keep a part of a resource from pods, and have these thresholds where evictionHard is not set.
var evictionSignals = map[string]struct{ name, usual string }{"memory": {"memory.available", "100Mi"}, "ephemeral-storage": {"nodefs.available", "10%"}}

// Withheld returns how much of a resource the settings keep from pods. A value that does not parse counts as none.
func Withheld(settings any, name string, capacity int64) (sum resource.Quantity) {
	if cpus, _ := cpuset.Parse(merge.Text(merge.At("reservedSystemCPUs").Get(settings))); name == "cpu" && !cpus.IsEmpty() {
		return *resource.NewQuantity(int64(cpus.Size()), resource.DecimalSI)
	}
	threshold := evictionSignals[name].usual
	if merge.At("evictionHard").Get(settings) != nil {
		threshold = entries(settings, "evictionHard")[evictionSignals[name].name]
	}
	for _, value := range []string{entries(settings, reservations[0])[name], entries(settings, reservations[1])[name], threshold} {
		amount, _ := resource.ParseQuantity(value)
		if share, is := percentage(value); is && share < 1 {
			amount.Set(int64(share * float64(capacity)))
		}
		sum.Add(amount)
	}
	return sum
}

func (p *problems) checkCapacity(settings any, machine Machine) {
	const mebibyte = 1 << 20
	for name, capacity := range map[string]int64{"cpu": int64(machine.CPUs.Size()), "memory": machine.Memory, "ephemeral-storage": machine.Storage} {
		withheld := Withheld(settings, name, capacity)
		if capacity == 0 || withheld.CmpInt64(capacity) <= 0 {
			continue
		}
		problem := Problem{Fields: []string{reservations[0] + "." + name, reservations[1] + "." + name}}
		if problem.Text = fmt.Sprintf("the reservations take %s CPUs, and the node has %d", &withheld, capacity); name != "cpu" {
			problem.Fields = append(problem.Fields, "evictionHard."+evictionSignals[name].name)
			problem.Text = fmt.Sprintf("the reservations and the eviction threshold take %d MiB of %s, and the node has %d MiB", withheld.Value()/mebibyte, name, capacity/mebibyte)
		}
		*p = append(*p, problem)
	}
}
