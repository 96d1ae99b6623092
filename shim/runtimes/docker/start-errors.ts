// Why a container's command never ran.
import type { Fault } from "../../../core/verdict/evidence.ts";
import { NO_SPACE } from "../../../core/verdict/pull-errors.ts";
import { Faulted } from "../sandbox.ts";
import { EngineError, EngineGone } from "./engine.ts";

/** From the engine's refusal to create or start it. */
export function startFault(detail: string): Fault {
  if (NO_SPACE.test(detail)) return { kind: "no_space", detail };
  if (/exec format error/i.test(detail)) return { kind: "wrong_format", detail };
  return { kind: "refused", detail };
}

/**
 * The engine starts an init, so a program that cannot be executed shows only as that init's complaint and exit.
 * It counts when that is all that the container ever printed, and names the very program that was to run.
 */
export function initFault(exitCode: number, wholeOutput: string, executable: string): Fault | undefined {
  const [, named, detail] = /^\[FATAL tini \(\d+\)\] exec (.*) failed: (.*)\n$/.exec(wholeOutput) ?? [];
  if (exitCode === 0 || named !== executable || !detail) return undefined;
  return /format/i.test(detail) ? { kind: "wrong_format", detail } : { kind: "no_executable", executable, detail };
}

/** For `catch`: the engine's refusal to create or start a container becomes the attempt's fault. */
export function throwRefusal(error: unknown): never {
  throw error instanceof EngineError ? new Faulted(startFault(error.message)) : error;
}

/** The fault, if the error means that the engine or the container has been lost. */
export function lossIn(error: unknown): Fault | undefined {
  if (error instanceof EngineGone) return { kind: "lost", cause: "engine", detail: error.message };
  if (!(error instanceof EngineError && error.status === 404)) return undefined;
  return { kind: "lost", cause: "state", detail: "something other than Berth removed its container" };
}
