package binaries

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/command"
)

const (
	managerDpkg = "dpkg"
	managerRPM  = "rpm"
)

// ownerOf returns the package manager and the package that own a file, or two empty strings.
func ownerOf(ctx context.Context, path string) (manager, pkg string, err error) {
	names, err := namesOf(path)
	if err != nil {
		return "", "", err
	}
	for _, name := range names {
		manager = managerDpkg
		if pkg, err = dpkgOwner(ctx, name); pkg == "" && err == nil {
			manager = managerRPM
			pkg, err = rpmOwner(ctx, name)
		}
		if err != nil {
			return "", "", fmt.Errorf("find the package that owns %s: %w", path, err)
		}
		if pkg != "" {
			return manager, pkg, nil
		}
	}
	return "", "", nil
}

// namesOf lists the paths under which a package database may know a file. With a merged /usr,
// a package can have recorded /bin/x for what resolves to /usr/bin/x.
func namesOf(path string) ([]string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, name := range []string{resolved, strings.TrimPrefix(resolved, "/usr"), path} {
		if target, err := filepath.EvalSymlinks(name); err == nil && target == resolved && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

func dpkgOwner(ctx context.Context, path string) (string, error) {
	if command.Find("dpkg-query") == "" {
		return "", nil
	}
	output, err := tool("dpkg-query", "--search", path).Run(ctx)
	if output.Code == 1 {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(output.Stdout) {
		owners, file, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch {
		case file != path:
		case owners == "local diversion from":
			// The package's own file was moved aside to make room for this one.
			return "", nil
		case !strings.Contains(owners, "diversion "):
			return owners[:strings.IndexAny(owners+",", ":,")], nil
		}
	}
	return "", nil
}

// usesRPM is false where rpm is only a tool. A query would create an empty database there.
func usesRPM(ctx context.Context) (bool, error) {
	if command.Find("rpm") == "" {
		return false, nil
	}
	database, err := tool("rpm", "--eval", "%{_dbpath}").Run(ctx)
	entries, _ := os.ReadDir(strings.TrimSpace(database.Stdout))
	return len(entries) > 0, err
}

func rpmOwner(ctx context.Context, path string) (string, error) {
	if uses, err := usesRPM(ctx); !uses {
		return "", err
	}
	output, err := tool("rpm", "--query", "--queryformat", `%{NAME}\n`, "--file", path).Run(ctx)
	// rpm also says "not owned" when it could not read its database.
	if strings.Contains(output.Stdout, "is not owned by any package") && !strings.Contains(output.Stderr, "error:") {
		return "", nil
	}
	name, _, _ := strings.Cut(output.Stdout, "\n")
	return name, err
}
