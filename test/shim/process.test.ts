import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { describeInBed } from "../support/in-bed.ts";
import { until } from "../support/scratch.ts";
import { runtimeContract } from "./runtime-contract.ts";

function suite(env) {
  const berth = new Berth(env);
  beforeAll(() => berth.start());
  afterAll(() => berth.stop());
  runtimeContract({ berth });

  it("gives a job a home of its own, says that it has no isolation, and removes the home", async () => {
    const { stdout, stderr } = await berth.run({
      commands: ['[ "$PWD" = "$HOME" ]', "mkdir -p a/b", "chmod 500 a", "echo $HOME"],
    });
    expect([stdout.startsWith(berth.home), stderr]).toEqual([true, expect.stringContaining("no isolation")]);
    await until(() => readdirSync(join(berth.home, "shim/attempts")).length === 0);
  });
}

describe("the process runtime, with a watchdog", () => suite({ BERTH_CGROUPS: "off" }));
describeInBed("the process runtime, with a cgroup", () => suite({}));
