package value

// Size returns the bytes that a row refers to, and whether it is flat: without objects and arrays.
// An array counts only its head, since its elements are shared with the aggregate that keeps it up.
func (r Row) Size() (bytes int, flat bool) {
	bytes, flat = 16*len(r), true
	for _, v := range r {
		switch v.Kind() {
		case KindText, KindBlob, KindJSON:
			bytes += int(v.n & lengthMask)
		case KindObject:
			_, members := v.Members()
			inner, _ := members.Size()
			bytes, flat = bytes+16+inner, false
		case KindArray:
			bytes, flat = bytes+16, false
		default:
		}
	}
	return bytes, flat
}
