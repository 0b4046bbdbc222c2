package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Type is the values that a column or a parameter can have. It is immutable, and the zero Type has none.
// A table's column is taken to hold what it is declared as, which SQLite enforces only if the table is STRICT.
type Type struct {
	Kinds   Kinds
	Members []Member // of an Object
	Element *Type    // of an Array; nil if that is always empty
}

// Member is a name and its type.
type Member struct {
	Name string
	Type
}

// Kinds is a set of kinds of value.
type Kinds uint16

// The kinds of value.
const (
	Null Kinds = 1 << iota
	Integer
	Real
	Boolean // an integer that is declared to be 0 or 1
	Text
	Blob
	Object
	Array
	Unknown // nothing can be told

	// Text that is known to spell an Object, an Array or neither. It is Text to the rest of the module.
	objectText
	arrayText
	plainText

	number  = Integer | Real
	anyText = Text | objectText | arrayText | plainText
	// Scalar is any value of SQLite's but NULL.
	Scalar = number | Text | Blob
)

var anything = Type{Kinds: Unknown | Null}

func (t Type) with(kinds Kinds) Type {
	t.Kinds |= kinds
	return t
}

func (t Type) without(kinds Kinds) Type {
	t.Kinds &^= kinds
	return t
}

// turning returns t with some kinds, if it has any of them, replaced by others.
func (t Type) turning(from, to Kinds) Type {
	if t.Kinds&from == 0 {
		return t
	}
	return t.without(from).with(to)
}

func (t Type) or(other Type) Type {
	both := Type{Kinds: t.Kinds | other.Kinds, Element: cmp.Or(t.Element, other.Element)}
	if t.Element != nil && other.Element != nil {
		both.Element = new(t.Element.or(*other.Element))
	}
	switch {
	case t.Kinds&(Object|objectText) == 0:
		both.Members = other.Members
	case other.Kinds&(Object|objectText) == 0:
		both.Members = t.Members
	case !slices.EqualFunc(t.Members, other.Members, func(a, b Member) bool { return a.Name == b.Name }):
		return both.turning(Object, Unknown).turning(objectText, Text)
	default:
		for i, m := range t.Members {
			both.Members = append(both.Members, Member{m.Name, m.or(other.Members[i].Type)})
		}
	}
	return both
}

// asText drops the JSON subtype.
func (t Type) asText() Type { return t.turning(Object, objectText).turning(Array, arrayText) }

// asJSON makes objects and arrays of the texts that spell them.
func (t Type) asJSON() Type {
	return t.turning(objectText, Object).turning(arrayText, Array).turning(Text, Unknown)
}

// settled is t as a client gets it.
func (t Type) settled() Type { return t.turning(anyText, Text) }

func declaredType(c schema.Column) Type {
	declared, kinds := value.Lower(c.Type), kindsOf(c.Affinity)
	switch {
	case strings.Contains(declared, "blob") && c.Affinity == value.BlobAffinity:
		kinds = Blob
	case c.Affinity != value.NumericAffinity:
	case strings.HasPrefix(declared, "bool"):
		kinds = Boolean
	case !strings.HasPrefix(declared, "dec") && !strings.HasPrefix(declared, "num"): // such as DATETIME, JSON or UUID
		kinds |= Text
	}
	if !c.NotNull {
		kinds |= Null
	}
	return Type{Kinds: kinds}
}

func kindsOf(affinity value.Affinity) Kinds {
	switch affinity {
	case value.TextAffinity:
		return Text
	case value.IntegerAffinity:
		return Integer
	case value.RealAffinity:
		return Real
	case value.NumericAffinity:
		return number
	default:
		return Scalar
	}
}

func constantType(v value.Value) (t Type) {
	switch v.Kind() {
	case value.KindNull:
		return Type{Kinds: Null}
	case value.KindInt:
		return Type{Kinds: Integer}
	case value.KindReal:
		return Type{Kinds: Real}
	case value.KindBlob:
		return Type{Kinds: Blob}
	case value.KindObject:
		names, members := v.Members()
		for i, member := range members {
			t.Members = append(t.Members, Member{names.List[i], constantType(member).settled()})
		}
		return t.with(Object)
	default:
	}
	switch text := v.Text(); {
	case text == "[]":
		t.Kinds = arrayText
	case strings.IndexAny(text, "[{") == 0 || v.IsJSON():
		t.Kinds = Text
	default:
		t.Kinds = plainText
	}
	if v.IsJSON() {
		return t.asJSON()
	}
	return t
}
