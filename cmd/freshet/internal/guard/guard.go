// Package guard decides which requests the command's servers answer. Listening on loopback is not enough:
// any page in the user's browser can send requests there, and by rebinding its own name can read the answers.
package guard

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Rules say who may be answered.
type Rules struct {
	Token   string   // that each request must bear, unless it is empty
	Hosts   []string // names that the server goes by, besides localhost
	Origins []string // other sites whose pages may read from it, as Origin returns them
	Exposed bool     // it listens beyond loopback, so any IP address may be its own
	Public  string   // a path that needs no token
}

// Origin returns a site's address as browsers send it.
func Origin(address string) (string, error) {
	u, err := url.Parse(strings.ToLower(address))
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") || strings.Trim(u.Path, "/") != "" {
		return "", fmt.Errorf("%q is not an origin such as http://localhost:5173", address)
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, usualPort), nil
}

// Wrap returns a handler that passes to next only what the rules allow.
func (rules Rules) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header, origin := w.Header(), r.Header.Get("Origin")
		invited := slices.Contains(rules.Origins, origin)
		header.Add("Vary", "Origin")
		if invited {
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Allow-Credentials", "true")
		}
		switch {
		case !rules.knows(r.Host):
			refuse(w, http.StatusForbidden, "this server does not go by that host name; see --allow-host")
		case !invited && crossSite(r):
			refuse(w, http.StatusForbidden, "pages of that origin may not use this server; see --allow-origin")
		case invited && r.Method == http.MethodOptions:
			// With credentials, a browser takes "*" for a header's name.
			header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			header.Add("Vary", "Access-Control-Request-Headers")
			header.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
		case rules.Token != "" && r.URL.Path != rules.Public && !rules.borne(r):
			header.Set("WWW-Authenticate", "Bearer")
			if loadsPage(r) {
				header.Set("WWW-Authenticate", `Basic realm="freshet"`) // the browser then asks for it
			}
			refuse(w, http.StatusUnauthorized, "send the token as a bearer token, or as a password")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (rules Rules) knows(hostPort string) bool {
	host := hostname(hostPort)
	if ip, err := netip.ParseAddr(host); err == nil && (ip.IsLoopback() || rules.Exposed) {
		return true
	}
	return host == "localhost" || slices.ContainsFunc(rules.Hosts, func(known string) bool { return hostname(known) == host })
}

func hostname(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// crossSite reports whether another site's page made a request. A link that is followed does not count.
func crossSite(r *http.Request) bool {
	// The browser knows the address that it asked for, which a proxy may have rewritten since.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none" && (r.Header.Get("Sec-Fetch-Dest") != "document" || r.Header.Get("Origin") != "")
	}
	// Over plain HTTP it does not say. There a page's own GET has no Origin unless it is for a module, and modules hold no data.
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin != "" && !strings.EqualFold(host, r.Host) && !strings.HasSuffix(r.URL.Path, ".js")
}

// loadsPage reports whether a browser is loading a page, or a style sheet, for which it sends a password in the page's
// address only if asked. Sec-Fetch headers are not sent over plain HTTP.
func loadsPage(r *http.Request) bool {
	accept := r.Header.Get("Accept")
	return strings.Contains(accept, "text/html") || strings.Contains(accept, "text/css")
}

func (rules Rules) borne(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	// Hashes have one length, so the time taken says nothing of the token's.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(rules.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error": message, "status": status})
}
