package inventory

import (
	"time"

	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Parameters say how a host's steps are carried out. Only Software can add a step.
type Parameters struct {
	Downloads             Downloads
	Software              Software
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
		Downloads: s.Downloads, Software: s.selectedSoftware(), BinDir: s.BinDir, PatchesDir: s.PatchesDir, RenewCertificates: s.RenewCertificates, IgnorePreflightErrors: s.IgnorePreflightErrors,
		SkipPhases: s.skipPhases(), RefuseUntilReady: s.RefuseUntilReady, Timeout: s.Timeout, Waive: s.Waived(), BackupsKept: max(1, s.BackupsKept),
	}
}

// Host is all that a host gets back from its observation when its steps are carried out.
type Host struct {
	Parameters
	Wants Wants
	// Via has what is wanted at each version on the way to that.
	Via []Wants
	// OnlyEtcd is true on a host that is no node.
	OnlyEtcd bool
	// Secrets are those among its variables, which no message may show.
	Secrets []string
}

// At returns the desired state for one hop.
func (h Host) At(hop version.Version) Host {
	for _, wants := range h.Via {
		if wants.Version == hop {
			h.Downloads, h.Wants = h.Downloads.Instead(h.Wants.Version, hop), wants
		}
	}
	return h
}
