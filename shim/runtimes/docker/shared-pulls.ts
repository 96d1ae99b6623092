import pLimit from "p-limit";
import type { PullRequest } from "../sandbox.ts";

/** More at once only share the same network and disk, and each would take longer. */
const PULLS_AT_ONCE = 3;

interface SharedPull {
  done: Promise<void>;
  audience: Set<PullRequest>;
  cancel: AbortController;
}

/** Lets jobs that want the same thing share one pull, which goes on for as long as any of them still wants it. */
export class SharedPulls {
  readonly #pulls = new Map<string, SharedPull>();
  readonly #inTurn = pLimit(PULLS_AT_ONCE);

  async join(key: string, request: PullRequest, pull: (shared: PullRequest) => Promise<void>): Promise<void> {
    request.signal.throwIfAborted();
    if (!this.#pulls.has(key) && this.#inTurn.activeCount >= PULLS_AT_ONCE) {
      request.note(`Waiting for one of this host's ${PULLS_AT_ONCE} pulls to finish.`);
    }
    const shared = this.#pulls.get(key) ?? this.#begin(key, request, pull);
    shared.audience.add(request);
    const left = new Promise<never>((_, reject) =>
      request.signal.addEventListener("abort", () => reject(request.signal.reason)),
    );
    try {
      await Promise.race([shared.done, left]);
    } finally {
      shared.audience.delete(request);
      if (shared.audience.size === 0) {
        shared.cancel.abort();
        this.#pulls.delete(key);
      }
    }
  }

  #begin(key: string, { auth }: PullRequest, pull: (shared: PullRequest) => Promise<void>): SharedPull {
    const audience = new Set<PullRequest>();
    const cancel = new AbortController();
    const done = this.#inTurn(pull, {
      auth,
      signal: cancel.signal,
      onProgress: (progress) => {
        for (const request of audience) request.onProgress(progress);
      },
      note: (message) => {
        for (const request of audience) request.note(message);
      },
    });
    const shared = { done, audience, cancel };
    this.#pulls.set(key, shared);
    return shared;
  }
}
