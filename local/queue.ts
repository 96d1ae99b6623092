import type { QueueEvent } from "../functions/dispatch/dispatch.ts";

export interface QueueOptions {
  batchSize: number;
  concurrency: number;
  handle(event: QueueEvent): Promise<void>;
  /** A batch that fails is dropped: its messages were hints, and the sweep sends them again. */
  onError(error: unknown): void;
}

/** SQS for local mode. */
export class LocalQueue {
  readonly #options: QueueOptions;
  /** A message that is already waiting has nothing to add. */
  readonly #waiting = new Set<string>();
  #consumers = 0;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  async send(message: object): Promise<void> {
    this.#waiting.add(JSON.stringify(message));
    if (this.#consumers < this.#options.concurrency) void this.#consume();
  }

  async #consume(): Promise<void> {
    const { batchSize, handle, onError } = this.#options;
    this.#consumers++;
    while (this.#waiting.size > 0) {
      const bodies = [...this.#waiting].slice(0, batchSize);
      for (const body of bodies) this.#waiting.delete(body);
      await handle({ Records: bodies.map((body) => ({ body })) }).catch(onError);
    }
    this.#consumers--;
  }
}
