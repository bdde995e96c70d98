package budget_test

import (
	"errors"
	"testing"

	"github.com/chatfold/chatfold/server/internal/budget"
)

func TestCommonMemoryCountsOnceUntilItsLastHolderLeaves(t *testing.T) {
	b := budget.New(80 * mebibyte)
	common, first, second := b.Common(), b.Share(), b.Share()
	err := errors.Join(first.Join(t.Context(), common, 30*mebibyte), second.Join(t.Context(), common, 40*mebibyte), first.Join(t.Context(), common, 1))
	if err != nil || b.Used() != 40*mebibyte || b.Share().TryJoin(b.Common(), 40*mebibyte) {
		t.Fatalf("%d bytes are used, %v", b.Used(), err)
	}
	first.Release()
	first.Release()
	if b.Used() != 40*mebibyte {
		t.Errorf("with one holder left, %d bytes are used", b.Used())
	}
	second.Release()
	if b.Used() != 0 {
		t.Errorf("%d bytes did not come back", b.Used())
	}
}
