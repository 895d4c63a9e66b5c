package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kuberefit/kuberefit/internal/await"
)

const (
	retryLimit = time.Minute
	// A starting API server answers 403 until its RBAC cache has filled.
	forbiddenLimit = 5 * time.Second
)

// Retry calls attempt until it succeeds or fails for good. Write conflicts and the errors of a
// restarting API server are tried again for up to a minute, so attempt must read what it modifies.
// The error keeps its type for apierrors.IsNotFound and the like.
func Retry(ctx context.Context, attempt func(context.Context) error) error {
	start := time.Now()
	return await.Until(ctx, retryLimit, "the API server to accept a request", func(ctx context.Context) error {
		err := attempt(ctx)
		if err == nil || Transient(err) || apierrors.IsForbidden(err) && time.Since(start) < forbiddenLimit {
			return err
		}
		return await.Abort(err)
	})
}

// Transient reports whether the same request may succeed later.
func Transient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		code := int(status.Status().Code)
		return apierrors.IsConflict(err) || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) {
		return false
	}
	var network interface{ Timeout() bool }
	return errors.As(err, &network) || errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsHTTP2ConnectionLost(err) || utilnet.IsProbableEOF(err)
}
