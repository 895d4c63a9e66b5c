package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// providerLimit is the kubelet's.
const providerLimit = time.Minute

// provider is an item of a CredentialProviderConfig.
type provider struct {
	Name        string   `json:"name"`
	APIVersion  string   `json:"apiVersion"`
	MatchImages []string `json:"matchImages"`
	Args        []string `json:"args"`
	Env         []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"env"`
}

// provide asks each credential provider that is configured for the image.
func (k Keyring) provide(ctx context.Context, image string) (answers []map[string]Login, problems error) {
	for _, file := range k.providerFiles() {
		var configured struct {
			Providers []provider `json:"providers"`
		}
		text, err := hostfs.Read(file)
		if err == nil {
			err = config.Unmarshal(text, &configured)
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("read the credential providers in %s: %w", file, err))
		}
		for _, p := range configured.Providers {
			if slices.ContainsFunc(p.MatchImages, func(pattern string) bool { return matches(pattern, image) }) {
				answer, err := k.ask(ctx, p, image)
				answers, problems = append(answers, answer), errors.Join(problems, err)
			}
		}
	}
	return answers, problems
}

// providerFiles allows for a directory, as the kubelet does from 1.34.
func (k Keyring) providerFiles() (files []string) {
	if k.providerConfig == "" {
		return nil
	}
	if hostfs.IsRegular(k.providerConfig) {
		return []string{k.providerConfig}
	}
	all, _ := filepath.Glob(filepath.Join(k.providerConfig, "*"))
	return slices.DeleteFunc(all, func(file string) bool {
		return !slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(file))
	})
}

// ask shows neither the provider's arguments nor its output, since either may hold a secret.
func (k Keyring) ask(ctx context.Context, p provider, image string) (map[string]Login, error) {
	ctx, cancel := context.WithTimeout(ctx, providerLimit)
	defer cancel()
	// The kubelet names the repository alone.
	request, _ := json.Marshal(map[string]string{"apiVersion": p.APIVersion, "kind": "CredentialProviderRequest", "image": Repository(image)})
	cmd := exec.CommandContext(ctx, filepath.Join(k.providerDir, p.Name), p.Args...)
	cmd.Stdin, cmd.Env, cmd.WaitDelay = bytes.NewReader(request), slices.Clone(k.env), time.Second
	for _, variable := range p.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	var response struct {
		Auth map[string]Login `json:"auth"`
	}
	output, err := cmd.Output()
	if err == nil && json.Unmarshal(output, &response) != nil {
		err = errors.New("its answer is not a CredentialProviderResponse")
	}
	if err != nil {
		return nil, fmt.Errorf("the kubelet's credential provider %s failed: %w", p.Name, err)
	}
	return response.Auth, nil
}
