// SQS and its Lambda consumer. Messages come late, twice and out of order, and a batch that fails comes again.
import { SECOND } from "../../core/units.ts";
import { timeouts } from "../../infra/parts.ts";
import { invoke } from "./lambda.ts";

const RECEIVES = 5;

export class SimulatedQueue {
  #waiting = [];
  #consumers = 0;

  constructor(world, name, handler, { isFifo }) {
    Object.assign(this, { world, name, handler, isFifo });
  }

  send(message, seconds = 0) {
    const { world } = this;
    for (let copies = world.strikes("duplicate message") ? 2 : 1; copies > 0; copies--) {
      const lateMs = world.strikes("late message") ? world.chance.between(1, 120) * SECOND : 0;
      void world.time.sleep(seconds * SECOND + lateMs + 20).then(() => {
        this.#waiting.push({ body: JSON.stringify(message) });
        // A FIFO group has one consumer, but the design does not rest on that.
        if (!this.isFifo || this.#consumers === 0 || world.strikes("overlapping pass")) void this.#consume();
      });
    }
  }

  async #consume() {
    this.#consumers++;
    while (this.#waiting.length > 0) {
      const Records = this.#waiting.splice(0, this.isFifo ? 10 : 1);
      for (let receives = 0; receives < RECEIVES; receives++) {
        const visibleAt = this.world.time.now() + (timeouts[this.name] + 5) * SECOND;
        if (
          await invoke(this.world, this.name, (services) => this.handler(services, { Records })).then(
            () => true,
            this.world.onFailure,
          )
        )
          break;
        await this.world.time.sleep(visibleAt - this.world.time.now());
      }
    }
    this.#consumers--;
  }
}
