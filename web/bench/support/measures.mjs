import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const quantile = (values, q) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * q)];
export const median = (values) => quantile(values, 0.5);

/** Runs `measure` on each subject in turn, `rounds` times, so that the machine's noise falls on all alike. */
export async function interleave(subjects, rounds, measure) {
  const samples = subjects.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (let offset = 0; offset < subjects.length; offset++) {
      const index = (round + offset) % subjects.length;
      samples[index].push(await measure(subjects[index], index));
    }
  }
  return samples;
}

/** Microseconds in user and kernel mode, with those of children that have ended. */
export function cpuOf(pids) {
  const MICROSECONDS_PER_TICK = 10_000;
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15),
  );
  return MICROSECONDS_PER_TICK * ticks.reduce((sum, count) => sum + Number(count), 0);
}

/** The processes of the cluster that scripts/with-postgres started. */
export function postgresPids() {
  const pidFile = join(dirname(process.env.CHATFOLD_TEST_PG_CTL), "data/postmaster.pid");
  const [pid] = readFileSync(pidFile, "utf8").split("\n");
  return [pid, ...readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ")];
}
