// What the shim knows about one attempt, kept on disk. Nothing is reported before it has been written, unless the
// disk refuses: a verdict that cannot be stored is still worth giving.

import pLimit from "p-limit";
import * as z from "zod";
import type { Clock } from "../../core/clock.ts";
import { transfer } from "../../core/files/archive.ts";
import { noUsage, usage } from "../../core/job/usage.ts";
import { recordLimits } from "../../core/limits.ts";
import { type Plan, plan, pullStatus, type Report, secretPlace, timelineEvent } from "../../core/protocol/protocol.ts";
import { isoTime } from "../../core/units.ts";
import { evidence, noEvidence } from "../../core/verdict/evidence.ts";
import type { StateFolder } from "../host/state-folder.ts";

const attemptState = z.object({
  format: z.literal(1),
  bootId: z.string(),
  /** Absent for an attempt that was stopped before the shim heard of it. */
  plan: plan.optional(),
  /** `starting` is the marker: an attempt that has reached it is never started again. */
  step: z.enum(["pulling", "pulled", "creating", "created", "starting", "running", "collecting", "ended"]),
  /** Where the secrets are that its log must not show. */
  masked: z.array(secretPlace).optional(),
  /** Whether the place of its repository was vacant. It is noted once, since a later look would find the repository itself. */
  isRepoPathVacant: z.boolean().optional(),
  transfer: transfer.optional(),
  pull: pullStatus,
  /** How many of the pull's failures were restarts of the shim. They use up none of the tries that a registry gets. */
  pullRestarts: z.number().default(0),
  timeline: z.array(timelineEvent),
  usage,
  evidence,
  dead: z.boolean(),
});
export type AttemptState = z.infer<typeof attemptState>;

export const newState = (bootId: string, plan?: Plan): AttemptState => ({
  format: 1,
  bootId,
  plan,
  step: "pulling",
  pull: { failures: 0 },
  pullRestarts: 0,
  timeline: [],
  usage: noUsage(),
  evidence: noEvidence(),
  dead: false,
});

/** Returns nothing if the file is missing or torn. */
export function loadState(folder: StateFolder, attemptId: string): AttemptState | undefined {
  return folder.load(folder.stateFile(attemptId), attemptState);
}

/** An attempt may be waiting on news of its `state`. `progress` gives way to it, and `quiet` news can wait for the next check. */
export type News = "state" | "progress" | "quiet";

export interface JournalContext {
  folder: StateFolder;
  clock: Clock;
  /** Gives out the next sequence number, and wakes whoever waits for news. */
  announce(about?: News): number;
}

export class Journal {
  readonly state: AttemptState;
  readonly #attemptId: string;
  readonly #context: JournalContext;
  readonly #inTurn = pLimit(1);
  #published: Omit<Report, "log">;
  #buried = false;

  constructor(attemptId: string, state: AttemptState, context: JournalContext) {
    this.state = state;
    this.#attemptId = attemptId;
    this.#context = context;
    this.#published = { ...this.#snapshot(), seq: 0 };
  }

  /** Until this or `publish`, it is in no report: one that a crash then erased would seem to have been deleted. */
  reveal(): void {
    if (this.#published.seq === 0) this.#published = { ...this.#published, seq: this.#context.announce() };
  }

  get published(): Omit<Report, "log"> {
    return this.#published;
  }

  note(kind: string, message: string, at = this.#context.clock.now()): void {
    const { timeline } = this.state;
    // A full timeline loses its middle: how an attempt began and how it ended matter most.
    if (timeline.length >= recordLimits.timelineEvents) timeline.splice(recordLimits.timelineEvents / 2, 1);
    timeline.push({ at: isoTime(at), kind, message: message.slice(0, recordLimits.detailLength) });
  }

  /** Throws if the state cannot be written. */
  save(durable = false): Promise<void> {
    return this.#inTurn(() => this.#write(durable).then(() => this.reveal()));
  }

  publish(durable = false, about: News = "state"): Promise<void> {
    return this.#inTurn(async () => {
      const snapshot = this.#snapshot();
      await this.#write(durable).catch((error) => console.error(`Could not save ${this.#attemptId}:`, error));
      this.#published = { ...snapshot, seq: this.#context.announce(about) };
    });
  }

  /** Deletes the attempt's files, after any write that is still on its way. */
  bury(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#context.folder.bury(this.#attemptId);
      this.#buried = true;
    });
  }

  async #write(durable: boolean): Promise<void> {
    const { folder } = this.#context;
    if (!this.#buried) await folder.save(folder.stateFile(this.#attemptId), this.state, durable);
  }

  #snapshot(): Omit<Report, "log" | "seq"> {
    const { step, pull, transfer, timeline, usage, evidence, dead } = this.state;
    const stage =
      step === "creating" ? "pulled" : step === "starting" ? "created" : step === "collecting" ? "running" : step;
    return structuredClone({ attemptId: this.#attemptId, stage, pull, transfer, timeline, usage, evidence, dead });
  }
}
