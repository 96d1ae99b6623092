// The control plane's end of the shim protocol, over the output and input of a `shim connect` command.
import type { Readable, Writable } from "node:stream";
import { Unreachable } from "../../control/ports/services.ts";
import { type Clock, settlesWithin } from "../../core/clock.ts";
import { GREETING, type Method, type Params, type Result, replyLine, schemas } from "../../core/protocol/protocol.ts";
import { formatDuration, SECOND } from "../../core/units.ts";
import { messagesIn, sendMessage } from "../../transfer/messages.ts";

/** A shim answers at once, but for the time that a `sync` is told to wait. This allows for a slow link. */
const REPLY_MS = 30 * SECOND;

export interface Channel {
  stdout: Readable;
  stdin: Writable;
  /** Settles with the cause when the command or its connection ends. */
  ended: Promise<Unreachable>;
  close(): void;
}

export class ShimConnection {
  readonly #channel: Channel;
  readonly #clock: Clock;
  readonly #pending = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  readonly #onClose: () => void;
  #nextId = 1;
  #failure: Unreachable | undefined;

  constructor(channel: Channel, clock: Clock, onClose = () => {}) {
    this.#onClose = onClose;
    this.#channel = channel;
    this.#clock = clock;
    this.#receive().catch(async () => {
      // If its channel has broken, that has the better cause.
      if (!(await settlesWithin(clock, SECOND, channel.ended))) this.close("the shim's reply was cut short");
    });
    // A broken pipe shows as the channel's end, with a better cause.
    channel.stdin.on("error", () => {});
    void channel.ended.then((cause) => this.close(cause));
  }

  async call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    if (this.#failure) throw this.#failure;
    const id = this.#nextId++;
    const reply = new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject }));
    sendMessage(this.#channel.stdin, { id, method, params });
    const limit = REPLY_MS + (("waitMs" in params && params.waitMs) || 0);
    if (!(await settlesWithin(this.#clock, limit, reply))) this.close(`no reply came in ${formatDuration(limit)}`);
    return schemas[method].result.parse(await reply);
  }

  close(cause: string | Unreachable): void {
    this.#failure ??= cause instanceof Unreachable ? cause : new Unreachable(cause);
    for (const { reject } of this.#pending.values()) reject(this.#failure);
    this.#pending.clear();
    this.#channel.close();
    this.#onClose();
  }

  async #receive(): Promise<void> {
    for await (const message of messagesIn(this.#channel.stdout.iterator({ destroyOnReturn: false }), GREETING)) {
      const { id, result, error } = replyLine.parse(message);
      const caller = this.#pending.get(id);
      this.#pending.delete(id);
      if (error === undefined) caller?.resolve(result);
      else caller?.reject(new Error(`The shim failed: ${error}`));
    }
  }
}
