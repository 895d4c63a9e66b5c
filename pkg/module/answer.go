package module

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/mask"
)

// answer is the JSON object that Ansible reads. It holds only what parseJSON can return,
// so that masking reaches every string.
type answer map[string]any

func newAnswer(result Result, failure error) answer {
	reply, err := toObject(result.Values)
	if err != nil {
		failure = errors.Join(failure, fmt.Errorf("encode the module's values: %w", err))
	}
	facts, err := toObject(result.Facts)
	if err != nil {
		failure = errors.Join(failure, fmt.Errorf("encode the module's facts: %w", err))
	}
	// Ansible crashes on null facts.
	delete(reply, "ansible_facts")
	if len(facts) > 0 {
		reply["ansible_facts"] = facts
	}
	if len(result.Diffs) > 0 {
		diffs := make([]any, len(result.Diffs))
		for i, diff := range result.Diffs {
			diffs[i] = diff.object()
		}
		reply["diff"] = diffs
	}
	// Without an explicit "failed", Ansible would judge the task by its rc key.
	reply["changed"], reply["failed"], reply["msg"] = result.Changed, failure != nil, result.Msg
	if failure != nil {
		reply["msg"] = failure.Error()
	}
	return reply
}

// toObject returns a usable map even with an error.
func toObject(value any) (map[string]any, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return map[string]any{}, err
	}
	parsed, err := parseJSON(encoded)
	if err != nil || parsed == nil {
		return map[string]any{}, err
	}
	object, ok := parsed.(map[string]any)
	if !ok {
		return map[string]any{}, fmt.Errorf("%T is not a struct or a map", value)
	}
	return object, nil
}

func (d Diff) object() map[string]any {
	object := map[string]any{}
	if d.Prepared != "" {
		object["prepared"] = d.Prepared
		if d.Before == "" && d.After == "" {
			if d.Header != "" {
				object["prepared"] = "--- " + d.Header + "\n" + d.Prepared
			}
			return object
		}
	}
	object["before"], object["after"] = d.Before, d.After
	if d.Header != "" {
		object["before_header"], object["after_header"] = d.Header, d.Header
	}
	return object
}

func (a answer) write(out io.Writer, call *Call) error {
	call.mutex.Lock()
	defer call.mutex.Unlock()
	// Recent versions of Ansible print warnings even under no_log.
	if len(call.warnings) > 0 && !call.noLog {
		warnings := make([]any, len(call.warnings))
		for i, warning := range call.warnings {
			warnings[i] = warning
		}
		a["warnings"] = warnings
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	searched := maps.Clone(call.options)
	maps.DeleteFunc(searched, func(name string, _ any) bool { return slices.Contains(call.public, name) })
	m := masker{stated: call.secrets, found: mask.Find(searched)}
	for key, value := range a {
		// A failure's message is not the handler's own text.
		if call.verbatim && (key == "diff" || key == "msg" && a["failed"] == false) {
			continue
		}
		a[key] = m.masked(key, value)
	}
	return encoder.Encode(a)
}

type masker struct{ stated, found []string }

// textKeys hold text for people even when it is one word.
var textKeys = []string{"msg", "warnings", "stdout", "stderr", "before", "after", "prepared"}

func (m masker) masked(key string, value any) any {
	switch value := value.(type) {
	case string:
		value = mask.Everywhere(value, m.stated...)
		// One word is a name, a version or a path, which a later task may depend on.
		if !slices.Contains(textKeys, key) && !strings.ContainsAny(value, " \n") {
			return value
		}
		return mask.Text(value, m.found...)
	case []any:
		for i, item := range value {
			value[i] = m.masked(key, item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = m.masked(key, item)
		}
	}
	return value
}
