// A container's output. The attach stream has every byte as it is written, where the engine's log holds a line back
// until it ends; so the log is read only to catch up on what went by while nobody was attached.
import type { Readable } from "node:stream";
import { type Counts, coalesce, type Frame, gapFrame } from "../../../core/protocol/log-frames.ts";
import { SECOND } from "../../../core/units.ts";
import { framesOf } from "../../../transfer/streams.ts";
import type { Observer } from "../sandbox.ts";
import type { Call, Engine } from "./engine.ts";
import type { Container } from "./inspect.ts";

const BOTH = { stdout: true, stderr: true };
/** What the `local` log driver adds to an entry, at most. It splits a long line into entries that carry more. */
const entryOverhead = (bytes: Buffer) => (bytes.at(-1) === 0x0a ? 32 : 128);

export const attach = (engine: Engine, container: string): Promise<Readable> =>
  engine.open("POST", `/containers/${container}/attach`, { query: { stream: true, ...BOTH } });

export async function copyOutput(source: Readable, log: Observer["log"], skip: Counts = { stdout: 0, stderr: 0 }) {
  for await (const frames of framesOf(source)) {
    const unseen = frames.flatMap(({ stream, bytes }): Frame[] => {
      if (stream === "gap") return [{ stream, bytes }];
      const skipped = Math.min(skip[stream], bytes.length);
      skip[stream] -= skipped;
      return skipped < bytes.length ? [{ stream, bytes: bytes.subarray(skipped) }] : [];
    });
    for (const frame of coalesce(unseen)) await log.append(frame);
  }
}

/** Copies what the log lacks, and then follows the container to its end. */
export async function catchUp(engine: Engine, container: Container, log: Observer["log"], signal: AbortSignal) {
  const read = (query: Call["query"]) =>
    engine.open("GET", `/containers/${container.Id}/logs`, { query: { ...BOTH, ...query }, signal });
  let kept = 0;
  for await (const frames of framesOf(await read({}))) {
    kept += frames.reduce((sum, { bytes }) => sum + bytes.length + entryOverhead(bytes), 0);
  }
  // A log that has never rotated still has its start, so counting finds the exact byte to go on from.
  const hasRotated = kept >= container.HostConfig.LogConfig.Config["max-size"];
  if (!hasRotated) return copyOutput(await read({ follow: true }), log, log.taken());
  const since = log.taken().at / SECOND;
  await log.append(gapFrame({ stdout: 0, stderr: 0 }));
  await copyOutput(await read({ follow: true, since }), log);
}
