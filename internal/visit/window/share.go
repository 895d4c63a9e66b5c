package window

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Share is a count, or a percentage such as 20%. The empty one is not set.
type Share string

func (s Share) parse() (number float64, percent, valid bool) {
	text, percent := strings.CutSuffix(strings.TrimSpace(string(s)), "%")
	number, err := strconv.ParseFloat(text, 64)
	return number, percent, err == nil && number >= 0 && (percent || number == math.Trunc(number) && number <= math.MaxInt32)
}

// Check names the variable in its error. A limit must be more than zero.
func (s Share) Check(variable string, isLimit bool) error {
	switch number, percent, valid := s.parse(); {
	case s == "":
	case percent && number > 100:
		return fmt.Errorf("%s must be at most 100%%, not %s", variable, s)
	case !valid:
		return fmt.Errorf("%s must be a count or a percentage, such as 3 or 20%%, not %q", variable, s)
	case isLimit && number == 0:
		return fmt.Errorf("%s must be more than zero, or no worker could start", variable)
	}
	return nil
}

// of rounds down, as Ansible's serial does.
func (s Share) of(total int) int {
	number, percent, _ := s.parse()
	if percent {
		number = number * float64(total) / 100
	}
	return int(number)
}
