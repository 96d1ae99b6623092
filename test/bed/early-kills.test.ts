// A kill for memory that comes before the engine has answered the start. containerd is not yet watching for kills then.
//
// A proxy makes that race certain. It hides the engine's flag and event, holds the start's answer back until the kill is over,
// and lets the shim's next call through only when the container and its cgroup are gone.
import { chmodSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { behindProxy, clearOomFlag, proxyTo } from "../support/engine-proxy.ts";
import { fleetBed } from "../support/fleet-bed.ts";
import { describeInBed } from "../support/in-bed.ts";
import { scratchFolder, until } from "../support/scratch.ts";

describeInBed("a kill for memory that the engine never hears of", () => {
  const bed = fleetBed();

  function earlyKill() {
    const marks = scratchFolder("marks");
    chmodSync(marks, 0o777);
    const race = { isOn: false, started: undefined };
    const behaviour = {
      rewrite: clearOomFlag,
      ignores: ({ url }) => url.includes("/events"),
      async delayAnswer({ url }) {
        const [, name] = /\/(berth-[^/]+)\/start$/.exec(url) ?? [];
        if (!race.isOn || !name) return;
        await until(() => existsSync(join(marks, "killed")));
        race.started = name;
      },
      async delay() {
        if (!race.started) return;
        writeFileSync(join(marks, "exit"), "");
        await bed.engine.api(`/containers/${race.started}/wait`, "POST");
      },
    };
    async function verdictFor(user) {
      race.isOn = true;
      const id = await user.submit({
        image: bed.image,
        commands: ["tail /dev/zero || touch /marks/killed", "until [ -e /marks/exit ]; do sleep 0.05; done; exit 1"],
        volumes: [`${marks}:/marks`],
        resources: { cpu: 0.3, memory: "32MB" },
      });
      return (await user.final(id)).verdict;
    }
    return { behaviour, verdictFor };
  }
  const FROM_THE_CGROUP = { reason: "oom_killed", evidence: { sources: ["cgroup"] } };

  it("is named by a shim that gives the container a parent cgroup", async () => {
    const { behaviour, verdictFor } = earlyKill();
    expect(await verdictFor(await behindProxy(bed.engine, behaviour))).toMatchObject(FROM_THE_CGROUP);
  });

  it("is named by a shim without root, which has to search for the cgroup", async () => {
    const { behaviour, verdictFor } = earlyKill();
    const [user, host] = [bed.newUser(), await bed.newHost({ engine: await proxyTo(bed.engine, behaviour) })];
    await user.apply([host], { allow: { volumes: true } });
    expect(await verdictFor(user)).toMatchObject(FROM_THE_CGROUP);
  });
});
