// Calls to `berth ui`, which signs them and passes them on.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../core/errors.ts";
import { SECOND } from "../core/units.ts";

export const POLL_MS = 1 * SECOND;

export async function call<T>(path: string, request?: RequestInit): Promise<T> {
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new Error("berth ui is not answering. Start it again, and open the address that it prints.");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

/**
 * Calls `step` until it returns nothing or the function that this returns is called. It returns how long to pause. A
 * hidden tab asks for nothing, since on AWS each call costs.
 */
export function repeat(
  step: (signal: AbortSignal) => Promise<number | undefined>,
  onProblem: (problem?: string) => void,
): () => void {
  const over = new AbortController();
  const again = async () => {
    let pauseMs: number | undefined = POLL_MS;
    try {
      if (!document.hidden) pauseMs = await step(over.signal);
      if (!document.hidden && !over.signal.aborted) onProblem();
    } catch (error) {
      if (!over.signal.aborted) onProblem(messageOf(error));
      pauseMs = 3 * POLL_MS;
    }
    if (pauseMs !== undefined) setTimeout(() => over.signal.aborted || again(), pauseMs);
  };
  void again();
  return () => over.abort();
}

export interface Live<T> {
  /** The last that was read. It stays while there is a problem. */
  value?: T;
  problem?: string;
}

/** `pauseAfter` says when to read again, if at all. `first` is shown until the first answer. */
export function useLive<T>(path: string, pauseAfter: (value: T) => number | undefined, first?: T): Live<T> {
  const [value, setValue] = useState<T | undefined>(first);
  const [problem, setProblem] = useState<string>();
  useEffect(
    () =>
      repeat(async (signal) => {
        const read = await call<T>(path, { signal });
        setValue(read);
        return pauseAfter(read);
      }, setProblem),
    [path, pauseAfter],
  );
  return { value, problem };
}
