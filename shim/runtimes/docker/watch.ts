// Follows a started container to its exit, through any break in the connection to the engine.
import type { Readable } from "node:stream";
import { gapFrame } from "../../../core/protocol/log-frames.ts";
import { timing } from "../../timing.ts";
import { type Exit, Faulted, type Observer } from "../sandbox.ts";
import { EngineGone } from "./engine.ts";
import { follow } from "./follow.ts";
import type { Connection } from "./images.ts";
import { type Container, inspectContainer } from "./inspect.ts";
import { doubtAbout, type Outage, observeOutage, type Restart } from "./outage.ts";
import type { DockerParts } from "./parts.ts";
import { initFault } from "./start-errors.ts";

const RECONNECT_MS = 250;

export class ContainerWatch {
  readonly #parts: DockerParts;
  readonly #observer: Observer;
  #isAnnounced = false;
  /** The connection that last answered. */
  #connection: Connection | undefined;
  /** Set from a break in the connection until the container is seen to run again. */
  #outage: Outage | undefined;
  #hasAllOutput = false;

  constructor(parts: DockerParts, observer: Observer) {
    this.#parts = parts;
    this.#observer = observer;
  }

  /** Records that `lost` has stopped answering, unless that is known already. */
  async noteOutage(lost: Connection, error: EngineGone): Promise<Outage> {
    if (this.#outage) return this.#outage;
    this.#connection = lost;
    this.#outage = await observeOutage(lost, this.#parts.clock);
    this.#observer.note(
      this.#outage.hasCrashed ? "The engine crashed." : `The engine stopped answering: ${error.message}.`,
    );
    return this.#outage;
  }

  /** `attached` is the stream that was opened before the start, if this shim made the start. */
  async untilExit(connection: Connection, container: Container, attached?: Readable): Promise<Exit> {
    const { clock } = this.#parts;
    this.#connection ??= connection;
    for (let output = attached; ; output = undefined) {
      try {
        return await this.#watchOnce(container, output);
      } catch (error) {
        output?.destroy();
        if (!(error instanceof EngineGone)) throw error;
        const outage = await this.noteOutage(this.#connection, error);
        const { liveRestore, otherwise } = timing.engineReturnMs;
        const mayLiveOn = outage.hadLiveRestore || !error.isAbsent;
        if (clock.now() - outage.at > (mayLiveOn ? liveRestore : otherwise)) {
          await this.#markGap();
          throw error;
        }
        await clock.sleep(RECONNECT_MS);
      }
    }
  }

  async #watchOnce(container: Container, attached: Readable | undefined): Promise<Exit> {
    const { connect, footprint } = this.#parts;
    const connection = await connect();
    const { State } = await inspectContainer(connection.engine, container.Id);
    // With socket activation, a call that was meant for one engine is answered by the next.
    if (connection.daemon.isReplaced()) throw new EngineGone("it was restarted");
    if (!this.#isAnnounced) this.#observer.started(State.StartedAt);
    this.#isAnnounced = true;

    const restart = State.Running ? undefined : this.#restartSince(State.StartedAt, connection);
    if (State.Running) {
      footprint.locate(container.Id, State.Pid);
      if (this.#outage?.hasCrashed) await this.#markGap();
      this.#outage = undefined;
      this.#connection = connection;
    }
    const exit = await follow(this.#parts, connection, container, this.#observer, {
      attached,
      onEnd: () => {
        // A new engine has only what the last one had logged.
        this.#hasAllOutput ||= !restart;
      },
    });
    if (restart) await this.#markGap();
    const doubt = restart && doubtAbout(exit, restart);
    if (doubt) throw new Faulted({ kind: "lost", cause: "engine", detail: doubt });
    const fault = initFault(exit.exitCode, this.#observer.log.lastOutput, container.Path);
    if (fault) throw new Faulted(fault);
    return exit;
  }

  /** For a container that has exited: nothing if one engine saw it all the way from its start. */
  #restartSince(startedAt: number, { daemon, facts }: Connection): Restart | undefined {
    const restartedAt = daemon.startedAfter(startedAt, this.#parts.clock.now());
    const mayBeNewEngine = this.#outage && !this.#connection?.daemon.isAlive();
    if (restartedAt === undefined && !mayBeNewEngine) return undefined;
    return { outage: this.#outage, startedAt: restartedAt, hasLiveRestore: facts.liveRestore };
  }

  /** What a job prints while there is no engine is lost, and nothing says how much that was. */
  async #markGap(): Promise<void> {
    if (!this.#hasAllOutput) await this.#observer.log.append(gapFrame({ stdout: 0, stderr: 0 }));
  }
}
