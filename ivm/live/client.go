package live

import (
	"embed"
	"io/fs"
	"regexp"
	"sync"
)

//go:embed client
var clientSources embed.FS

// clientFiles are the browser module and its types, by name. The module's sources are joined into one
// file, which a page loads with one request and a project can save.
var clientFiles = sync.OnceValue(func() map[string][]byte {
	imports := regexp.MustCompile(`(?m)^(import .*|export .* from .*|/\*\* @import .*)\n`)
	paths, _ := fs.Glob(clientSources, "client/*.js") // none of this can fail
	var module []byte
	for _, path := range paths {
		source, _ := clientSources.ReadFile(path)
		module = append(append(module, imports.ReplaceAll(source, nil)...), '\n')
	}
	types, _ := clientSources.ReadFile("client/client.d.ts")
	return map[string][]byte{"client.js": module, "client.d.ts": types}
})
