// A supervisor or a closed terminal ends a command as Ctrl-C does.
import { exitCodes } from "./failure.ts";

export const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function onInterrupt(handle: (signal: NodeJS.Signals) => void): void {
  for (const signal of SIGNALS) process.on(signal, handle);
}

/**
 * Handles the signals of a command that follows jobs. The first signal calls `leave`, unless `stop` is given. Then the
 * first signal calls `stop`, and the second calls `leave`. Returns the handler, for a signal that came before this call.
 */
export function stopThenLeave(
  stop: (() => Promise<void>) | undefined,
  leave: () => Promise<void>,
): () => Promise<void> {
  const remaining = stop ? [stop, leave] : [leave];
  const handle = async () => remaining.shift()?.();
  onInterrupt(handle);
  return handle;
}

/** Calls `cleanUp` after `work`, and also if a signal is about to end the process. */
export async function withCleanUp<T>(cleanUp: () => void, work: () => Promise<T>): Promise<T> {
  const finish = () => {
    for (const signal of SIGNALS) process.off(signal, onSignal);
    cleanUp();
  };
  const onSignal = (signal: NodeJS.Signals) => {
    finish();
    // A program that handles the signal itself has just been told of it too.
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  };
  onInterrupt(onSignal);
  return work().finally(finish);
}

/** Keeps a signal from ending the process during `work`. Gives its result, and whether a signal came meanwhile. */
export async function uninterrupted<T>(work: () => Promise<T>): Promise<{ result: T; wasInterrupted: boolean }> {
  let wasInterrupted = false;
  const note = () => {
    // A second signal means that the user will not wait.
    if (wasInterrupted) process.exit(exitCodes.stopped);
    wasInterrupted = true;
  };
  onInterrupt(note);
  try {
    return { result: await work(), wasInterrupted };
  } finally {
    for (const signal of SIGNALS) process.off(signal, note);
  }
}
