// kill -9 of the engine. Its containers go on without it, and the next engine stops those that it finds running.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { Engine } from "../support/engine.ts";
import { behindProxy } from "../support/engine-proxy.ts";
import { describeInBed } from "../support/in-bed.ts";
import { scratchFolder, until } from "../support/scratch.ts";

describeInBed("a crash of the engine", () => {
  const bed = dockerBed();

  /** Jobs leave marks in a folder of the host, which show what really ran. */
  const submitMarking = (marks, commands) =>
    bed.submit({ commands, volumes: [`${marks}:/marks`], resources: { cpu: 0.25, memory: "32MB" } });

  async function logOf(id) {
    let text = "";
    for (let cursor = 0, page; !page?.complete; cursor = page.next) {
      page = await (await bed.berth.request(`/v1/jobs/${id}/logs?cursor=${cursor}`)).json();
      text += page.chunks.map(({ stream, data }) => (stream === "gap" ? "[gap]" : atob(data))).join("");
    }
    return text;
  }

  it("leaves a job that ended meanwhile its own result, and not one that the next engine stopped", async () => {
    const marks = scratchFolder("marks");
    const ending = await submitMarking(
      marks,
      "echo up; until [ -e /marks/go ]; do sleep 0.1; done; echo unseen; exit 7",
    );
    const trapping = await submitMarking(marks, "trap 'exit 0' TERM; echo up; sleep 600 & wait");
    await Promise.all([ending, trapping].map((id) => bed.berth.printed(id, "up")));

    await bed.engine.halt("SIGKILL");
    writeFileSync(join(marks, "go"), "");
    await until(() => bed.engine.parentCgroupOf(ending).allPids().length === 0);
    // containerd notes the time of the exit a moment after the last process has gone.
    await sleep(1000);
    await bed.engine.launch();

    expect((await bed.berth.final(ending)).verdict).toMatchObject({ reason: "exit_nonzero", exitCode: 7 });
    expect(await logOf(ending)).toBe("up\n[gap]");
    expect((await bed.berth.final(trapping)).verdict).toMatchObject({
      reason: "host_lost",
      evidence: { cause: "engine" },
      message: expect.stringContaining("when it starts again"),
    });
  });

  it("in a batch of 40 runs no job twice, calls none wrongly, keeps the queue, and leaves nothing", async () => {
    const marks = scratchFolder("marks");
    const commands =
      "echo begin >> /marks/$BERTH_JOB_ID; echo one; sleep 0.5; echo two; echo end >> /marks/$BERTH_JOB_ID";
    const submitted = Promise.all(Array.from({ length: 40 }, () => submitMarking(marks, commands)));
    await until(() => readdirSync(marks).length >= 3);
    await bed.engine.halt("SIGKILL");
    await sleep(2000);
    await bed.engine.launch();

    let lost = 0;
    for (const id of await submitted) {
      const { verdict } = await bed.berth.final(id);
      const ran = readdirSync(marks).includes(id) ? readFileSync(join(marks, id), "utf8") : "";
      const said = JSON.stringify({ verdict, ran });
      if (verdict.reason === "completed") {
        expect(ran, said).toBe("begin\nend\n");
        expect(await logOf(id), said).toMatch(/^one\ntwo\n$|\[gap]/);
        continue;
      }
      lost++;
      expect(verdict, said).toMatchObject({ reason: "host_lost", phase: "run", evidence: { cause: "engine" } });
      expect(ran, said).toMatch(/^(begin\n(end\n)?)?$/);
      // Only where nothing shows what happened may a job be lost that did not run, or that ran to its end.
      if (ran === "") expect(verdict.message).toMatch(/does not know whether|when it starts again/);
    }
    // Only the jobs that were on the host at that moment can be lost.
    const [{ hosts }] = (await (await bed.berth.request("/v1/fleets")).json()).fleets;
    expect(lost).toBeLessThanOrEqual(hosts[0].capacity.cpus / 0.25);
    await expect.poll(async () => [await bed.engine.containers(), bed.engine.cgroupsLeft()]).toEqual([[], []]);
    expect((await bed.run({ commands: "true" })).verdict.reason).toBe("completed");
  }, 240_000);

  it("just before a start gives the job a new attempt, though it has no retry", async () => {
    // An engine of its own, so that nothing from the earlier crashes holds up its restart.
    const engine = await Engine.start();
    onTestFinished(() => engine.stop());
    let outage;
    const crash = async () => {
      await engine.halt("SIGKILL");
      outage = sleep(2000).then(() => engine.launch());
    };
    const berth = await behindProxy(engine, { delay: ({ url }) => !outage && url.includes("/attach") && crash() });
    const id = await berth.submit({ image: bed.image, commands: "true" });
    await until(() => !!outage);
    await outage;
    const { attempts } = await berth.final(id);
    expect(attempts).toMatchObject([
      { verdict: { reason: "host_lost", phase: "create", evidence: { cause: "engine" } } },
      { verdict: { reason: "completed" } },
    ]);
  }, 240_000);

  it("can leave a process in a job's cgroup, which is killed with the job and holds up no other", async () => {
    const id = await bed.submit({ commands: "echo up; sleep 600" });
    await bed.berth.printed(id, "up");
    const stray = spawn("sleep", ["600"]);
    const ended = once(stray, "exit");
    const folder = join(bed.engine.parentCgroupOf(id).folder, "stray");
    mkdirSync(folder);
    writeFileSync(join(folder, "cgroup.procs"), String(stray.pid));

    await bed.berth.cli("stop", id);
    expect((await bed.run({ commands: "true" })).verdict.reason).toBe("completed");
    expect([await ended, bed.engine.cgroupsLeft()]).toEqual([[null, "SIGKILL"], []]);
  });

  it("makes a new job wait for the engine, and says so", async () => {
    await bed.engine.halt("SIGKILL");
    await until(async () => (await bed.berth.json("doctor")).some(({ name, hint }) => name === "Docker" && hint));
    const id = await bed.submit({ commands: "true" });
    const { waiting } = await bed.berth.when(id, (job) => job.waiting?.reason === "out_of_service");
    expect(waiting.message).toContain("local is out of service: it has no Docker engine: nothing listens at");
    const { offers } = await bed.berth.json("offers", "--image", "any", "--", "true");
    expect(offers).toMatchObject([{ host: "local", obstacle: expect.stringContaining("it has no Docker engine") }]);
    expect((await bed.berth.run({ commands: "true" })).verdict.reason).toBe("completed");

    await bed.engine.launch();
    expect(await bed.berth.final(id)).toMatchObject({ state: "succeeded", attempts: [{ number: 1 }] });
  });
});
