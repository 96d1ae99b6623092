import { afterAll, beforeAll } from "vitest";
import { Berth } from "./berth.ts";
import { Engine } from "./engine.ts";
import { Registry } from "./registry.ts";

/** Gives a suite an engine, a registry that has busybox, and a local mode that uses them. */
export function dockerBed({ env = {}, ...engineOptions } = {}) {
  const bed = {};
  beforeAll(async () => {
    [bed.engine, bed.registry] = await Promise.all([Engine.start(engineOptions), Registry.start()]);
    bed.image = bed.registry.add("busybox");
    bed.berth = await new Berth({ ...bed.engine.env, ...env }).start();
    bed.run = (job) => bed.berth.run({ image: bed.image, ...job });
    bed.submit = (job) => bed.berth.submit({ image: bed.image, ...job });
  });
  afterAll(async () => {
    await bed.berth?.stop();
    bed.registry?.stop();
    await bed.engine?.stop();
  });
  return bed;
}
