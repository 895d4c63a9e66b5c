package machine

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Stat is the part of /proc/PID/stat that identifies a process.
type Stat struct {
	PID, Parent int
	// Name is the program's name, cut to 15 bytes.
	Name string
	// Started is in clock ticks since the machine booted.
	Started string
	Zombie  bool
}

// ReadStat reads the stat file of a /proc/PID directory.
func ReadStat(dir string) (Stat, error) {
	data, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return Stat{}, err
	}
	return ParseStat(data)
}

// ParseStat parses the content of a stat file.
func ParseStat(data []byte) (Stat, error) {
	pid, rest, _ := strings.Cut(string(data), " (")
	// The name may itself hold spaces and brackets.
	end := strings.LastIndexByte(rest, ')')
	fields := strings.Fields(rest[end+1:])
	if end < 0 || len(fields) < 20 {
		return Stat{}, fmt.Errorf("malformed process status %q", data)
	}
	s := Stat{Name: rest[:end], Zombie: fields[0] == "Z", Started: fields[19]}
	var pidErr, parentErr error
	s.PID, pidErr = strconv.Atoi(pid)
	s.Parent, parentErr = strconv.Atoi(fields[1])
	return s, errors.Join(pidErr, parentErr)
}
