import { randomBytes } from "node:crypto";
import { appendFileSync, cpSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { proxyTo } from "../support/engine-proxy.ts";
import { fleetBed } from "../support/fleet-bed.ts";
import { layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { until } from "../support/scratch.ts";

const COUNT = "for n in $(seq 20); do echo $n; sleep 0.1; done; exit 7";
const COUNTED = Array.from({ length: 20 }, (_, index) => `${index + 1}\n`).join("");

/** The engine call that marks each moment. The kill lands while the engine is working on it. */
const moments = {
  pull: ({ url }) => url.includes("/images/create"),
  "the start of the container that holds /dev/shm": ({ url }) => /\/shm-.*\/start$/.test(url),
  create: ({ url }) => url.includes("/containers/create?name=berth-"),
  "the attach before the start": ({ url }) => url.includes("/attach"),
  start: ({ url }) => /\/berth-.*\/start$/.test(url),
  run: ({ url }) => url.endsWith("/wait"),
  "clean-up": ({ method, url }) => method === "DELETE" && url.includes("/berth-"),
};

describeInBed("a job on an SSH host", () => {
  const bed = fleetBed();
  let host;
  let user;
  let trap;
  let beforeCall;

  beforeAll(async () => {
    const spring = (request) => {
      if (!trap?.at(request)) return;
      trap.kill();
      trap = undefined;
    };
    const delay = (request) => {
      if (!beforeCall?.at(request)) return undefined;
      const { act } = beforeCall;
      beforeCall = undefined;
      return act();
    };
    host = await bed.newHost({ engine: await proxyTo(bed.engine, { onRequest: spring, delay }) });
    user = await bed.userOf(host);
  });

  async function expectOneWholeRun(id, since) {
    const { code } = await user.cli("wait", id);
    expect([code, await user.stdout(id)]).toEqual([7, COUNTED]);
    expect((await bed.engine.containerEvents(since)).filter((action) => action === "start")).toHaveLength(1);
    await expect.poll(async () => [await bed.engine.containers(), (await user.hosts())[0].jobs]).toEqual([[], []]);
  }

  const victims = { "the shim": () => host.shimPid, "the control plane": () => user.endpoint.pid };
  it.each(Object.keys(victims).flatMap((victim) => Object.keys(moments).map((moment) => [victim, moment])))(
    "runs once, with its code and whole log, through kill -9 of %s during %s",
    async (victim, moment) => {
      const image = bed.registry.add(`new-${crypto.randomUUID()}`, {
        layers: [bed.registry.busybox, await layer([{ name: "x", content: randomBytes(9) }])],
      });
      const since = Date.now();
      trap = { at: moments[moment], kill: () => process.kill(victims[victim](), "SIGKILL") };
      const id = await user.submit({ image, commands: COUNT });
      await until(() => !trap);
      await expectOneWholeRun(id, since);
    },
  );

  it("gets a new attempt when the container that holds its /dev/shm is removed before its start", async () => {
    const since = Date.now();
    const removeHolder = async () => {
      const [holder] = (await bed.engine.containers()).filter(({ Names }) => Names[0].startsWith("/shm-"));
      await bed.engine.api(`/containers/${holder.Id}?force=1`, "DELETE");
    };
    beforeCall = { at: ({ url }) => /\/berth-[^/]*\/json/.test(url), act: removeHolder };
    const id = await user.submit({ commands: COUNT });
    expect((await user.final(id)).attempts).toMatchObject([
      { verdict: { reason: "host_lost", phase: "create" } },
      { verdict: { exitCode: 7 } },
    ]);
    await expectOneWholeRun(id, since);
  });

  it("keeps its place in the queue through kill -9 of the control plane", async () => {
    await user.cli("fleet", "drain", "lab");
    const [since, id] = [Date.now(), await user.submit({ commands: COUNT })];
    process.kill(user.endpoint.pid, "SIGKILL");
    await user.cli("fleet", "drain", "--undo", "lab");
    await expectOneWholeRun(id, since);
  });

  it("is not touched when a newer Berth upgrades the shim under it", async () => {
    const id = await user.submit({ commands: "echo before; trap 'echo after; exit' TERM; sleep 600 & wait" });
    await user.printed(id, "before");
    const [oldShim, [{ Id }]] = [host.shimPid, await bed.engine.jobContainers()];

    const newer = join(user.folder, "newer");
    cpSync("dist", join(newer, "dist"), { recursive: true });
    cpSync("package.json", join(newer, "package.json"));
    symlinkSync(resolve("node_modules"), join(newer, "node_modules"));
    appendFileSync(join(newer, "dist/shim.cjs"), "// newer\n");
    await user.stop();
    user.entry = join(newer, "dist/berth.js");
    await user.start();

    await expect.poll(() => host.shimPid).not.toBe(oldShim);
    expect(readFileSync(join(host.shimFolder, "shim.cjs"), "utf8")).toContain("// newer");
    expect(await bed.engine.jobContainers()).toMatchObject([{ Id, State: "running" }]);
    expect([(await user.json("stop", id)).attempts.length, await user.stdout(id)]).toEqual([1, "before\nafter\n"]);
  });
});
