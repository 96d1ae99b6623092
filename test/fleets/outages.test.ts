// Each of these takes real time, so they run side by side, each with a host of its own.
import { setTimeout as sleep } from "node:timers/promises";
import { it } from "vitest";
import { fleetBed } from "../support/fleet-bed.ts";
import { describeInBed } from "../support/in-bed.ts";
import { until } from "../support/scratch.ts";
import { Wire } from "../support/ssh-host.ts";

const LONG_MS = 300_000;
const UNTIL_STOPPED = "echo up; sleep 600";

describeInBed("an outage", () => {
  const bed = fleetBed();

  async function runningOnOwnEngine(options, job = {}) {
    const engine = await bed.newEngine(options);
    const host = await bed.newHost({ engine });
    const user = await bed.userOf(host);
    const id = await user.submit({ commands: UNTIL_STOPPED, ...job });
    await user.printed(id, "up");
    return { engine, host, user, id };
  }

  it.concurrent("of the link, slow and then cut for 30 s, fails no job, and the log catches up", {
    timeout: LONG_MS,
  }, async ({ expect }) => {
    const wire = await Wire.to(await bed.newHost());
    const user = await bed.userOf(wire);
    const id = await user.submit({ commands: "for n in $(seq 45); do echo $n; sleep 1; done" });
    await user.printed(id, "1\n");
    wire.delayMs = 2500;
    await user.printed(id, "8\n");
    wire.isCut = true;
    await sleep(30_000);
    expect((await user.job(id)).state).toBe("running");
    wire.mend();

    expect(await user.final(id)).toMatchObject({ state: "succeeded", attempts: [{ number: 1 }] });
    expect(await user.stdout(id)).toBe(Array.from({ length: 45 }, (_, index) => `${index + 1}\n`).join(""));
    wire.unplug();
  });

  it.concurrent("that lasts gives host_lost, moves a job that may retry, and kills the old containers on return", {
    timeout: LONG_MS,
  }, async ({ expect }) => {
    const engine = await bed.newEngine();
    const wire = await Wire.to(await bed.newHost({ engine }));
    const user = await bed.userOf(wire);
    const job = { commands: '[ "$BERTH_ATTEMPT" = 2 ] || { echo up; sleep 600; }', resources: { cpu: 0.1 } };
    const [fixed, movable] = [
      await user.submit(job),
      await user.submit({ ...job, retry: { on_events: ["interruption"] } }),
    ];
    await Promise.all([fixed, movable].map((id) => user.printed(id, "up")));
    await user.apply([wire, await bed.newHost()]);

    wire.unplug();
    await user.hostIs("unreachable");
    expect((await user.job(fixed)).state).toBe("running");
    await expect
      .poll(async () => (await user.job(fixed)).verdict, { timeout: LONG_MS, interval: 500 })
      .toMatchObject({ reason: "host_lost", evidence: { cause: "silence" } });
    expect((await user.final(movable)).attempts).toMatchObject([
      { host: "lab-0", verdict: { reason: "host_lost" } },
      { host: "lab-1", verdict: { reason: "completed" } },
    ]);
    expect(await engine.jobContainers()).toHaveLength(2);

    await wire.plugIn();
    await user.hostIs("ready");
    expect(await engine.containers()).toEqual([]);
    wire.unplug();
  });

  it.concurrent("of a shim that hangs ends with a new shim, and the job goes on", { timeout: LONG_MS }, async ({
    expect,
  }) => {
    const { host, user, id } = await runningOnOwnEngine();
    const stuck = host.shimPid;
    process.kill(stuck, "SIGSTOP");
    await expect.poll(() => host.shimPid, { timeout: LONG_MS }).not.toBe(stuck);
    expect((await user.json("stop", id)).attempts).toMatchObject([{ verdict: { reason: "stopped" } }]);
  });

  it.concurrent("that is a reboot is named so, and the host comes back clean by itself", async ({ expect }) => {
    const { engine, host, user, id } = await runningOnOwnEngine();
    await host.halt();
    await engine.halt();
    host.write("boot_id", crypto.randomUUID());
    await engine.launch();
    await host.launch();

    expect((await user.final(id)).verdict).toMatchObject({
      reason: "host_lost",
      phase: "run",
      evidence: { cause: "reboot" },
    });
    expect((await user.final(await user.submit({ commands: "true" }))).state).toBe("succeeded");
    expect(await engine.containers()).toEqual([]);
  });

  it.concurrent("of the engine is named so, even if the job exits 0 on the engine's signal", async ({ expect }) => {
    const { engine, user, id } = await runningOnOwnEngine(
      {},
      { commands: "trap 'exit 0' TERM; echo up; sleep 600 & wait" },
    );
    await engine.halt();
    expect((await user.hostIs("unhealthy")).reason).toContain("no Docker engine");
    await engine.launch();

    expect((await user.final(id)).verdict).toMatchObject({ reason: "host_lost", evidence: { cause: "engine" } });
    await user.hostIs("ready");
    await expect.poll(() => engine.containers()).toEqual([]);
  });

  it.concurrent("of an engine with live-restore, and of the shim meanwhile, leaves the same container running", async ({
    expect,
  }) => {
    const { engine, host, user, id } = await runningOnOwnEngine(
      { liveRestore: true },
      { commands: "trap 'echo bye; exit' TERM; echo up; sleep 600 & wait" },
    );
    const [{ Id }] = await engine.jobContainers();
    await engine.halt();
    await user.hostIs("unhealthy");
    const oldShim = host.shimPid;
    process.kill(oldShim, "SIGKILL");
    await until(() => host.shimPid !== oldShim);
    await engine.launch({ liveRestore: true });
    await user.hostIs("ready");

    expect([(await user.job(id)).state, await engine.jobContainers()]).toMatchObject([
      "running",
      [{ Id, State: "running" }],
    ]);
    expect([(await user.json("stop", id)).verdict.reason, await user.stdout(id)]).toEqual(["stopped", "up\nbye\n"]);
  });
});
