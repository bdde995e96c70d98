package budget_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chatfold/chatfold/server/internal/budget"
)

const mebibyte = 1 << 20

func TestLargeWorkLeavesRoomForSmall(t *testing.T) {
	b := budget.New(80 * mebibyte)
	if err := b.Share().Take(1 << 40); err != nil {
		t.Fatalf("work that is alone was refused: %v", err)
	}
	if b.Share().Take(2*mebibyte) == nil {
		t.Error("large work got the reserve")
	}
	for range 10 {
		if err := b.Share().Take(mebibyte); err != nil {
			t.Fatalf("small work was refused: %v", err)
		}
	}
	if b.Share().Take(1) == nil || b.Used() != 80*mebibyte {
		t.Errorf("the budget gave out %d bytes", b.Used())
	}
}

func TestSmallWorkDoesNotKeepOutTheLargest(t *testing.T) {
	b := budget.New(80 * mebibyte)
	if err := errors.Join(b.Share().Take(100), b.Share().Take(1<<40)); err != nil {
		t.Error(err)
	}
}

func TestAPartCountsAgainstTheWhole(t *testing.T) {
	b, full := budget.New(80*mebibyte), errors.New("full")
	part := b.Part(100, full)
	first := part.Share()
	if err := first.Take(60); err != nil || b.Used() != 60 {
		t.Fatalf("err = %v, with %d bytes used", err, b.Used())
	}
	if err := part.Share().Take(60); !errors.Is(err, full) {
		t.Errorf("err = %v, want the part's", err)
	}
	first.Release()
	if b.Used() != 0 {
		t.Errorf("%d bytes did not come back", b.Used())
	}
}

func TestWaitGetsWhatComesBackInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(80 * mebibyte)
		holder := b.Share()
		_ = holder.Take(60 * mebibyte)
		time.AfterFunc(time.Second, holder.Release)
		if err := b.Share().Wait(t.Context(), 60*mebibyte); err != nil {
			t.Fatal(err)
		}
		if b.Share().Wait(t.Context(), 60*mebibyte) == nil {
			t.Error("two shares hold more than the budget")
		}
	})
}
