package redact

// Searched counts the bytes in which the redactor has looked for its text.
func (r *Redactor) Searched() int { return r.searched }
