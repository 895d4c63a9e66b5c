package rollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func readPreview(text string) (stored Preview, err error) {
	switch err := json.Unmarshal([]byte(text), &stored); {
	case stored.Format > previewFormat:
		return stored, fmt.Errorf("it is in format %d, which needs a newer kuberefit", stored.Format)
	case err != nil || stored.Format < 1 || stored.Steps == nil:
		return stored, errors.New("it is not a file that refit_plan_file wrote")
	}
	return stored, nil
}

// Within returns nil when all of the preview's work lies within an approved plan, given as the text of its file.
func (p Preview) Within(text string) error {
	approved, err := readPreview(text)
	if err != nil {
		return err
	}
	if len(p.Steps) > 0 && !p.To.IsZero() && p.To != approved.To {
		return fmt.Errorf("it goes to %s, and this run would go to %s", approved.To, p.To)
	}
	var lacking tally
	for _, excess := range plan.Beyond(p.Steps, approved.Steps) {
		node := excess.Step.Node
		excess.Step.Node = ""
		lacking.add(excess.String(), node)
	}
	permitted := map[HookRun]bool{}
	for _, run := range approved.Hooks {
		permitted[run.wherever()] = true
	}
	for _, run := range p.Hooks {
		if !permitted[run.wherever()] {
			lacking.add("the hook "+run.File, run.Node)
		}
	}
	if len(lacking.keys) > 0 {
		return errors.New("this is not in the file: " + strings.Join(lacking.lines(), " | "))
	}
	return nil
}

// wherever leaves out the node of a hook that any control-plane node may run.
func (h HookRun) wherever() HookRun {
	if h.Point == visit.BeforeWorkers {
		h.Node = ""
	}
	return h
}
