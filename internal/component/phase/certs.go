package phase

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/host/certs"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// certs goes further than kubeadm's phase, which keeps a certificate that lacks a configured name.
func (w *Work) certs(ctx context.Context) error {
	dir := node.CertDir(w.file.Find(config.Cluster))
	if certs.ExternalCA(dir) && hostfs.IsRegular(dir+"/ca.crt") {
		w.request.Warn("%s has no ca.key, so the certificates of that external CA are left as they are", dir)
	}
	draft, err := certs.NewDraft(dir, nil, func(scratch string) error { return w.Tool.IssueInto(ctx, w.file, scratch, w.words[1:]...) })
	if err != nil {
		return err
	}
	w.closers = append(w.closers, draft.Discard)
	if len(draft.Changes) == 0 {
		return nil
	}
	w.Items = append(w.Items, Item{Name: dir, Changes: draft.Changes})
	w.add(func(context.Context) error { return draft.Install(node.DefaultState.BackUp) })
	if w.machine != nil && w.request.Wait {
		w.add(func(ctx context.Context) error {
			return draft.AwaitServed(ctx, w.machine.Host.APIEndpoint, w.request.Timeout)
		})
	}
	return nil
}
