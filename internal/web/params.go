package web

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
)

type paramTypesKey struct{}

// WithParamTypes returns a context that holds types by parameter name, from the browser client for the
// command's queries. A URL holds only text, and an application's Args reads that, so the types travel beside it.
func WithParamTypes(ctx context.Context, types url.Values) context.Context {
	return context.WithValue(ctx, paramTypesKey{}, types)
}

// ParamTypes returns the types that a context holds, if any.
func ParamTypes(ctx context.Context) url.Values {
	types, _ := ctx.Value(paramTypesKey{}).(url.Values)
	return types
}

// ParamValue returns the SQL value of a parameter from its type and its text, which is JavaScript's String of it.
// An error completes the sentence "the parameter is".
func ParamValue(typ, text string) (any, error) {
	switch name, digits, _ := strings.Cut(typ, ":"); name {
	case "null":
		return nil, nil
	case "text":
		return text, nil
	case "integer":
		i, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, errors.New("not an integer of 64 bits")
		}
		return i, nil
	case "real":
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) { // SQLite would take NaN for NULL
			return nil, errors.New("not a number")
		}
		return f, nil
	case "blob": // the text of bytes does not always tell them, so they come with the type
		blob, err := hex.DecodeString(digits)
		if err != nil {
			return nil, errors.New("not a blob in hexadecimal")
		}
		return blob, nil
	case "surrogate":
		return nil, errors.New("a string with a lone surrogate, which UTF-8 cannot hold")
	}
	return nil, fmt.Errorf("of type %.100q, which SQLite lacks (pass a string, a number or bytes)", typ)
}

// ListType comes first among the types of a parameter that is an array. One for each item follows it.
const ListType = "list"

// ParamList is ParamValue for the items of an array.
func ParamList(types, texts []string) ([]any, error) {
	if len(types) != len(texts) {
		return nil, fmt.Errorf("a list of %d items with %d types", len(texts), len(types))
	}
	items := make([]any, len(texts))
	for i, text := range texts {
		var err error
		if items[i], err = ParamValue(cmp.Or(types[i], "integer"), text); err != nil {
			return nil, fmt.Errorf("a list whose item %d is %w", i+1, err)
		}
	}
	return items, nil
}
