package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

// The system's table of types is not used: on some machines it calls a module text/plain.
var mediaTypes = map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".ts": "text/plain"}

// policy lets a page run only its own files, so that markup in a row could do nothing even if it were parsed.
const policy = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

// LastSegment returns the last segment of a request's path, which is the same wherever its handler is mounted.
func LastSegment(r *http.Request) string {
	return r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
}

//go:embed shared
var shared embed.FS

// ServeFile answers with the named file, or with index.html if the name is empty. Every page also has the files of
// the folder shared. A browser may keep a file, but asks each time whether it has changed.
func ServeFile(w http.ResponseWriter, r *http.Request, files fs.FS, name string) {
	if name == "" {
		name = "index.html"
	}
	content, err := fs.ReadFile(files, name)
	if err != nil {
		content, err = shared.ReadFile("shared/" + name)
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	ServeContent(w, r, name, content)
}

// ServeContent is ServeFile for a file that has been read.
func ServeContent(w http.ResponseWriter, r *http.Request, name string, content []byte) {
	header := w.Header()
	header.Set("Content-Type", mediaTypes[path.Ext(name)]+"; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// ServeJSON answers with a value, which a browser is not to keep.
func ServeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(value)
}

// AllowOnlyReads reports whether a request is a GET or a HEAD, and refuses it otherwise.
func AllowOnlyReads(w http.ResponseWriter, r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return true
	}
	w.Header().Set("Allow", "GET, HEAD")
	http.Error(w, "only GET and HEAD are allowed", http.StatusMethodNotAllowed)
	return false
}
