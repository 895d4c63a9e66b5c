package preflight

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// edit is a planned change, in a manifest or in a file that a component reads.
type edit struct {
	config.Change
	// file is the name of that file, without its directory, which differs inside the pod.
	file string
}

func editsOf(file string, changes []config.Change) []edit {
	var edits []edit
	for _, change := range changes {
		edits = append(edits, edit{change, file})
	}
	return edits
}

var (
	word  = regexp.MustCompile(`[\w.:/@+-]*\w`)
	topic = regexp.MustCompile(`[a-z]{5,}`)
)

// variablesBehind returns the variables of the edits that fit a component's reason best. When none fits, any of them may be the cause.
func variablesBehind(reason string, edits []edit) []string {
	var best int
	var variables []string
	for _, e := range edits {
		switch score := e.fit(reason); {
		case e.Source == "":
		case score > best:
			best, variables = score, strings.Split(e.Source, ", ")
		case score == best:
			variables = append(variables, strings.Split(e.Source, ", ")...)
		}
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

// fit is 3 when a reason has the edit's field and its new value, 2 when it has one of them, and 1 when it only has its file or its topic.
func (e edit) fit(reason string) int {
	letters := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	words, text := word.FindAllString(reason, -1), letters(strings.ToLower(reason))
	field := strings.TrimPrefix(letters(strings.ToLower(e.Path[strings.LastIndex(e.Path, ".")+1:])), "leaderelect")
	// A fault in a file is seldom the fault of the flag that names it.
	hasField := len(field) > 3 && strings.Contains(text, field) && (!strings.HasPrefix(e.After, "/") || slices.Contains(words, e.Path))
	var hasValue, hasTopic bool
	for _, each := range word.FindAllString(e.After, -1) {
		if slices.Contains(words, each) && !slices.Contains(word.FindAllString(e.Before, -1), each) {
			hasValue, hasTopic = hasValue || each[0] != '/' && len(each) > 1, true
		}
	}
	for _, each := range topic.FindAllString(e.Source, -1) {
		hasTopic = hasTopic || each != "apiserver" && strings.Contains(text, each)
	}
	switch {
	case hasField && hasValue:
		return 3
	case hasField || hasValue:
		return 2
	case hasTopic || e.file != "" && strings.Contains(reason, e.file):
		return 1
	}
	return 0
}

// remedy follows a component's reason.
func remedy(reason string, edits []edit) string {
	variables := variablesBehind(reason, edits)
	if variables == nil {
		return "correct the file or the flag, or name the flag in refit_prune if no variable sets it"
	}
	return "correct " + strings.ReplaceAll(strings.Join(variables, " or "), overlay.Withdrawn, " (which is no longer set)")
}
