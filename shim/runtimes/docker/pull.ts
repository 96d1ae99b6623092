// One pull. The engine answers 200 and then reports failure inside the stream, so every line is read.
import * as z from "zod";
import { type Clock, settlesWithin } from "../../../core/clock.ts";
import type { ImageName } from "../../../core/spec/image.ts";
import { hiding } from "../../../core/spec/secrets.ts";
import { formatDuration } from "../../../core/units.ts";
import type { PullCause } from "../../../core/verdict/evidence.ts";
import { classifyPull } from "../../../core/verdict/pull-errors.ts";
import { timing } from "../../timing.ts";
import { Faulted, type PullRequest } from "../sandbox.ts";
import { type Engine, EngineError } from "./engine.ts";

const pullLine = z.object({
  id: z.string().optional(),
  status: z.string().optional(),
  progressDetail: z
    .object({ current: z.number().optional(), total: z.number().optional(), units: z.string().optional() })
    .nullish(),
  errorDetail: z.object({ message: z.string() }).optional(),
  error: z.string().optional(),
});

export const pullFault = (cause: PullCause, detail: string) => new Faulted({ kind: "pull", cause, tries: 1, detail });

function faultIn(message: string, image: ImageName, auth: PullRequest["auth"]): Faulted {
  const detail = hiding(message, [auth?.password ?? "", auth?.identitytoken ?? ""]);
  return pullFault(classifyPull(message, image.repository), detail);
}

/** The engine silently ignores a header that is not padded, which Node's "base64url" is not. */
function authHeader(auth: PullRequest["auth"]): Record<string, string> {
  const encoded = Buffer.from(JSON.stringify(auth ?? {})).toString("base64");
  return { "x-registry-auth": encoded.replaceAll("+", "-").replaceAll("/", "_") };
}

/** An engine answers a pull by digest from its own store if it can, and so checks no credentials. This asks the registry. */
export async function requireAccess(
  engine: Engine,
  image: ImageName,
  { auth, signal }: PullRequest,
  { clock, stallMs }: Pacing,
): Promise<void> {
  const givenUp = new AbortController();
  const asked = engine.send("GET", `/distribution/${image.reference}/json`, {
    headers: authHeader(auth),
    signal: AbortSignal.any([signal, givenUp.signal]),
    // The engine is silent for as long as the registry is, and must not be taken for lost.
    timeoutMs: timing.pullMs,
  });
  if (!(await settlesWithin(clock, stallMs, asked))) {
    givenUp.abort();
    throw pullFault("stalled", `nothing arrived for ${formatDuration(stallMs)}`);
  }
  await asked.catch((error) => {
    throw error instanceof EngineError ? faultIn(error.message, image, auth) : error;
  });
}

export interface Pacing {
  clock: Clock;
  stallMs: number;
  /** When any of the host's pulls last moved. */
  movedAt: number;
}

export async function pullImage(
  engine: Engine,
  image: ImageName,
  { auth, signal, onProgress }: Omit<PullRequest, "note">,
  pacing: Pacing,
  freeBytes: () => number | undefined,
): Promise<void> {
  const { clock, stallMs } = pacing;
  const failure = (message: string) => faultIn(message, image, auth);
  const layers = new Layers();
  const began = clock.now();
  let movedAt = began;
  const over = new AbortController();
  const stalled = (async () => {
    // The engine downloads three layers at a time for all pulls together, so one can be waiting on another.
    const deadline = () => Math.min((layers.areQueued() ? pacing.movedAt : movedAt) + stallMs, began + timing.pullMs);
    while (!over.signal.aborted && clock.now() < deadline()) {
      const freeBefore = freeBytes();
      await clock.sleep(deadline() - clock.now(), over.signal);
      // On containerd's image store, the engine can say nothing while it unpacks. Only the disk shows that it works.
      if (layers.areDownloaded() && freeBytes() !== freeBefore) movedAt = clock.now();
    }
    over.abort();
  })();

  try {
    for await (const line of engine.lines(pullLine, "POST", "/images/create", {
      query: { fromImage: image.repository, tag: image.version },
      headers: authHeader(auth),
      signal: AbortSignal.any([signal, over.signal]),
      timeoutMs: timing.pullMs,
    })) {
      const error = line.errorDetail?.message ?? line.error;
      if (error) throw failure(error);
      if (!layers.moved(line)) continue;
      movedAt = clock.now();
      pacing.movedAt = movedAt;
      onProgress(layers.progress());
    }
  } catch (error) {
    if (error instanceof EngineError) throw failure(error.message);
    if (!over.signal.aborted) throw error;
    const quiet = clock.now() - movedAt >= stallMs;
    throw pullFault(
      "stalled",
      quiet
        ? `nothing arrived for ${formatDuration(stallMs)}`
        : `it was not done after ${formatDuration(timing.pullMs)}`,
    );
  } finally {
    over.abort();
    await stalled;
  }
}

class Layers {
  readonly #layers = new Map<string, { line: string; doneBytes: number; totalBytes: number; complete: boolean }>();

  /** False for a line that says nothing new: the containerd store repeats itself while nothing moves. */
  moved({ id, status = "", progressDetail }: z.infer<typeof pullLine>): boolean {
    if (!id || !progressDetail || status.startsWith("Pulling from")) return true;
    const layer = this.#layers.get(id) ?? { line: "", doneBytes: 0, totalBytes: 0, complete: false };
    const line = `${status} ${progressDetail.current}`;
    if (line === layer.line) return false;
    if (status === "Downloading") {
      layer.doneBytes = progressDetail.current ?? 0;
      layer.totalBytes = Math.max(progressDetail.total ?? 0, layer.doneBytes);
    } else if (/^(Download complete|Extracting|Pull complete)/.test(status)) {
      layer.doneBytes = layer.totalBytes;
    }
    this.#layers.set(id, { ...layer, line, complete: status === "Pull complete" || status === "Already exists" });
    return true;
  }

  areQueued(): boolean {
    const lines = [...this.#layers.values()].map(({ line }) => line);
    const any = (pattern: RegExp) => lines.some((line) => pattern.test(line));
    return any(/^(Waiting|Pulling fs layer)/) && !any(/^Downloading/);
  }

  areDownloaded(): boolean {
    const lines = [...this.#layers.values()].map(({ line }) => line);
    const hasArrived = (line: string) => /^(Download complete|Extracting|Pull complete|Already exists)/.test(line);
    return lines.length > 0 && lines.every(hasArrived);
  }

  progress() {
    const layers = [...this.#layers.values()];
    return {
      doneBytes: layers.reduce((sum, layer) => sum + layer.doneBytes, 0),
      totalBytes: layers.reduce((sum, layer) => sum + layer.totalBytes, 0),
      layers: layers.length,
      layersDone: layers.filter(({ complete }) => complete).length,
    };
  }
}
