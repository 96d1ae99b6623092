import { messageOf } from "../core/errors.ts";
import type { Verdict } from "../core/verdict/verdict.ts";

export const exitCodes = { usage: 2, timedOut: 124, berth: 125, stopped: 130, outOfMemory: 137 } as const;

/** Ends the command with a message for the user, and no stack trace. */
export class Failure extends Error {
  override name = "Failure";
  readonly exitCode: number;
  /** The HTTP status, if it is the API that said no. */
  readonly status: number | undefined;

  constructor(message: string, exitCode: number = exitCodes.berth, status?: number) {
    super(message);
    this.exitCode = exitCode;
    this.status = status;
  }
}

export const UPGRADE_HINT = "Deploy the stack again, or run: berth local stop";

/** The control plane has no such route. That 404 says nothing about the job or the other thing that was asked for. */
export class UnknownRoute extends Failure {
  constructor(detail: string) {
    super(`${detail} The control plane may be older than this client. ${UPGRADE_HINT}`, exitCodes.usage, 404);
  }
}

export const isNotFound = (error: unknown): boolean => error instanceof Failure && error.status === 404;

export const usageError = (message: string): Failure => new Failure(message, exitCodes.usage);

/** Tells the user on stderr why the command failed, and returns its exit code. */
export function reportFailure(error: unknown): number {
  process.stderr.write(`${messageOf(error).replace(/^/gm, "berth: ")}\n`);
  return error instanceof Failure ? error.exitCode : exitCodes.berth;
}

/** The API speaks of its query's parameters, which the user knows as flags. */
export function inTermsOfFlags(error: unknown): unknown {
  if (error instanceof Failure) error.message = error.message.replace(/^The query's (\w+)(\[\d+\])?/gm, "--$1");
  return error;
}

export function exitCodeOf({ reason, exitCode }: Verdict): number {
  switch (reason) {
    case "completed":
    case "skipped":
      return 0;
    case "exit_nonzero":
      return exitCode ?? exitCodes.berth;
    case "oom_killed":
      return exitCodes.outOfMemory;
    case "timed_out":
      return exitCodes.timedOut;
    case "stopped":
      return exitCodes.stopped;
    default:
      return exitCodes.berth;
  }
}
