package main

import (
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/cmd/freshet/internal/queryfile"
	"github.com/freshet-db/freshet/internal/web"
	"github.com/freshet-db/freshet/ivm/live"
)

// argsFromURL returns the Args of a query that takes each parameter from the URL, by its name or its key.
func argsFromURL(params []queryfile.Param) func(*http.Request, url.Values) ([]any, error) {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	refuse := func(name, fault string) error {
		return live.Refuse(http.StatusBadRequest, fmt.Sprintf("parameter %.100q is %s; the query takes %q", name, fault, names))
	}
	return func(r *http.Request, given url.Values) ([]any, error) {
		for name := range given {
			if !slices.ContainsFunc(params, func(p queryfile.Param) bool { return p.Name == name || p.Key == name }) {
				return nil, refuse(name, "unknown")
			}
		}
		types := web.ParamTypes(r.Context())
		has := func(name string) bool { return given.Has(name) || types.Has(name) }
		args := make([]any, len(params))
		for i, p := range params {
			name := p.Name
			if has(p.Key) {
				name = p.Key
			}
			if name != p.Name && has(p.Name) {
				return nil, refuse(p.Name, "also given by its position")
			}
			arg, err := paramValue(p, given[name], types[name])
			if err != nil {
				return nil, refuse(name, err.Error())
			}
			args[i] = sql.Named(p.Key, arg)
		}
		return args, nil
	}
}

// paramValue returns a parameter's value from its texts in the URL, and from their types if the browser client has sent those.
func paramValue(p queryfile.Param, texts, types []string) (any, error) {
	switch listed := len(types) > 0 && types[0] == web.ListType; {
	case listed && p.List == queryfile.NoList:
		return nil, errors.New("a list")
	case listed:
		return web.ParamList(types[1:], texts)
	case len(texts) > 1 && p.List == queryfile.NoList:
		return nil, errors.New("repeated")
	case len(types) > 0:
		return web.ParamValue(types[0], strings.Join(texts, ""))
	case len(texts) > 1 || len(texts) == 1 && isOneItem(p, texts[0]):
		items := make([]any, len(texts))
		for i, text := range texts {
			items[i] = parseValue(text)
		}
		return items, nil
	case len(texts) == 1:
		return parseValue(texts[0]), nil
	case !p.Optional:
		return nil, errors.New("missing")
	}
	return nil, nil
}

// isOneItem reports whether a parameter's only text stands for a list of one.
func isOneItem(p queryfile.Param, text string) bool {
	if p.List != queryfile.Array {
		return p.List == queryfile.Slice && !strings.HasPrefix(text, "[")
	}
	_, isText := parseValue(text).(string)
	return isText && strings.IndexAny(text, `[{'"`) != 0
}
