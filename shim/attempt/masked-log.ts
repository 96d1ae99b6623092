// Stands between a job's output and its log, and keeps the job's secrets out. No value is ever on the host's disk, so
// they are taken from the job's own variables, where a new shim can find them too.

import { recordLimits } from "../../core/limits.ts";
import type { Counts, Frame, Stream } from "../../core/protocol/log-frames.ts";
import { STREAMS } from "../../core/protocol/log-frames.ts";
import type { SecretPlace } from "../../core/protocol/protocol.ts";
import type { Observer, SecretEnv } from "../runtimes/sandbox.ts";
import { Masker } from "./masker.ts";

export class MaskedLog {
  readonly #log: Observer["log"];
  readonly #places: SecretPlace[];
  readonly #readVariables: () => Promise<SecretEnv>;
  #maskers: Record<Stream, Masker> | undefined;

  constructor(log: Observer["log"], places: SecretPlace[], readVariables: () => Promise<SecretEnv>) {
    this.#log = log;
    this.#places = places;
    this.#readVariables = readVariables;
  }

  get lastOutput(): string {
    return this.#log.lastOutput;
  }

  taken(): Counts & { at: number } {
    const taken = this.#log.taken();
    for (const stream of STREAMS) taken[stream] += this.#maskers?.[stream].heldBytes ?? 0;
    return taken;
  }

  async append({ stream, bytes }: Frame): Promise<void> {
    if (stream === "gap") {
      await this.#appendHeld((masker) => masker.takeHeldAsStars());
      return this.#log.append({ stream, bytes });
    }
    this.#maskers ??= await this.#findSecrets();
    // With the values unknown, any part of the output could be one.
    await this.#log.append({ stream, bytes: this.#maskers?.[stream].take(bytes) ?? allMasked(bytes) });
  }

  /** For when nothing follows that could complete a secret. */
  flush(): Promise<void> {
    return this.#appendHeld((masker) => masker.take(Buffer.alloc(0), true));
  }

  async #appendHeld(take: (masker: Masker) => Buffer): Promise<void> {
    for (const stream of STREAMS) {
      const bytes = this.#maskers && take(this.#maskers[stream]);
      if (bytes?.length) await this.#log.append({ stream, bytes });
    }
  }

  async #findSecrets(): Promise<Record<Stream, Masker> | undefined> {
    const variables = await this.#readVariables().catch((): SecretEnv => ({}));
    if (this.#places.some(({ variable }) => !variables[variable])) return undefined;
    const secrets = this.#places.map(
      ({ variable, start, length }) => variables[variable]?.slice(start, start + length) ?? "",
    );
    // A shell that is given a value with no quotes prints its lines with spaces between them.
    const lines = secrets.flatMap((secret) => secret.split("\n").map((line) => line.trim()));
    const masked = [...secrets, ...lines.filter((line) => Buffer.byteLength(line) >= recordLimits.maskedSecretBytes)];
    return { stdout: new Masker(masked), stderr: new Masker(masked) };
  }
}

const allMasked = (bytes: Buffer) => Buffer.from(bytes.toString("latin1").replace(/[^\n]/g, "*"), "latin1");
