// One run of the engine's process, dockerd, as its files show it. The API itself does not say when an engine started.
//
// dockerd makes its socket anew at each start, unless systemd holds the socket for it. Then the socket never changes
// and never refuses, and only the pid file beside it tells one run from the next.
import { statSync } from "node:fs";
import { format, join, parse } from "node:path";
import type { Clock } from "../../../core/clock.ts";
import { readIfThere } from "../../host/files.ts";
import type { EngineAddress } from "./address.ts";

/** A dying process closes its connections a moment before it is seen to be dead. */
const DEATH_WAIT = { tries: 50, ms: 20 };

export class Daemon {
  readonly #files: string[];
  /** When each of those files was written, or zero if it is not there. */
  readonly #stamps: number[];
  /** Unknown where the pid file is elsewhere, or its process is hidden from this user. */
  readonly #pid: number | undefined;

  constructor(address: EngineAddress) {
    const socket = "socketPath" in address ? parse(address.socketPath) : undefined;
    this.#files = socket ? [join(socket.dir, `${socket.name}.pid`), format(socket)] : [];
    this.#stamps = this.#files.map(changedAt);
    const pid = this.#pidInFile();
    this.#pid = isRunningDockerd(pid) ? pid : undefined;
  }

  /** When this run began, if that was after `time`. A stamp that lies after `now` is from a clock that has been set back. */
  startedAfter(time: number, now: number): number | undefined {
    return this.#stamps.find((stamp) => time < stamp && stamp <= now);
  }

  /** Whether another run has begun since this one. */
  isReplaced(): boolean {
    return this.#files.some((file, index) => ![0, this.#stamps[index]].includes(changedAt(file)));
  }

  /** Whether this run is known to go on. */
  isAlive(): boolean {
    return isRunningDockerd(this.#pid) && this.#pidInFile() === this.#pid;
  }

  /**
   * Whether this run is known to have died without shutting down, and so without signalling its containers. An engine
   * that shuts down deletes its pid file. Ask as soon as a connection breaks, since the next run overwrites that file.
   */
  async hasCrashed(clock: Clock): Promise<boolean> {
    for (let tries = 0; tries < DEATH_WAIT.tries && this.isAlive(); tries++) await clock.sleep(DEATH_WAIT.ms);
    return this.#pid !== undefined && !isRunningDockerd(this.#pid) && this.#pidInFile() === this.#pid;
  }

  #pidInFile(): number {
    return Number(readIfThere(this.#files[0] ?? ""));
  }
}

function changedAt(path: string): number {
  try {
    return statSync(path).mtimeMs;
  } catch {
    return 0;
  }
}

/** A process in state Z or X has died, and waits only for its parent to notice. */
const isRunningDockerd = (pid: number | undefined) =>
  /^\d+ \(dockerd\) [^ZX]/.test(readIfThere(`/proc/${pid}/stat`) ?? "");
