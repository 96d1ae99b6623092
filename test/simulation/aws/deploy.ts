// A deploy over a stack of format 1. While it lasts, and for a little while after, the old release's functions run too.
// In a seed they are only imitated, by the keys that they write. `npm run test:upgrade` runs the real ones.

import { MINUTE, SECOND } from "../../../core/units.ts";
import { timeouts } from "../../../infra/function-limits.ts";

export class OldFunctions {
  #deploy = { state: "sole" };
  #runUntil = 0;
  /** With the real ones: the share of invocations that they take, and how to make their services from the new. */
  share = 0;
  servicesFrom = undefined;

  constructor(world) {
    this.world = world;
  }

  /** Whether an invocation of one may be under way. */
  get mayRun() {
    return this.share > 0 || this.world.time.now() < this.#runUntil;
  }

  takesInvocation() {
    return this.share > 0 && this.world.chance.happens(this.share);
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
    const isImitated = this.#deploy.state === "unfinished" && !this.servicesFrom;
    if (item?.lane !== "queued" || !isImitated || this.world.chance.happens(0.3)) return item;
    const { id, spec } = JSON.parse(item.record);
    // Such jobs share one lane, until a sweep has sorted them.
    this.world.faults.excuse(0, "waiting", 2 * MINUTE);
    return { ...item, rank: `${String(100 - spec.priority).padStart(3, "0")}#${id}` };
  }
}
