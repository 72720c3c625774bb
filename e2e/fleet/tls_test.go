//go:build e2e && linux

package fleet

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/rig"
)

// guard puts TLS and a key in front of the server, which has neither in its development form. It returns the address, and the certificate's file.
func (w *world) guard(key string) (address, certificate string) {
	var inClear http.Protocols
	inClear.SetUnencryptedHTTP2(true)
	onward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.temporal.Address})
	onward.Transport, onward.ErrorLog = &http.Transport{Protocols: &inClear}, silent
	onward.ModifyResponse = statusAsTrailer
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer "+key {
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		onward.ServeHTTP(reply, request)
	}))
	front.EnableHTTP2, front.Config.ErrorLog = true, silent
	front.StartTLS()
	w.t.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	certificate = filepath.Join(w.t.TempDir(), "ca.pem")
	require.NoError(w.t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
	return front.Listener.Addr().String(), certificate
}

var silent = log.New(io.Discard, "", 0)

// statusAsTrailer is for gRPC's replies that are only headers, since the proxy does not end the stream with those.
func statusAsTrailer(reply *http.Response) error {
	if reply.Header.Get("Grpc-Status") != "" {
		reply.Trailer = http.Header{}
		for _, name := range []string{"Grpc-Status", "Grpc-Message", "Grpc-Status-Details-Bin"} {
			reply.Trailer[name] = reply.Header[name]
			reply.Header.Del(name)
		}
	}
	return nil
}

func TestARunOverTLSWithAKey(t *testing.T) {
	t.Parallel()
	const key = "made-up-key-for-temporal"
	w := newWorld(t, nil, 1, "[gates]\ncommands = ['! env | grep TEMPORAL_']"+byTask)
	address, certificate := w.guard(key)
	w.Write(t, "ralph.toml", strings.ReplaceAll(w.Git(t, "show", "HEAD:ralph.toml"), w.temporal.Address, address))
	w.Git(t, "commit", "-qam", "Move the server")
	withKey, trusting := "TEMPORAL_API_KEY="+key, "TEMPORAL_TLS_SERVER_CA_CERT_PATH="+certificate
	for refusal, env := range map[string][]string{
		"don't agree on TLS":                    nil,
		"signed by unknown authority":           {withKey},
		"set TEMPORAL_API_KEY to a key for the": {"TEMPORAL_API_KEY=wrong", trusting},
	} {
		list := w.Command(rig.Binary(t, "harness-fleet"), "workers", "--temporal", address)
		list.Env = append(list.Env, env...)
		out, err := list.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), refusal)
	}

	w.Env = append(w.Env, "TEMPORAL_ADDRESS="+address, withKey, trusting)
	worker := w.prepare("worker", w.Command(rig.Binary(t, "harness-fleet"), "worker", "--queue", w.queue, "--repo", w.url, "--agent", "plain"))
	worker.Env = append(worker.Env, "MACHINE=guarded", "NOTES="+w.notes)
	require.NoError(t, worker.Start())
	worker.awaitOutput("serving", 1)
	run := w.run("--fleet")
	require.Zero(t, run.exitCode())
	assert.Equal(t, "guarded", w.Git(t, "show", "HEAD:1.txt"))
	assert.NotContains(t, run.output()+worker.output(), key)
	worker.kill()
	w.requireSmallHistories()
	w.requireTidy()
}
