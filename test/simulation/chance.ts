// Every choice in a run comes from its seed, the product's own ids and backoffs included.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";

export class Chance {
  #source;

  constructor(seed) {
    this.#source = xoroshiro128plus(seed);
    // Neighbouring seeds begin alike.
    for (let count = 0; count < 20; count++) this.next();
  }

  next() {
    return (this.#source.next() >>> 0) / 2 ** 32;
  }

  happens(probability) {
    return probability > 0 && this.next() < probability;
  }

  between(least, most) {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick(items) {
    return items[this.between(0, items.length - 1)];
  }

  shuffled(items) {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0]);
  }

  /** `count` different ones of the items, in their own order. */
  some(items, count) {
    const left = [...items];
    while (left.length > count) left.splice(this.between(0, left.length - 1), 1);
    return left;
  }

  /** Makes this the process's source of randomness, until the function that it returns is called. */
  takeOver() {
    const fill = (bytes) => bytes.map(() => this.between(0, 255));
    const swaps = [
      [Math, "random", () => this.next()],
      [crypto, "randomBytes", (size) => Buffer.from(fill(new Uint8Array(size)))],
      [crypto, "randomUUID", () => crypto.randomBytes(16).toString("hex")],
      [globalThis.crypto, "getRandomValues", (bytes) => bytes.set(fill(bytes)) ?? bytes],
    ].map(([owner, name, ours]) => ({ owner, name, ours, theirs: owner[name] }));
    const use = (side) => {
      for (const swap of swaps) swap.owner[swap.name] = swap[side];
      syncBuiltinESMExports();
    };
    use("ours");
    return () => use("theirs");
  }
}
