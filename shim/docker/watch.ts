// Follows a started container to its exit, through any break in the connection to the engine.

import type { Readable } from "node:stream";
import * as z from "zod";
import { settlesWithin } from "../../core/clock.ts";
import { nearLimit } from "../../core/judge/memory.ts";
import { SIGKILL_EXIT } from "../../core/signals.ts";
import { SECOND } from "../../core/units.ts";
import { type Exit, Faulted, type Observer } from "../sandbox.ts";
import { timing } from "../timing.ts";
import { type Engine, EngineGone } from "./engine.ts";
import { type Container, inspectContainer } from "./inspect.ts";
import { catchUp, copyOutput } from "./output.ts";
import type { DockerParts } from "./sandbox.ts";
import { initFault } from "./start-errors.ts";

const RECONNECT_MS = 250;

/** `attached` is the stream that was opened before the start, if this shim made the start. */
export async function watchContainer(
  parts: DockerParts,
  created: Container,
  observer: Observer,
  attached?: Readable,
): Promise<Exit> {
  const { clock, connect, facts } = parts;
  let announced = false;
  let brokeAt: number | undefined;

  for (let output = attached; ; output = undefined) {
    try {
      const { engine } = await connect();
      const { State } = await inspectContainer(engine, created.Id);
      if (!announced) observer.started(State.StartedAt);
      announced = true;
      const missedItsEnd =
        !State.Running && (brokeAt !== undefined || (!attached && engine.restartedSince(State.StartedAt)));
      if (State.Running) {
        parts.footprint.locate(created.Id, State.Pid);
        brokeAt = undefined;
      }
      const exit = await follow(parts, engine, created, observer, output);
      if (missedItsEnd && !facts()?.liveRestore && (brokeAt !== undefined || exit.exitCode > 128)) {
        throw new Faulted({ kind: "lost", cause: "engine", detail: "it was restarted, which ended the container" });
      }
      const fault = initFault(exit.exitCode, observer.log.lastWords, created.Path);
      if (fault) throw new Faulted(fault);
      return exit;
    } catch (error) {
      output?.destroy();
      if (!(error instanceof EngineGone)) throw error;
      if (brokeAt === undefined) observer.note(`The engine stopped answering: ${error.message}.`);
      brokeAt ??= clock.now();
      const { liveRestore, otherwise } = timing.engineReturnMs;
      const mayLiveOn = facts()?.liveRestore || !error.isAbsent;
      if (clock.now() - brokeAt > (mayLiveOn ? liveRestore : otherwise)) throw error;
      await clock.sleep(RECONNECT_MS);
    }
  }
}

/** Throws `EngineGone` if the connection breaks first. */
async function follow(
  parts: DockerParts,
  engine: Engine,
  container: Container,
  observer: Observer,
  attached?: Readable,
): Promise<Exit> {
  const { clock, plan, footprint } = parts;
  const over = new AbortController();
  const { signal } = over;
  const { broke, killed } = watchEvents(engine, container, observer, signal);
  const copied = attached ? copyOutput(attached, observer.log) : catchUp(engine, container, observer.log, signal);
  const exited = engine
    .open("POST", `/containers/${container.Id}/wait`, { signal, timeoutMs: 2 ** 31 - 1 })
    .then((answer) => answer.toArray());
  const gone = (cause: unknown) =>
    Promise.reject(cause instanceof EngineGone ? cause : new EngineGone("the connection broke"));
  try {
    await Promise.race([Promise.all([exited.catch(gone), copied.catch(gone)]), broke.then(gone, gone)]);
    // An engine that is shutting down kills its containers and reports their exits, but takes no new connection.
    const { State } = await inspectContainer(engine, container.Id);
    if (State.Running) return await gone(undefined);
    if (State.OOMKilled) observer.oom("engine_flag", 1, State.FinishedAt);
    else {
      const peakBytes = footprint.measure()?.peakBytes;
      const suspect = peakBytes === undefined ? State.ExitCode !== 0 : nearLimit(peakBytes, plan.memoryBytes);
      if (suspect)
        await settlesWithin(clock, State.ExitCode === SIGKILL_EXIT ? timing.lateOomMs : timing.lateOomMs / 4, killed);
    }
    return { exitCode: State.ExitCode, at: State.FinishedAt };
  } finally {
    over.abort();
    attached?.destroy();
    // The next connection counts on the log standing still.
    await copied.catch(() => {});
  }
}

/** The engine replays recent events, so a kill from before this call is heard too. */
function watchEvents(engine: Engine, container: Container, observer: Observer, signal: AbortSignal) {
  const heard = new EventTarget();
  const query = {
    since: Math.floor(container.Created / SECOND),
    filters: { container: [container.Id], event: ["oom"] },
  };
  const broke = (async () => {
    for await (const { timeNano } of engine.lines(z.object({ timeNano: z.number() }), "GET", "/events", {
      query,
      signal,
    })) {
      // One event can stand for several kills, and several for one.
      observer.oom("engine_event", 1, Math.round(timeNano / 1e6));
      heard.dispatchEvent(new Event("oom"));
    }
  })();
  return { broke, killed: new Promise((resolve) => heard.addEventListener("oom", resolve)) };
}
