package rawjson

// CountMembers counts an object's keys, repeated ones too.
func CountMembers(object string) int {
	values := 0
	eachValue(object, func(int, string) bool {
		values++
		return true
	})
	return values / 2
}

// Exceeds reports whether a list has more than so many items, or an object more than so many keys. It
// allocates nothing, and stops at the limit.
func Exceeds(container string, limit int) bool {
	if IsObject(container) {
		limit *= 2 // a key and its value
	}
	if len(container) <= limit {
		return false
	}
	eachValue(container, func(int, string) bool {
		limit--
		return limit >= 0
	})
	return limit < 0
}
