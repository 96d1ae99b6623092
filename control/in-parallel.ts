import { eachOf } from "../core/each-of.ts";
import { batchSizes } from "../core/limits.ts";

/** `eachOf`, with as many at a time as the control plane allows itself. */
export const inParallel = <T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> =>
  eachOf(items, work, batchSizes.concurrency);
