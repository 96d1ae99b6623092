import { spawnSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it } from "vitest";
import { fleetBed, mostAtOnce } from "../support/fleet-bed.ts";
import { describeInBed } from "../support/in-bed.ts";
import { until } from "../support/scratch.ts";

const tiny = { resources: { cpu: 0.01, memory: "64MB" } };
const UNTIL_STOPPED = { commands: "echo up; sleep 600", ...tiny };

async function runAll(user, count, job) {
  const ids = await Promise.all(Array.from({ length: count }, () => user.submit(job)));
  const jobs = [];
  for (const id of ids) jobs.push(await user.final(id));
  return jobs;
}

/** Memory that is this share of what the user's first host has for jobs. */
const share = async (user, part) => `${Math.floor(((await user.hosts())[0].capacity.memoryBytes * part) / 2 ** 20)}MB`;

describeInBed("a fleet", () => {
  const bed = fleetBed();
  afterEach(bed.stopUsers);

  it("shares a batch between two hosts, and leaves nothing behind when it is removed", async () => {
    const engines = [bed.engine, await bed.newEngine()];
    const hosts = await Promise.all(engines.map((engine) => bed.newHost({ engine })));
    const user = await bed.userOf(...hosts);

    const jobs = await runAll(user, 8, {
      commands: "sleep 1",
      resources: { cpu: 0.01, memory: await share(user, 0.4) },
    });
    expect(jobs.map(({ state }) => state)).toEqual(Array(8).fill("succeeded"));
    expect(new Set(jobs.map(({ attempts }) => attempts[0].host))).toEqual(new Set(["lab-0", "lab-1"]));

    expect(await user.json("fleet", "rm", "lab")).toEqual({ removed: ["lab-0", "lab-1"] });
    for (const engine of engines)
      expect([await engine.containers(), await engine.imageNames(), engine.cgroupsLeft()]).toEqual([[], [], []]);
    await expect
      .poll(() => hosts.map((host) => [host.processes(), readdirSync(host.home)]))
      .toEqual(Array(2).fill([[], []]));
    await expect.poll(() => readdirSync(join(user.home, "secrets"))).toEqual([]);
  });

  it("charges a team its share of a host's price, and holds its next job once a running one has used the budget up", async () => {
    const user = bed.newUser();
    await user.apply([await bed.newHost()], { price: 36_000 });
    expect((await user.cli("offers", "--image", "any", "--", "true")).stdout).toMatch(/lab-0 .* \$36,?000/);
    await user.cli(
      "apply",
      "-f",
      user.file({ type: "team", name: "lab", members: ["*"], fleets: ["la*"], budget: { monthly: 1 } }),
    );
    const running = await user.submit({ ...UNTIL_STOPPED, resources: { cpu: 0.01, memory: await share(user, 0.5) } });
    await until(async () => (await user.cli("team", "ls")).stderr.includes("100% of its budget"));
    const held = await user.submit({ commands: "true", ...tiny });
    await user.when(held, ({ waiting }) => waiting?.reason === "budget");

    const { estimatedCost, verdict, attempts } = await user.json("stop", running);
    const seconds = (Date.parse(attempts[0].closedAt) - Date.parse(attempts[0].placedAt)) / 1000;
    expect([verdict.reason, estimatedCost / seconds]).toEqual(["stopped", expect.closeTo(5, 1)]);
    await expect
      .poll(() => user.json("usage", "--by", "fleet"))
      .toMatchObject([{ key: "lab", cost: expect.closeTo(estimatedCost, 4) }]);
    await user.cli("stop", held);
  });

  it("lets four jobs that each need most of a host take turns, and they all succeed", async () => {
    const user = await bed.userOf(await bed.newHost());
    const jobs = await runAll(user, 4, {
      commands: "sleep 0.5",
      resources: { cpu: 0.01, memory: await share(user, 0.6) },
    });
    expect([jobs.map(({ state }) => state), mostAtOnce(jobs)]).toEqual([Array(4).fill("succeeded"), 1]);
  });

  it("never over-reserves for fifty submissions at once, and refuses at once what can never fit", async () => {
    const user = await bed.userOf(await bed.newHost());
    const running = runAll(user, 50, { commands: "true", resources: { cpu: 0.01, memory: await share(user, 0.3) } });
    const { verdict } = await user.final(await user.submit({ commands: "true", resources: { cpu: 999 } }));
    expect(verdict.message).toMatch(/It asks for 999 CPUs; the largest, lab-0, has \d+ CPUs/);

    const jobs = await running;
    expect([jobs.map(({ state }) => state), mostAtOnce(jobs)]).toEqual([Array(50).fill("succeeded"), 3]);
  });

  it("names a kill for memory and a full disk with no rights but Docker's", async () => {
    const user = await bed.userOf(await bed.newHost());
    const verdictOn = async (commands) =>
      (await user.final(await user.submit({ commands, resources: { memory: "64MB" } }))).verdict;
    expect(await verdictOn("tail /dev/zero || exit 1")).toMatchObject({ reason: "oom_killed" });
    expect(await verdictOn("cat /dev/zero > /dev/shm/f 2>/dev/null; sleep 1; exit 1")).toMatchObject({
      reason: "shm_full",
    });
    expect(await verdictOn("cat /dev/zero > /f 2>/dev/null; sleep 2; rm /f; exit 1")).toMatchObject({
      reason: "disk_full",
      evidence: { filledBy: "job" },
    });
  });

  it("gives a host with a full disk no work, shows why, and takes it back by itself", async () => {
    const user = await bed.userOf(await bed.newHost());
    const junk = join(bed.engine.disk, "junk");
    spawnSync("sh", ["-c", 'cat /dev/zero > "$0"', junk]);
    expect((await user.hostIs("unhealthy")).reason).toMatch(/the disk under .* has only/);
    const id = await user.submit({ commands: "true" });
    await user.when(id, ({ waiting }) => waiting?.reason === "out_of_service");
    rmSync(junk);
    expect((await user.final(id)).state).toBe("succeeded");
  });

  it("runs a waiting job on a host that came back while local mode was stopped for two hours", async () => {
    const host = await bed.newHost();
    const user = await bed.userOf(host);
    await host.halt();
    await user.hostIs("unreachable");
    const id = await user.submit({ commands: "true", ...tiny });
    await user.when(id, ({ waiting }) => waiting?.reason === "out_of_service");
    await user.cli("local", "stop");
    await host.launch();
    const laterClock = user.file("const now = Date.now; Date.now = () => now() + 2 * 3600 * 1000;", "clock.cjs");
    user.env.NODE_OPTIONS = `--require ${join(user.folder, laterClock)}`;
    await user.start();
    expect((await user.final(id)).verdict.reason).toBe("completed");
  });

  it("has hosts added, drained and removed under running jobs", async () => {
    const [first, second] = [await bed.newHost(), await bed.newHost()];
    const user = await bed.userOf(first);
    const hostOf = async (job) => (await user.final(await user.submit(job))).attempts[0].host;
    const long = await user.submit(UNTIL_STOPPED);
    await user.printed(long, "up");

    expect((await user.json("fleet", "drain", "lab-0")).hosts).toMatchObject([{ state: "draining", jobs: [long] }]);
    const waiting = await user.submit({ commands: "true", ...tiny });
    expect((await user.when(waiting, (job) => job.waiting.reason === "out_of_service")).waiting.message).toContain(
      "drained",
    );
    await user.apply([first, second]);
    expect((await user.final(waiting)).attempts[0].host).toBe("lab-1");

    await user.apply([second]);
    expect([
      (await user.hosts())[0].state,
      await hostOf({ commands: "true", ...tiny }),
      (await user.job(long)).state,
    ]).toEqual(["removing", "lab-1", "running"]);
    await user.cli("stop", long);
    await until(async () => (await user.hosts()).length === 1);
    expect(readdirSync(first.home)).toEqual([]);
  });

  it("ends a host's jobs as host_lost when it is removed by force, and kills them", async () => {
    const user = await bed.userOf(await bed.newHost());
    const id = await user.submit(UNTIL_STOPPED);
    await user.printed(id, "up");
    expect((await user.cli("fleet", "rm", "--force", "lab")).code).toBe(0);
    expect([(await user.job(id)).verdict.reason, await bed.engine.containers()]).toEqual(["host_lost", []]);
  });

  it("says that it cannot clean up a host that does not answer, and forgets it by force", async () => {
    const host = await bed.newHost();
    const user = await bed.userOf(host);
    await host.halt();
    expect(await user.cli("fleet", "rm", "lab")).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("berth fleet rm --force lab"),
    });
    expect([(await user.cli("fleet", "rm", "--force", "lab")).code, await user.hosts()]).toEqual([0, []]);
  });
});
