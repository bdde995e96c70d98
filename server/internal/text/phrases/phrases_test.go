package phrases

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// Rows in databases were shortened with these phrases. If this fails, the format has changed and needs a new number.
func TestThePhrasesAreThoseOfFormat2(t *testing.T) {
	if got := fmt.Sprintf("%.8x", sha256.Sum256([]byte(phrases))); got != "5e178f816c066792" {
		t.Errorf("the phrases have changed: their sum is %s", got)
	}
}
