package rehearsal

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// schedulerElection states the one rule that the scheduler applies only after it has reached the API.
func (s Start) schedulerElection(v view) string {
	file, _ := config.Parse("", v[s.Manifest.Flag("config")].content) // The scheduler has accepted it.
	settings := file.Find("KubeSchedulerConfiguration")
	duration := func(flag, field string, byDefault time.Duration) time.Duration {
		for _, text := range []string{s.Manifest.Flag("leader-elect-" + flag), settings.Text("leaderElection", field)} {
			if value, _ := time.ParseDuration(text); value != 0 {
				return value
			}
		}
		return byDefault
	}
	elects := strings.ToLower(s.Manifest.Flag("leader-elect"))
	if elects == "false" || elects == "" && settings.Get("leaderElection", "leaderElect") == false {
		return ""
	}
	renew, retry := duration("renew-deadline", "renewDeadline", 10*time.Second), duration("retry-period", "retryPeriod", 2*time.Second)
	if renew <= retry*12/10 {
		return fmt.Sprintf(WouldNotStart+"leaderElection: renewDeadline (%s) must be more than 1.2 times retryPeriod (%s)", renew, retry)
	}
	return ""
}

var (
	lenientAudit = regexp.MustCompile(`Audit policy contains errors.*`)
	unknownField = regexp.MustCompile(`unknown field \\?"((?:[^"\\]*\.)?([^".\\]+))`)
)

// ignoredAuditFields objects to what the API server only warns of, since a rule that loses its misspelled
// selector matches every request. It lets be what the policy on the node has already.
func (s Start) ignoredAuditFields(output string) string {
	present, _ := hostfs.Read(s.Manifest.HostPath(s.Manifest.Flag("audit-policy-file"))) // It may be new.
	var fields []string
	for _, match := range unknownField.FindAllStringSubmatch(lenientAudit.FindString(output), -1) {
		if name := []byte(match[2]); !bytes.Contains(present, append(name, ':')) && !bytes.Contains(present, fmt.Appendf(nil, `"%s"`, name)) {
			fields = append(fields, match[1])
		}
	}
	if fields == nil {
		return ""
	}
	return "would ignore the unknown field " + strings.Join(fields, ", ") + " of its audit policy"
}
