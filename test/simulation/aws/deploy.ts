// A deploy over a stack of format 1. While it lasts, and for a little while after, the old release's functions run too.

import { SECOND } from "../../../core/units.ts";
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

  /** Gives an item the keys that the old release would have written it with. */
  static withOldKeys(item) {
    if (item.lane !== "queued") return item;
    const { id, spec } = JSON.parse(item.record);
    return { ...item, rank: `${String(100 - spec.priority).padStart(3, "0")}#${id}` };
  }
}
