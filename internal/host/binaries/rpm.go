package binaries

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// rpmFiles are the paths of a binary's package and of its dependencies, by name.
type rpmFiles struct {
	main         string
	dependencies map[string]string
}

func (f rpmFiles) dependencyNames() []string { return slices.Sorted(maps.Keys(f.dependencies)) }
func (f rpmFiles) dependencyPaths() []string { return slices.Sorted(maps.Values(f.dependencies)) }

func readRPMs(ctx context.Context, dir string, binary Binary) (rpmFiles, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return rpmFiles{}, err
	}
	files := rpmFiles{dependencies: map[string]string{}}
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		name, err := tool("rpm", "--query", "--queryformat", "%{NAME}", "--package", file).Run(ctx)
		switch {
		case err != nil:
			return rpmFiles{}, err
		case name.Stdout == binary.Package:
			files.main = file
		default:
			files.dependencies[name.Stdout] = file
		}
	}
	if files.main == "" {
		return rpmFiles{}, fmt.Errorf("the package %s is not in %s", binary.Package, dir)
	}
	return files, nil
}

// rpmSuperseded reports whether the node has a package at the file's version or a newer one.
func rpmSuperseded(ctx context.Context, file string) bool {
	output, _ := tool("rpm", "--upgrade", "--test", "--nodeps", file).Run(ctx)
	return strings.Contains(output.Stderr, "is already installed")
}

// unpackRPM receives one binary out of a package.
func (a area) unpackRPM(ctx context.Context, file, name string) error {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, tool("rpm2cpio").Path, file)
	cmd.Stderr = &stderr
	payload, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	content, err := findInCpio(bufio.NewReader(payload), name)
	if err == nil {
		err = a.receive(name, content)
	}
	_, drainErr := io.Copy(io.Discard, payload)
	if err := errors.Join(err, drainErr, cmd.Wait()); err != nil {
		return fmt.Errorf("unpack %s: %w\n%s", filepath.Base(file), err, &stderr)
	}
	return nil
}

// findInCpio returns the content of a binary in a "newc" archive. Minimal nodes have no cpio command.
func findInCpio(archive *bufio.Reader, binary string) (io.Reader, error) {
	const magic, headerSize, modeField, sizeField, nameSizeField = "07070", 110, 1, 6, 11
	padded := func(size int) int { return (size + 3) &^ 3 }
	for {
		header := make([]byte, headerSize)
		if _, err := io.ReadFull(archive, header); err != nil {
			return nil, err
		}
		var fields [13]int
		for i := range fields {
			value, err := strconv.ParseUint(string(header[6+8*i:][:8]), 16, 32)
			if err != nil || !strings.HasPrefix(string(header), magic) {
				return nil, errors.New("the payload is not a cpio archive")
			}
			fields[i] = int(value)
		}
		rawName, err := archive.Peek(fields[nameSizeField])
		if err != nil {
			return nil, err
		}
		name := strings.TrimRight(string(rawName), "\x00")
		if name == "TRAILER!!!" {
			return nil, fmt.Errorf("the package has no binary %s", binary)
		}
		if _, err := archive.Discard(padded(headerSize+len(rawName)) - headerSize); err != nil {
			return nil, err
		}
		dir, base := path.Split(path.Join("/", name))
		if base == binary && slices.Contains(binaryDirs, path.Clean(dir)) && fields[modeField]&syscall.S_IFMT == syscall.S_IFREG {
			return io.LimitReader(archive, int64(fields[sizeField])), nil
		}
		if _, err := archive.Discard(padded(fields[sizeField])); err != nil {
			return nil, err
		}
	}
}
