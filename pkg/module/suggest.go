package module

import (
	"slices"
	"strings"
)

// suggest says what to write in place of an unknown option.
func suggest(unknown string, names []string) string {
	if len(names) == 0 {
		return "no options are accepted"
	}
	unknown = strings.ToLower(unknown)
	names = slices.Sorted(slices.Values(names))
	closest := slices.MinFunc(names, func(a, b string) int { return editDistance(unknown, a) - editDistance(unknown, b) })
	if editDistance(unknown, closest) <= max(2, len(unknown)/3) {
		return "did you mean " + closest + "?"
	}
	return "the options are " + strings.Join(names, ", ")
}

// editDistance is the Levenshtein distance.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
