import { randomBytes } from "node:crypto";
import pg from "pg";

async function query(connectionString, sql) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}

/** A new database in the cluster that scripts/with-postgres started. */
export async function createDatabase() {
  const cluster = process.env.CHATFOLD_TEST_POSTGRES;
  if (!cluster) throw new Error("CHATFOLD_TEST_POSTGRES is not set: run this under scripts/with-postgres");
  const name = `test_${randomBytes(6).toString("hex")}`;
  await query(cluster, `CREATE DATABASE ${name}`);
  const url = Object.assign(new URL(cluster), { pathname: name }).href;
  return {
    url,
    /** Every table with its indexes and TOAST. */
    async storedBytes() {
      await query(url, "VACUUM");
      const sql = "SELECT sum(pg_total_relation_size(relid)) AS bytes FROM pg_stat_user_tables";
      return Number((await query(url, sql))[0].bytes);
    },
    // This waits for sessions that are on their way out. A pool's `end` returns before they have gone, and
    // FORCE would send them an error that nobody handles.
    drop: () => query(cluster, `DROP DATABASE ${name}`),
  };
}
