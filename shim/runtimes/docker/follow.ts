// Follows a container over one connection to the engine: its output, its kills for memory and its exit.
import { once } from "node:events";
import type { Readable } from "node:stream";
import * as z from "zod";
import { settlesWithin } from "../../../core/clock.ts";
import { SIGKILL_EXIT } from "../../../core/command/signals.ts";
import { SECOND } from "../../../core/units.ts";
import { nearLimit } from "../../../core/verdict/memory.ts";
import { timing } from "../../timing.ts";
import type { Exit, Observer } from "../sandbox.ts";
import { type Engine, EngineGone } from "./engine.ts";
import type { Connection } from "./images.ts";
import { type Container, inspectContainer } from "./inspect.ts";
import { catchUp, copyOutput } from "./output.ts";
import type { DockerParts } from "./parts.ts";

interface Following {
  /** The stream that was opened before the start. Without it, the output is read from the engine's log. */
  attached: Readable | undefined;
  /** Called once the engine has reported the exit and has sent all the output that it has. */
  onEnd(): void;
}

/** Throws `EngineGone` unless the same engine answers from beginning to end. */
export async function follow(
  parts: DockerParts,
  { engine, daemon }: Connection,
  container: Container,
  observer: Observer,
  { attached, onEnd }: Following,
): Promise<Exit> {
  const over = new AbortController();
  const { signal } = over;
  const { ended, nextKill } = watchEvents(engine, container, observer, signal);
  const broke = ended.then(gone, gone);
  const copied = attached ? copyOutput(attached, observer.log) : catchUp(engine, container, observer.log, signal);
  const exited = engine
    .open("POST", `/containers/${container.Id}/wait`, { signal, timeoutMs: 2 ** 31 - 1 })
    .then((answer) => answer.toArray());
  try {
    await Promise.race([Promise.all([exited.catch(gone), copied.catch(gone)]), broke]);
    onEnd();
    // An engine that is shutting down kills its containers and reports their exits, but takes no new connection. Where
    // systemd holds the socket, this call waits for the next engine, and the stream of events breaks first.
    const { State } = await Promise.race([inspectContainer(engine, container.Id), broke]);
    if (State.Running || daemon.isReplaced()) return await gone();
    if (State.OOMKilled) observer.oom("engine_flag", 1, State.FinishedAt);
    if (!observer.hasSeenKill()) await settlesWithin(parts.clock, lateEventWaitMs(parts, State), nextKill());
    return { exitCode: State.ExitCode, at: State.FinishedAt };
  } finally {
    over.abort();
    attached?.destroy();
    // The next connection counts on the log standing still.
    await copied.catch(() => {});
  }
}

const gone = (cause?: unknown): Promise<never> =>
  Promise.reject(cause instanceof EngineGone ? cause : new EngineGone("the connection broke"));

/** The engine's `oom` event can come after the exit. It is worth a wait where it may be the only witness. */
function lateEventWaitMs({ footprint, plan }: DockerParts, state: Container["State"]): number {
  const { OOMKilled: isFlagged, ExitCode: exitCode } = state;
  // With no kill on record, the flag is left over from a dismissed event. Only a new event can then show a later kill.
  if (isFlagged) return timing.lateOomMs;
  if (footprint.countsEveryKill) return 0;
  const { peakBytes, oomKills } = footprint.measure(plan) ?? {};
  if (oomKills) return 0;
  const isSuspect = peakBytes === undefined ? exitCode !== 0 : nearLimit(peakBytes, plan.memoryBytes);
  if (!isSuspect) return 0;
  return exitCode === SIGKILL_EXIT ? timing.lateOomMs : timing.lateOomMs / 4;
}

/** The engine replays recent events, so a kill from before this call is heard too. */
function watchEvents(engine: Engine, container: Container, observer: Observer, signal: AbortSignal) {
  const heard = new EventTarget();
  const query = {
    since: Math.floor(container.Created / SECOND),
    filters: { container: [container.Id], event: ["oom"] },
  };
  const ended = (async () => {
    const events = engine.lines(z.object({ timeNano: z.number() }), "GET", "/events", { query, signal });
    for await (const { timeNano } of events) {
      // One event can stand for several kills, and several for one.
      observer.oom("engine_event", 1, Math.round(timeNano / 1e6));
      if (observer.hasSeenKill()) heard.dispatchEvent(new Event("oom"));
    }
  })();
  return { ended, nextKill: () => once(heard, "oom") };
}
