/** Time, passed in so that tests can drive it. */
export interface Clock {
  now(): number;
  /** Resolves after `ms`, or as soon as `signal` aborts. It never rejects. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

/** Beyond this, `setTimeout` fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (ms, signal) =>
    new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const finish = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", finish);
        resolve();
      };
      const wait = (left: number) => {
        const next = left > LONGEST_TIMER_MS ? () => wait(left - LONGEST_TIMER_MS) : finish;
        timer = setTimeout(next, Math.min(left, LONGEST_TIMER_MS));
      };
      if (signal?.aborted) return resolve();
      signal?.addEventListener("abort", finish);
      wait(ms);
    }),
};

/** Whether `work` settled within `ms`. The work itself goes on. */
export async function settlesWithin(clock: Clock, ms: number, work: Promise<unknown>): Promise<boolean> {
  const settled = new AbortController();
  // With no reason given, it would build an exception, stack and all.
  const abort = () => settled.abort("settled");
  work.then(abort, abort);
  await clock.sleep(ms, settled.signal);
  return settled.signal.aborted;
}

/** Runs `action` at most once every `ms`, and always after the last call. */
export function throttled(clock: Clock, ms: number, action: () => void): () => void {
  let pending = false;
  return () => {
    if (pending) return;
    pending = true;
    void clock.sleep(ms).then(() => {
      pending = false;
      action();
    });
  };
}
