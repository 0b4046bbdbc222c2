package live

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// target is a view as a client asks for it.
type target struct {
	name   string
	params string // a query string
	types  string // another, with the types that the browser client gives the parameters
	digest string // of the rows that the client has of it, if any
	base   int    // the number of an earlier view whose rows the client has, or -1
}

func (t target) size() int { return len(t.name) + len(t.params) + len(t.types) + len(t.digest) }

// order is what a request asks for. The views of a stream are numbered from 0, in the order of asking.
type order struct {
	several bool   // the views are named in parameters, and not in the path
	stream  string // the ID of the stream to change; empty for a new one
	first   int    // the number that the first of targets is to get
	targets []target
	closing map[int]bool // by number; one of targets is then only a base
}

// maxBody bounds a POST, which carries the parameters that are too many for a URL. It bounds those of a stream's views
// together too, which a client must fit in one request to reconnect.
const maxBody = 1 << 20

func readOrder(w http.ResponseWriter, r *http.Request, name string) (order, error) {
	if name != "" {
		return order{targets: []target{{name: name, params: r.URL.RawQuery, base: -1}}}, nil
	}
	form := *r // the application is to see the request as it came
	form.Body = http.MaxBytesReader(w, r.Body, maxBody)
	if err := form.ParseForm(); err != nil {
		return order{}, err
	}
	return parseOrder(form.Form)
}

func parseOrder(form url.Values) (o order, err error) {
	number := func(name, text string, absent int) int {
		if text == "" {
			return absent
		}
		n, fault := strconv.ParseUint(text, 10, 31)
		if fault != nil {
			err = fmt.Errorf("%s is %.100q, and not the number of a view", name, text)
		}
		return int(n)
	}
	o = order{several: true, stream: form.Get("stream"), first: number("first", form.Get("first"), 0), closing: map[int]bool{}}
	for _, text := range form["close"] {
		o.closing[number("close", text, -1)] = true
	}
	for i, view := range form["view"] {
		// A form's values may be parts of its whole text, which a view would then keep in memory.
		option := func(name string) string { return strings.Clone(form.Get(name + "." + strconv.Itoa(i))) }
		name, params, _ := strings.Cut(strings.Clone(view), "?")
		o.targets = append(o.targets, target{name, params, option("types"), option("digest"), number("base."+strconv.Itoa(i), option("base"), -1)})
	}
	if len(o.targets) == 0 && o.stream == "" {
		return o, errors.New("name a view in the path, or several in view parameters")
	}
	return o, err
}
