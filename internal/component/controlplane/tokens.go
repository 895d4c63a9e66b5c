package controlplane

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

const (
	issuerFlag, audiencesFlag = "service-account-issuer", "api-audiences"
	earlierTokensAnnotation   = "kuberefit.io/earlier-tokens"
	earlierTokensFormat       = 1
)

// earlierTokens is what a manifest has only so that tokens from before a change stay valid. It is a stored format.
type earlierTokens struct {
	Format    int      `json:"version"`
	Issuers   []string `json:"issuers,omitempty"`
	Audiences []string `json:"audiences,omitempty"`
}

func audiencesOf(m *staticpod.Manifest) []string {
	if listed := strings.Join(m.Values(audiencesFlag), ","); listed != "" {
		return strings.Split(listed, ",")
	}
	return m.Values(issuerFlag)
}

// keepTokens returns an API server's rendered manifest with the issuers and audiences that tokens in use may have, but for the pruned ones.
// kubeadm cannot be asked for that, since it sorts a flag's values and the first issuer is the one that signs.
func keepTokens(present, rendered *staticpod.Manifest, pruned []string) (*staticpod.Manifest, error) {
	kept := earlierTokens{Format: earlierTokensFormat}
	if text := present.Annotation(earlierTokensAnnotation); text != "" && (json.Unmarshal([]byte(text), &kept) != nil || kept.Format != earlierTokensFormat) {
		return nil, fmt.Errorf("the annotation %s in the API server's manifest is damaged or from a newer kuberefit", earlierTokensAnnotation)
	}
	signers, issuers := present.Values(issuerFlag), rendered.Values(issuerFlag)
	kept.Issuers = without(without(kept.Issuers, pruned), issuers)
	if len(signers) > 0 && !slices.Contains(slices.Concat(issuers, kept.Issuers), signers[0]) {
		kept.Issuers = append(kept.Issuers, signers[0])
	}
	rendered, err := rendered.WithFlag(issuerFlag, slices.Concat(issuers, kept.Issuers)...)
	if err != nil {
		return nil, err
	}
	// A token has all the audiences of its time, and any one of them will do.
	audiences, earlier := audiencesOf(rendered), audiencesOf(present)
	kept.Audiences = without(without(kept.Audiences, pruned), audiences)
	if inUse := without(earlier, kept.Audiences); len(inUse) > 0 && len(without(inUse, audiences)) == len(inUse) {
		kept.Audiences = append(kept.Audiences, inUse[0])
	}
	if len(kept.Audiences) > 0 {
		rendered, err = rendered.WithFlag(audiencesFlag, strings.Join(slices.Concat(audiences, kept.Audiences), ","))
	}
	if err != nil || len(kept.Issuers)+len(kept.Audiences) == 0 {
		return rendered, err
	}
	text, errText := json.Marshal(kept)
	rendered, err = rendered.WithAnnotation(earlierTokensAnnotation, string(text))
	return rendered, errors.Join(errText, err)
}

// stillSigningAs returns a manifest that accepts the same issuers as wanted, and signs as present does.
func stillSigningAs(present, wanted *staticpod.Manifest) (*staticpod.Manifest, error) {
	signer := present.Values(issuerFlag)
	signer = signer[:min(1, len(signer))]
	return wanted.WithFlag(issuerFlag, slices.Concat(signer, without(wanted.Values(issuerFlag), signer))...)
}
