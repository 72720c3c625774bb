package sandbox

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// connectThrough has the user's own proxy open a tunnel.
func connectThrough(ctx context.Context, upstream *url.URL, address string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	switch upstream.Scheme {
	case "http":
	case "https":
		dial = new(tls.Dialer).DialContext
	default:
		return nil, fmt.Errorf("the sandbox can go on only through an http or https proxy, and HTTPS_PROXY names a %s one", upstream.Scheme)
	}
	conn, err := dial(ctx, "tcp", hostPort(upstream))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	_ = request.Write(conn)                                                        // the reading fails too
	response, err := http.ReadResponse(bufio.NewReader(byteByByte{conn}), request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("your own proxy answered %s", response.Status)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// byteByByte keeps a buffered reader from taking the start of the tunnel along with the answer.
type byteByByte struct{ conn net.Conn }

func (b byteByByte) Read(p []byte) (int, error) { return b.conn.Read(p[:min(len(p), 1)]) }
