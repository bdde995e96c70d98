package shared

import (
	"crypto/sha256"
	"fmt"
)

// PhrasesSum stands for the dictionary.
func PhrasesSum() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(phrases))) }
