package etcdservice

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/mask"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	recordName   = "etcd-settings.json"
	recordFormat = 1
	experimental = "ETCD_EXPERIMENTAL_"
	gatesKey     = "ETCD_FEATURE_GATES"
)

// record is a stored format. It has, by service and key, what a variable's value took the place of.
type record struct {
	Format   int                           `json:"version"`
	Replaced map[string]map[string]earlier `json:"replaced"`
}

type earlier struct {
	Variable string `json:"variable"`
	// Value is "" for a key that was not there.
	Value string `json:"value"`
}

var (
	validKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// identity matches what makes the member the one that the others know.
	identity = regexp.MustCompile(`^ETCD_(NAME|DATA_DIR|WAL_DIR|FORCE_NEW_CLUSTER|INITIAL_\w*(CLUSTER|PEER)\w*|ADVERTISE_CLIENT_URLS)$`)
	goneIn36 = regexp.MustCompile(`^ETCD_(ENABLE_V2|EXPERIMENTAL_ENABLE_V2V3|PROXY(_\w+)?)$`)
	// gates names the experimental switches that 3.7 has as feature gates. The other experimental settings only lose that word.
	gates = map[string]string{
		"INITIAL_CORRUPT_CHECK": "InitialCorruptCheck", "COMPACT_HASH_CHECK_ENABLED": "CompactHashCheck", "STOP_GRPC_SERVICE_ON_DEFRAG": "StopGRPCServiceOnDefrag",
		"ENABLE_LEASE_CHECKPOINT": "LeaseCheckpoint", "ENABLE_LEASE_CHECKPOINT_PERSIST": "LeaseCheckpointPersist", "TXN_MODE_WRITE_WITH_SHARED_BUFFER": "TxnModeWriteWithSharedBuffer",
	}
)

// edit is what a member's files become.
type edit struct {
	files    envfile.Unit
	changes  []config.Change
	replaced map[string]earlier
}

// overlay lays settings over the member's, gives back what deleted variables had replaced, and respells the result for a version.
func (m Member) overlay(settings map[string]inventory.EtcdSetting, replaced map[string]earlier, target version.Version) (edit, error) {
	e := edit{files: m.files, replaced: map[string]earlier{}}
	wanted := map[string]inventory.EtcdSetting{}
	for key, value := range m.Env {
		wanted[key] = inventory.EtcdSetting{Value: value}
	}
	for key, was := range replaced {
		if _, set := settings[key]; set {
			e.replaced[key] = was
		} else {
			wanted[key] = inventory.EtcdSetting{Value: was.Value, Variable: was.Variable + overlay.Withdrawn}
		}
	}
	for key, setting := range settings {
		if !validKey.MatchString(key) || strings.ContainsAny(setting.Value, "\r\n") {
			return e, fmt.Errorf("%s: %q must be the name of an environment variable, such as ETCD_MAX_WALS, with a value on one line", setting.Variable, key)
		}
		if _, known := replaced[key]; !known && !merge.Same(setting.Value, m.Env[key]) {
			e.replaced[key] = earlier{setting.Variable, m.Env[key]}
		}
		wanted[key] = setting
	}
	respell(wanted, target)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		setting := wanted[key]
		switch {
		case merge.Same(setting.Value, m.Env[key]):
			continue
		case identity.MatchString(key):
			return e, fmt.Errorf("%s would change %s, which is part of the etcd member's identity; remove that setting", setting.Variable, key)
		case setting.Value == "":
			e.files = e.files.Unset(key)
		default:
			e.files = e.files.Set(key, setting.Value)
		}
		e.changes = append(e.changes, config.Change{Path: key, Before: shown(key, m.Env[key]), After: shown(key, setting.Value), Source: setting.Variable})
	}
	return e, nil
}

func shown(key, value string) string {
	if value != "" && len(mask.Find(map[string]any{strings.ToLower(key): value})) > 0 {
		return mask.Hidden
	}
	return value
}

func respell(settings map[string]inventory.EtcdSetting, target version.Version) {
	gone := inventory.EtcdSetting{Variable: "etcd_version"}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		setting := settings[key]
		switch name, isExperimental := strings.CutPrefix(key, experimental); {
		case setting.Value == "":
		case target.Minor() >= 6 && goneIn36.MatchString(key):
			settings[key] = gone
		case target.Minor() >= 7 && isExperimental && gates[name] != "":
			others := slices.DeleteFunc(strings.Split(settings[gatesKey].Value, ","), func(gate string) bool { return gate == "" || strings.HasPrefix(gate, gates[name]+"=") })
			all := slices.Sorted(slices.Values(append(others, gates[name]+"="+strings.ToLower(setting.Value))))
			settings[key], settings[gatesKey] = gone, inventory.EtcdSetting{Value: strings.Join(all, ","), Variable: setting.Variable}
		case target.Minor() >= 7 && isExperimental:
			settings[key], settings["ETCD_"+name] = gone, setting
		}
	}
}

// stale says why the process does not reflect its files. What only counts when a member joins is left out, since Kubespray rewrites that.
func (m Member) stale() string {
	if !m.Running() {
		return "it is not running"
	}
	text, err := os.ReadFile("/proc/" + m.PID + "/environ")
	running := strings.Split(string(text), "\x00")
	for _, key := range slices.Sorted(maps.Keys(m.Env)) {
		if err == nil && strings.HasPrefix(key, "ETCD_") && !strings.HasPrefix(key, "ETCD_INITIAL_") && !slices.Contains(running, key+"="+m.Env[key]) {
			return "it runs without its file's " + key
		}
	}
	return ""
}
