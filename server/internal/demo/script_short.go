package demo

type shortChat struct {
	title string
	steps []step
}

func shortChats() []shortChat {
	return []shortChat{
		{"Draft the release notes for 2.4", []step{
			ask("Draft the release notes for 2.4 from the merged changes. Keep them short."),
			run("git log --oneline v2.3.0..", "9c1e7a2 Export invoices as CSV\n41bd0f3 Retry webhooks with back-off\ne07a5c9 Round tax per line, not per invoice"),
			answer(`## 2.4

**New**

- Invoices export as CSV.
- Failed webhooks are retried for up to a day, with back-off.

**Fixed**

- Tax is rounded per line. Totals may differ from 2.3 by a cent.

> The rounding change deserves an email to customers who reconcile automatically.`),
		}},
		{"Why is the orders page slow?", []step{
			ask("The orders page takes four seconds for our largest customer. Why?"),
			run("psql -f explain_orders.sql", "Limit (actual time=3912.4..3912.5 rows=50)\n  -> Sort (top-N heapsort)\n    -> Seq Scan on orders (rows=2140311)"),
			answer(`It sorts all 2.1 million of their orders to show 50. An index in the order of the page removes the sort:

´´´sql
CREATE INDEX CONCURRENTLY orders_by_customer
    ON orders (customer_id, created_at DESC);
´´´

| On a copy of the data | Rows read | Time |
|---|--:|--:|
| Today | 2,140,311 | 3,912 ms |
| With the index | 50 | 2 ms |`),
			ask("Good. Apply it to staging."),
			awaitApproval("This changes the staging database, so I need your approval.", "make migrate ENV=staging"),
		}},
		{"Fix the flaky checkout test", []step{
			ask("´checkout.test.ts´ fails about one run in ten. Can you find out why?"),
			failing(run("npm test -- checkout --repeat 30", "FAIL checkout > shows the total\n  expected \"$42.00\", received \"…\"\n27 passed, 3 failed")),
			readFile("web/checkout.test.ts", "await page.click(\"#pay\");\nawait sleep(200);\nexpect(await total.textContent()).toBe(\"$42.00\");"),
			answer("The test sleeps for 200 ms and hopes that the price has arrived. It should wait for the price itself."),
			editFile("web/checkout.test.ts", "-await sleep(200);\n+await expect(total).toHaveText(\"$42.00\");"),
			run("npm test -- checkout --repeat 200", "200 passed"),
			answer(`Fixed: 200 runs in a row pass.

´´´ts
await page.click("#pay");
// Polls until the price arrives, however slow the runner is.
await expect(total).toHaveText("$42.00");
´´´`),
		}},
	}
}
