// Tells how far an array has got: as a bar on a terminal, and elsewhere as a plain line now and then.
import type { ChildCounts } from "../../core/array/progress.ts";
import type { JobView } from "../../core/job/job.ts";
import { counted, formatDuration, MINUTE, SECOND } from "../../core/units.ts";
import { describeLearning } from "../../core/verdict/children.ts";
import { bar, type Reporter } from "./reporter.ts";

const countEnded = ({ states: { succeeded = 0, failed = 0, stopped = 0 } }: ChildCounts) =>
  succeeded + failed + stopped;

/** `7 of 10 ended: 4 succeeded, 3 failed, 2 running, 1 queued`. */
export function describeCounts(children: ChildCounts): string {
  const states = (["succeeded", "failed", "stopped", "running", "queued"] as const).flatMap((state) => {
    const count = children.states[state];
    return count ? counted(count, state, state) : [];
  });
  const ended = `${counted(countEnded(children), "of", "of")} ${counted(children.total, "ended", "ended")}`;
  return states.length > 0 ? `${ended}: ${states.join(", ")}` : ended;
}

export class ArrayProgress {
  readonly #reporter: Reporter;
  /** When a child was first seen to have a host, and how many had ended by then. */
  #start: { at: number; ended: number } | undefined;
  #said = { counts: "", at: 0, waiting: "", learning: "" };

  constructor(reporter: Reporter) {
    this.#reporter = reporter;
  }

  update({ children, summary, waiting, state, verdict }: JobView): void {
    if (!children || verdict) return;
    const [now, ended] = [Date.now(), countEnded(children)];
    if (state === "running") this.#start ??= { at: now, ended };
    this.#sayIfNew("waiting", waiting?.reason === "dispatch" ? undefined : waiting?.message);
    this.#sayIfNew("learning", summary?.learned && describeLearning(summary.learned));

    const { at = now, ended: endedAtStart = ended } = this.#start ?? {};
    const msLeft = ((now - at) * (children.total - ended)) / (ended - endedAtStart);
    const timeLeft = ended > endedAtStart ? `; about ${formatDuration(Math.ceil(msLeft / SECOND) * SECOND)} left` : "";
    const counts = describeCounts(children);
    if (this.#reporter.isLive) this.#reporter.moving(`${bar(ended, children.total)} ${counts}${timeLeft}`);
    // The lines thin out as time goes on, so that a long array does not fill a CI log.
    const isDue = now - this.#said.at >= Math.min(SECOND + (now - at) / 10, 5 * MINUTE);
    if (this.#reporter.isLive || counts === this.#said.counts || !isDue) return;
    this.#reporter.say(`${counts}${timeLeft}.`);
    Object.assign(this.#said, { counts, at: now });
  }

  #sayIfNew(subject: "waiting" | "learning", message: string | undefined): void {
    if (!message || message === this.#said[subject]) return;
    this.#reporter.say(message);
    this.#said[subject] = message;
  }
}
