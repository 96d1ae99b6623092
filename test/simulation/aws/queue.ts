// SQS and its Lambda consumer. Messages come late, twice and out of order, and a batch that fails comes again.
import { SECOND } from "../../core/units.ts";
import { timeouts } from "../../infra/parts.ts";

const RECEIVES = 5;

export class SimulatedQueue {
  #waiting = [];
  #consumers = 0;

  constructor(world, name, handler, { batchSize, maxConcurrency = 1 }) {
    Object.assign(this, { world, name, handler, batchSize, maxConcurrency });
  }

  send(message, seconds = 0) {
    const { world } = this;
    for (let copies = world.strikes("duplicate message") ? 2 : 1; copies > 0; copies--) {
      const lateMs = world.strikes("late message") ? world.chance.between(1, 120) * SECOND : 0;
      void world.time.sleep(seconds * SECOND + lateMs).then(() => {
        this.#waiting.push({ body: JSON.stringify(message) });
        // A FIFO group has one consumer, but the design does not rest on that.
        if (this.#consumers < this.maxConcurrency || world.strikes("overlapping pass")) void this.#consume();
      });
    }
  }

  async #consume() {
    this.#consumers++;
    while (this.#waiting.length > 0) {
      const Records = this.#waiting.splice(0, this.batchSize);
      const handled = this.#deliver(Records);
      // A batch that has failed holds up a FIFO group, and no other queue.
      await (this.maxConcurrency === 1 ? handled.all : handled.first);
    }
    this.#consumers--;
  }

  #deliver(Records, receives = 1) {
    const { time, lambda, onFailure } = this.world;
    const visibleAt = time.now() + (timeouts[this.name] + 5) * SECOND;
    const first = lambda
      .invoke(this.name, (services) => this.handler(services, { Records }))
      .then(() => true, onFailure);
    const again = () => time.sleep(visibleAt - time.now()).then(() => this.#deliver(Records, receives + 1).all);
    return { first, all: first.then((isDone) => isDone || receives === RECEIVES || again()) };
  }
}
