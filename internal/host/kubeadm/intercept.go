package kubeadm

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Rehearse runs an `init` phase with its writes held back, and returns the data of each ConfigMap that it
// would have written. That is kubeadm's own defaulting, on every version, with nothing to parse from its output.
func (t *Tool) Rehearse(ctx context.Context, client *kube.Client, file config.File, phase ...string) (map[string]map[string]string, error) {
	var mutex sync.Mutex
	written := map[string]map[string]string{}
	holdAll := func(_ string, object runtime.Object) bool {
		if configMap, ok := object.(*corev1.ConfigMap); ok {
			mutex.Lock()
			defer mutex.Unlock()
			written[configMap.Name] = configMap.Data
		}
		return true
	}
	err := t.withConfig(file, func(dir, path string) error {
		return intercept(client, dir, holdAll, func(kubeconfig string) error {
			_, err := t.run(ctx, nil, slices.Concat([]string{"init", "phase"}, phase, []string{"--config", path, "--kubeconfig", kubeconfig})...)
			return err
		})
	})
	return written, err
}

// holdBack decides whether a write is kept from the cluster. object is nil for a patch, a deletion or an unknown type.
type holdBack func(name string, object runtime.Object) bool

// intercept serves the API on loopback for the length of a call, and answers held-back writes as if they had happened.
// Only the holder of the kubeconfig that it writes into the private dir gets in.
func intercept(client *kube.Client, dir string, hold holdBack, use func(kubeconfig string) error) error {
	certPEM, keyPEM, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	token := rand.Text()
	handler, err := newInterceptor(client, token, hold)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	defer server.Close()

	const name = "kuberefit"
	kubeconfig := filepath.Join(dir, "intercept.conf")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + listener.Addr().String(), CertificateAuthorityData: certPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, kubeconfig)
	if err != nil {
		return err
	}
	return use(kubeconfig)
}

func newInterceptor(client *kube.Client, token string, hold holdBack) (http.HandlerFunc, error) {
	scheme := runtime.NewScheme()
	target, badURL := url.Parse(client.Server())
	transport, badTransport := client.Transport()
	if err := errors.Join(badURL, badTransport, corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	forward := &httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Authorization")
	}}

	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		name := path.Base(r.URL.Path)
		object, _, _ := decoder.Decode(body, nil, nil)
		if named, ok := object.(metav1.Object); ok {
			name = named.GetName()
		}
		switch {
		case r.Method == http.MethodGet || !hold(name, object):
			r.Body = io.NopCloser(bytes.NewReader(body))
		case r.Method == http.MethodPost || r.Method == http.MethodPut:
			w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
			_, _ = w.Write(body)
			return
		default: // A patch or a deletion is answered with the object as it stands.
			r.Method, r.Body, r.ContentLength = http.MethodGet, http.NoBody, 0
		}
		forward.ServeHTTP(w, r)
	}, nil
}
