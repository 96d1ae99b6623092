import { setTimeout as sleep } from "node:timers/promises";

/** Each takes its turn in every round, and is left `restMs` to clean up in. */
export async function compare(measure, rounds, restMs, contenders) {
  const times = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, [, work]] of contenders.entries()) {
      const from = performance.now();
      await work();
      times[index].push(Math.round(performance.now() - from));
      await sleep(restMs);
    }
  }
  const medians = contenders.map(([name], index) => [name, times[index].sort((a, b) => a - b)[rounds >> 1]]);
  console.log(JSON.stringify({ measure, rounds, medianMs: Object.fromEntries(medians) }));
}
