// A supervisor or a closed terminal ends a command as Ctrl-C does.
import { exitCodes } from "./failure.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function onInterrupt(handle: () => void): void {
  for (const signal of SIGNALS) process.on(signal, handle);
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
