package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/kuberefit/kuberefit/pkg/mask"
)

const (
	// maxSize is what a ConfigMap can hold, so nothing larger can be stored in a cluster.
	maxSize  = 1 << 20
	maxDepth = 100
	// A template repeats a key when a user restates one of its own. A file with more repeats is damaged.
	maxRepeats = 100
)

// survey finds what the decoders would take too long over, or would refuse by quoting it.
type survey struct {
	sizes   map[*yamlv3.Node]int
	total   int
	repeats []string
}

func newSurvey() *survey { return &survey{sizes: map[*yamlv3.Node]int{}} }

// measure returns the size of a node with its aliases expanded.
func (s *survey) measure(node *yamlv3.Node, depth int) (int, error) {
	start := s.total
	size, measured := s.sizes[node.Alias]
	s.total += size + len(node.Value) + 1
	var problem string
	switch {
	case depth > maxDepth:
		problem = fmt.Sprintf("nested more than %d levels deep", maxDepth)
	case node.Alias != nil && !measured:
		problem = "an anchor contains its own alias"
	case s.total > 2*maxSize:
		problem = "excessive aliasing"
	case node.Kind == yamlv3.ScalarNode && node.Style&yamlv3.TaggedStyle != 0 && node.Decode(new(any)) != nil:
		problem = "a value does not fit its tag; quote a value that begins with !"
	case node.Kind == yamlv3.MappingNode:
		if err := s.checkKeys(node); err != nil {
			return 0, err
		}
	}
	if problem != "" {
		return 0, fmt.Errorf("line %d: %s", node.Line, problem)
	}
	for _, child := range node.Content {
		if _, err := s.measure(child, depth+1); err != nil {
			return 0, err
		}
	}
	if node.Anchor != "" {
		s.sizes[node] = s.total - start
	}
	return s.total - start, nil
}

func (s *survey) checkKeys(mapping *yamlv3.Node) error {
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		line := key.Line
		if key.Alias != nil {
			key = key.Alias
		}
		if key.Kind != yamlv3.ScalarNode || key.ShortTag() == "!!null" {
			return fmt.Errorf("line %d: a key is empty, a list or a mapping; quote a value that begins with { or [", line)
		}
		if earlier, repeated := lines[key.Value]; repeated && key.Value != "<<" {
			repeat := fmt.Sprintf("line %d: %.60s replaces that of line %d", line, mask.Name(key.Value), earlier)
			if s.repeats = append(s.repeats, repeat); len(s.repeats) > maxRepeats {
				return fmt.Errorf("%s, and more than %d keys are repeats", repeat, maxRepeats)
			}
		}
		lines[key.Value] = line
	}
	return nil
}

var (
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// The scanner and the parser have fixed words. Whatever else goes wrong is put in quotes or brackets.
	fixedWords = regexp.MustCompile(`^(?:[\w ,:%!<>-]|'[^\w']')+$`)
)

// syntaxError says where a decoder stopped, without the text that it found there.
func syntaxError(err error, data []byte) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if anchor := unknownAnchor.FindStringSubmatch(text); anchor != nil {
		before, _, _ := bytes.Cut(data, []byte("*"+anchor[1]))
		return fmt.Errorf("line %d: an alias has no anchor; quote a value that begins with *", 1+bytes.Count(before, []byte("\n")))
	}
	switch {
	case !fixedWords.MatchString(text):
		text = "this is not valid YAML"
	case strings.HasPrefix(text, "found ") || strings.HasPrefix(text, "did not") || strings.HasSuffix(text, "in this context") && !strings.HasPrefix(text, "line "):
		text = "line 1: " + text // The scanner leaves out the first line's number.
	}
	return errors.New(text + invisibleCause(text, data))
}

// invisibleCause looks at the line of a syntax error, and those beside it, for what an editor does not show.
func invisibleCause(message string, data []byte) string {
	var line int
	if _, err := fmt.Sscanf(message, "line %d:", &line); err != nil {
		return ""
	}
	lines := bytes.Split(data, []byte("\n"))
	for i := max(0, line-2); i < min(len(lines), line+1); i++ {
		if bytes.HasPrefix(bytes.TrimLeft(lines[i], " -"), []byte("\t")) {
			return fmt.Sprintf(" (line %d is indented with a tab)", i+1)
		}
		if bytes.ContainsRune(lines[i], '\u00a0') {
			return fmt.Sprintf(" (line %d has a no-break space)", i+1)
		}
	}
	return ""
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'.*'`)

// withoutValues rewords an error from decoding JSON into a Go type.
func withoutValues(err error) error {
	if err == nil {
		return nil
	}
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	if !isMismatch {
		return errors.New(quoted.ReplaceAllString(err.Error(), mask.Hidden))
	}
	want := map[reflect.Kind]string{reflect.String: aString, reflect.Bool: aBoolean, reflect.Slice: aList, reflect.Map: aMapping, reflect.Struct: aMapping}[mismatch.Type.Kind()]
	if want == "" {
		want = "a number that fits " + mismatch.Type.Kind().String()
	}
	if mismatch.Field == "" {
		return errors.New("it must be " + want)
	}
	return fmt.Errorf("%s must be %s", mismatch.Field, want)
}
