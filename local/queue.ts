import type { QueueEvent } from "../control/queue/dispatch.ts";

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
  /** One that is being handled waits for that to finish. */
  readonly #inFlight = new Set<string>();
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
    for (;;) {
      const bodies = [...this.#waiting].filter((body) => !this.#inFlight.has(body)).slice(0, batchSize);
      if (bodies.length === 0) break;
      for (const body of bodies) {
        this.#waiting.delete(body);
        this.#inFlight.add(body);
      }
      await handle({ Records: bodies.map((body) => ({ body })) }).catch(onError);
      for (const body of bodies) this.#inFlight.delete(body);
    }
    this.#consumers--;
  }
}
