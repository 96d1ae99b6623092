import pLimit from "p-limit";
import { batchSizes } from "../core/limits.ts";

/** Works through every item, a few at a time. One that fails holds up no other, and fails the whole at the end. */
export async function inParallel<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const limit = pLimit(batchSizes.concurrency);
  const results = items.map((item) => limit(work, item));
  await Promise.allSettled(results);
  return Promise.all(results);
}
