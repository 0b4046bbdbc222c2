package browser

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// proxy passes requests to some servers in turn, and counts what goes by. It gives them their own Host.
type proxy struct {
	*httptest.Server
	t       *testing.T
	hook    atomic.Pointer[func(w http.ResponseWriter, r *http.Request, pass http.Handler)]
	open    atomic.Int64 // event streams now
	streams atomic.Int64 // and so far
	bytes   atomic.Int64 // of those
}

// newProxy returns a proxy that is yet to be started.
func newProxy(t *testing.T, servers ...string) *proxy {
	p := &proxy{t: t}
	var turn atomic.Int64
	pass := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(servers[int(turn.Add(1))%len(servers)])
			r.SetURL(target)
		},
		ModifyResponse: func(response *http.Response) error {
			if response.Header.Get("Content-Type") == "text/event-stream" {
				p.open.Add(1)
				p.streams.Add(1)
				response.Body = &countedStream{response.Body, p}
			}
			return nil
		},
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hook := p.hook.Load(); hook != nil {
			(*hook)(w, r, pass)
			return
		}
		pass.ServeHTTP(w, r)
	}))
	p.Config.ErrorLog = pass.ErrorLog
	t.Cleanup(func() {
		_ = p.Config.Close() // or Close would wait for the browser's streams
		p.Close()
	})
	return p
}

func startProxy(t *testing.T, servers ...string) *proxy {
	p := newProxy(t, servers...)
	p.Start()
	return p
}

func (p *proxy) intercept(hook func(w http.ResponseWriter, r *http.Request, pass http.Handler)) {
	p.hook.Store(&hook)
}

func (p *proxy) awaitOpen(n int64) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.open.Load() == n }, time.Minute, 5*time.Millisecond, "%d streams", n)
}

type countedStream struct {
	io.ReadCloser
	proxy *proxy
}

func (s *countedStream) Read(buffer []byte) (int, error) {
	n, err := s.ReadCloser.Read(buffer)
	s.proxy.bytes.Add(int64(n))
	return n, err
}

func (s *countedStream) Close() error {
	s.proxy.open.Add(-1)
	return s.ReadCloser.Close()
}
