package demo

import (
	"fmt"
	"strings"
)

const (
	longChatTitle = "Harden the billing service"
)

// The long chat takes each record through each chore.
var (
	records = strings.Fields(`Invoice Refund Payout Coupon Receipt Dispute Mandate Quote Credit Charge Balance
		Transfer Plan Seat Trial Discount Statement Reminder Wallet Voucher Contract Deposit Fee Order Rebate
		Settlement Subscription Adjustment Payment`)
	chores = []func(record) []step{addIndex, raiseCoverage, migrate, fixRace, review, addTimeout}
)

// record fills the scripts' placeholders.
type record struct{ *strings.Replacer }

func longChatTurn(turn int) []step {
	name := records[turn/len(chores)%len(records)]
	return chores[(turn+2)%len(chores)](record{strings.NewReplacer(
		"{Name}", name,
		"{name}", strings.ToLower(name),
		"{n}", fmt.Sprint(12+turn*7%31),
	)})
}

func abandonedAttempt(question string) []step {
	return []step{
		ask(question),
		failing(run("go build ./...", "go: updates to go.mod needed; to update it:\n\tgo mod tidy")),
		answer("I couldn't build the project, so I stopped before changing anything. Run ´go mod tidy´ and retry."),
	}
}

func addTimeout(r record) []step {
	return []step{
		ask(r.Replace("A slow gateway can hang ´Sync{Name}´ for good. Give it a deadline.")),
		readFile(r.Replace("{name}/sync.go"), r.Replace("func (s *Service) Sync{Name}(id ID) error {\n\treturn s.gateway.Push(context.Background(), id)\n}")),
		editFile(r.Replace("{name}/sync.go"), "-\treturn s.gateway.Push(context.Background(), id)\n+\treturn s.gateway.Push(ctx, id)"),
		run(r.Replace("go test ./{name}/..."), r.Replace("ok  \tbilling/{name}\t0.{n}s")),
		answer(r.Replace(`It used ´context.Background()´, so nothing could cancel it. It now takes the caller's context and gives up after **5 seconds**:

´´´go
func (s *Service) Sync{Name}(ctx context.Context, id ID) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// A retry is safe: the gateway ignores an id that it has seen.
	return s.gateway.Push(ctx, id)
}
´´´

All {n} tests of the package pass.`)),
	}
}

func addIndex(r record) []step {
	return []step{
		ask(r.Replace("Listing a customer's {name} records is slow. What does the plan say?")),
		run(r.Replace("psql -f explain/{name}.sql"), r.Replace("Seq Scan on {name} (actual time=0.03..{n}1.7 rows=20)\n  Filter: (customer_id = $1)")),
		editFile(r.Replace("migrations/{name}_by_customer.sql"), r.Replace("+CREATE INDEX CONCURRENTLY ON {name} (customer_id, created_at DESC);")),
		answer(r.Replace(`It scans the whole ´{name}´ table. I added an index on ´(customer_id, created_at DESC)´:

| Query | Before | After |
|---|--:|--:|
| First page | {n}1 ms | 2 ms |
| Count | {n}4 ms | 5 ms |

It is built ´CONCURRENTLY´, so writes go on meanwhile.`)),
	}
}

func raiseCoverage(r record) []step {
	return []step{
		ask(r.Replace("Which paths of the {name} package have no test?")),
		run(r.Replace("go test -cover ./{name}/..."), r.Replace("ok  \tbilling/{name}\tcoverage: 78.{n}% of statements")),
		grep("return fmt.Errorf", r.Replace("{name}/validate.go:{n}\n{name}/validate.go:58\n{name}/store.go:104")),
		editFile(r.Replace("{name}/{name}_test.go"), r.Replace("+func Test{Name}RefusesNegativeAmounts(t *testing.T) {")),
		answer(r.Replace(`Three error paths had none. Each has one now:

1. A **negative amount** is refused.
2. A {name} in **another currency** than its customer's is refused.
3. A **repeated idempotency key** returns the first {name}, and stores nothing.`)),
	}
}

func migrate(r record) []step {
	return []step{
		ask(r.Replace("Try the {name} migration on staging.")),
		run(r.Replace("make migrate ENV=staging ONLY={name}"), r.Replace("applied {name}_by_customer.sql in {n}.2s")),
		answer(r.Replace("It took {n} seconds and held no lock on ´{name}´. It is safe to run in production during the day.")),
	}
}

func fixRace(r record) []step {
	test := r.Replace("go test -race ./{name}/...")
	return []step{
		ask(r.Replace("CI reports a data race in the {name} cache. Please fix it.")),
		failing(run(test, r.Replace("WARNING: DATA RACE\nWrite at {name}/cache.go:{n}\nPrevious read at {name}/cache.go:61\nFAIL"))),
		answer("´Get´ fills the map while it holds only the read lock."),
		editFile(r.Replace("{name}/cache.go"), "-\tc.mu.RLock()\n+\tc.mu.Lock()"),
		run(test, r.Replace("ok  \tbilling/{name}\t2.{n}s")),
		answer(`A miss writes to the map, so it needs the full lock:

´´´diff
-	c.mu.RLock()
-	defer c.mu.RUnlock()
+	c.mu.Lock()
+	defer c.mu.Unlock()
´´´

The race detector is quiet now.`),
	}
}

func review(r record) []step {
	return []step{
		ask(r.Replace("Anything else in the {name} package that worries you?")),
		grep("float64", r.Replace("{name}/total.go:{n}:\tvar sum float64")),
		readFile(r.Replace("{name}/total.go"), "var sum float64\nfor _, line := range lines {\n\tsum += line.Price * line.Quantity\n}"),
		answer(r.Replace(`Two things, neither urgent:

- **Money as ´float64´** in ´total.go´. A {name} with many lines can be off by a cent, so count in minor units.
- **Errors without context** in ´store.go´. A log line should say which {name} failed.

> I would fix the first before the next audit. It changes stored totals, so it needs its own migration.`)),
	}
}
