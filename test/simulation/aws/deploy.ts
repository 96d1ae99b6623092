// A deploy over a stack of format 1. While it lasts, and for a little while after, the old release's functions run too.

import { MINUTE, SECOND } from "../../../core/units.ts";
import { timeouts } from "../../../infra/function-limits.ts";

export class OldFunctions {
  #deploy = { state: "sole" };
  #runUntil = 0;

  constructor(world) {
    this.world = world;
  }

  /** Whether an invocation of one may be under way. */
  get mayRun() {
    return this.world.time.now() < this.#runUntil;
  }

  /** What CloudFormation says of the stack. */
  latestDeploy() {
    return this.#deploy;
  }

  /** Resolves when the deploy is over. */
  async deploy(ms) {
    const { time } = this.world;
    this.#deploy = { state: "unfinished" };
    this.#runUntil = Infinity;
    await time.sleep(ms);
    this.#deploy = { state: "over", id: String(time.now()) };
    this.#runUntil = time.now() + timeouts.health * SECOND;
  }

  /** During the deploy, some writes of a queued job are an old function's, which gives the item its own keys. */
  asWritten(item) {
    if (item?.lane !== "queued" || this.#deploy.state !== "unfinished" || this.world.chance.happens(0.3)) return item;
    const { id, spec } = JSON.parse(item.record);
    // Such jobs share one lane, until a sweep has sorted them.
    this.world.faults.excuse(0, "waiting", 2 * MINUTE);
    return { ...item, rank: `${String(100 - spec.priority).padStart(3, "0")}#${id}` };
  }
}
