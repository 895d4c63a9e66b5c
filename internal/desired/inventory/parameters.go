package inventory

import (
	"time"

	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Parameters say how a host's steps are carried out. None of them can add a step.
type Parameters struct {
	Downloads             Downloads
	BinDir, PatchesDir    string
	RenewCertificates     *bool
	IgnorePreflightErrors []string
	SkipPhases            []string
	RefuseUntilReady      bool
	Timeout               time.Duration
	Waive                 []plan.Check
	BackupsKept           int
}

// Parameters returns those that the variables give.
func (s Settings) Parameters() Parameters {
	return Parameters{
		Downloads: s.Downloads, BinDir: s.BinDir, PatchesDir: s.PatchesDir, RenewCertificates: s.RenewCertificates, IgnorePreflightErrors: s.IgnorePreflightErrors,
		SkipPhases: s.skipPhases(), RefuseUntilReady: s.RefuseUntilReady, Timeout: s.Timeout, Waive: s.Waived(), BackupsKept: max(1, s.BackupsKept),
	}
}

// Host is all that a host gets back from its observation when its steps are carried out.
type Host struct {
	Parameters
	Wants Wants
	// Secrets are those among its variables, which no message may show.
	Secrets []string
}
