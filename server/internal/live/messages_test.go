package live

import (
	"fmt"
	"testing"

	"github.com/chatfold/chatfold/internal/fold"
)

func TestFoldVersionHoldsUntilAnotherIsNamed(t *testing.T) {
	var s socket
	for _, c := range []struct {
		text  string
		folds bool
	}{
		{fmt.Sprintf(`{"type":"subscribe","fold":"server","fold_version":%d}`, fold.Version+1), false},
		{`{"type":"fold","fold":"client"}`, false},
		{fmt.Sprintf(`{"type":"fold","fold":"client","fold_version":%d}`, fold.Version), true},
	} {
		m, err := parseMessage([]byte(c.text))
		if s.chooseFold(m); err != nil || s.clientFolds != c.folds {
			t.Errorf("after %s the client folds: %t, want %t (%v)", c.text, s.clientFolds, c.folds, err)
		}
	}
}
