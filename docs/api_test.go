package docs

import (
	"go/ast"
	"go/doc"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	// So that a change in these makes go test run the tests again.
	_ "github.com/freshet-db/freshet/ivm/events"
	_ "github.com/freshet-db/freshet/ivm/inspect"
	_ "github.com/freshet-db/freshet/ivm/live"
	_ "github.com/freshet-db/freshet/ivm/persist"
	_ "github.com/freshet-db/freshet/ivm/postgres"
	_ "github.com/freshet-db/freshet/ivm/replica"
	_ "github.com/freshet-db/freshet/storage/records"
)

// documented are the packages that are the user's API.
var documented = []string{"ivm", "ivm/events", "ivm/inspect", "ivm/live", "ivm/persist", "ivm/postgres", "ivm/replica", "storage/records"}

// compiled returns an importer of the documented packages.
func compiled(t *testing.T) types.Importer {
	args := []string{"list", "-export", "-f", "{{.ImportPath}}={{.Export}}"}
	for _, name := range documented {
		args = append(args, module+name)
	}
	out, err := exec.CommandContext(t.Context(), "go", args...).Output()
	require.NoError(t, err)
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
}

// shown returns the types that a user meets through an exported name. It fails for what go doc would
// show as another package's type, or would not show.
func shown(t *testing.T, object types.Object) (met []types.Type) {
	name, isType := object.(*types.TypeName)
	if !isType {
		return []types.Type{object.Type()}
	}
	assert.False(t, name.IsAlias(), "%s is an alias", name.Name())
	for _, receiver := range []types.Type{name.Type(), types.NewPointer(name.Type())} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				assert.Equal(t, name.Pkg(), method.Obj().Pkg(), "%s has another package's method %s", name.Name(), method.Obj().Name())
				met = append(met, method.Type())
			}
		}
	}
	switch underlying := name.Type().Underlying().(type) {
	case *types.Interface:
	case *types.Struct:
		for field := range underlying.Fields() {
			assert.Equal(t, name.Pkg(), field.Pkg(), "%s is another package's struct", name.Name())
			if field.Exported() {
				met = append(met, field.Type())
			} else if field.Embedded() {
				assert.Empty(t, exportedFields(field.Type()), "%s hides fields in %s", name.Name(), field.Name())
			}
		}
	default:
		met = append(met, underlying)
	}
	return met
}

func exportedFields(of types.Type) (names []string) {
	if pointer, ok := of.(*types.Pointer); ok {
		of = pointer.Elem()
	}
	if fields, ok := of.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if field.Exported() {
				names = append(names, field.Name())
			}
		}
	}
	return names
}

func TestTheAPIShowsOnlyDocumentedTypes(t *testing.T) {
	ours := regexp.MustCompile(regexp.QuoteMeta(module) + `([\w/]+)\.(\w+)`)
	packages := compiled(t)
	for _, path := range documented {
		t.Run(path, func(t *testing.T) {
			pkg, err := packages.Import(module + path)
			require.NoError(t, err)
			require.NotZero(t, pkg.Scope().Len())
			for _, name := range pkg.Scope().Names() {
				if !token.IsExported(name) {
					continue
				}
				for _, met := range shown(t, pkg.Scope().Lookup(name)) {
					for _, match := range ours.FindAllStringSubmatch(met.String(), -1) {
						assert.True(t, slices.Contains(documented, match[1]) && token.IsExported(match[2]), "%s shows %s", name, match[0])
					}
				}
			}
		})
	}
}

func TestEveryFieldOfTheFrontDoorHasAComment(t *testing.T) {
	paths, err := filepath.Glob("../ivm/*.go")
	require.NoError(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, read(t, path), parser.ParseComments)
		require.NoError(t, err)
		files = append(files, file)
	}
	pkg, err := doc.NewFromFiles(positions, files, module+"ivm") // leaves only what is exported
	require.NoError(t, err)
	checked := 0
	for _, typ := range pkg.Types {
		if declared, ok := typ.Decl.Specs[0].(*ast.TypeSpec).Type.(*ast.StructType); ok {
			for _, field := range declared.Fields.List {
				assert.True(t, field.Doc != nil || field.Comment != nil, "%s.%v has no comment", typ.Name, field.Names)
				checked++
			}
		}
	}
	require.NotZero(t, checked)
}
