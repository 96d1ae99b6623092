import { expect, it } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { behindProxy } from "../support/engine-proxy.ts";
import { busyboxBinary, layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { until } from "../support/scratch.ts";

describeInBed("any image", () => {
  const bed = dockerBed();

  it("runs as its own user, who may have no home", async () => {
    const image = bed.registry.add("non-root", { config: { User: "1000" } });
    expect((await bed.run({ image, commands: "id -u" })).stdout).toBe("1000\n");
    expect(
      (await bed.run({ image, user: "7:8", working_dir: "/made/here", commands: "echo $(id -u):$(id -g) $PWD" }))
        .stdout,
    ).toBe("7:8 /made/here\n");
  });

  it("runs commands in place of its entrypoint", async () => {
    const image = bed.registry.add("idler", { config: { Entrypoint: ["sleep"], Cmd: ["600"] } });
    expect(await bed.run({ image, commands: "echo hi" })).toMatchObject({ code: 0, stdout: "hi\n" });
  });

  it("runs with no shell, by its own entrypoint or by the job's", async () => {
    const layers = [await layer([{ name: "app/echo", content: busyboxBinary() }])];
    const image = bed.registry.add("scratch", { layers, config: { Entrypoint: ["/app/echo"], Cmd: ["its own"] } });
    expect((await bed.run({ image })).stdout).toBe("its own\n");
    expect((await bed.run({ image, entrypoint: "/app/echo 'a  b'", commands: ["$HOME; c"] })).stdout).toBe(
      "a  b $HOME; c\n",
    );
  });

  it("has nothing of Berth's in it but an init, which reaps orphans", async () => {
    const orphans = "for n in $(seq 1000); do (true &); done";
    const { stdout } = await bed.run({
      commands: [orphans, "until [ $(ps | wc -l) -lt 8 ]; do sleep 0.1; done", "sleep 0.2", "ps -o comm"],
    });
    expect(stdout.split("\n")).toEqual(["COMMAND", "docker-init", "sh", "ps", ""]);
  });

  it("has a gap marked in a log too long for the engine's copy to be exact, when the shim is restarted", async () => {
    const id = await bed.submit({
      commands: [
        "trap 'echo end; exit' TERM",
        "yes $(seq -s . 30) | head -c 20000000",
        "echo; echo flooded >&2",
        "sleep 600 & wait",
      ],
    });
    await until(async () => (await bed.berth.cli("logs", id)).stderr.includes("flooded"));
    await bed.berth.restartShim();
    await bed.berth.cli("stop", id);

    const { stdout, stderr } = await bed.berth.cli("logs", id);
    expect([stdout.length >= 20_000_005, stdout.slice(-4), stderr]).toEqual([
      true,
      "end\n",
      expect.stringContaining("may be missing or repeated"),
    ]);
  });

  it("gets its own stop signal", async () => {
    const image = bed.registry.add("usr1", { config: { StopSignal: "SIGUSR1" } });
    const id = await bed.submit({
      image,
      commands: [`sh -c 'trap "echo usr1; exit" USR1; echo ready; while :; do sleep 0.1; done'`, "echo never"],
    });
    await bed.berth.printed(id, "ready");
    expect([(await bed.berth.json("stop", id)).verdict.evidence.forced, await bed.berth.stdout(id)]).toEqual([
      false,
      "ready\nusr1\n",
    ]);
  });

  it("is stopped in bounded time when the engine never answers, and its host is set aside until it is gone", async () => {
    let deaf = true;
    const berth = await behindProxy(bed.engine, {
      ignores: ({ url, method }) => deaf && (url.includes("/kill") || method === "DELETE"),
    });
    const id = await berth.submit({ image: bed.image, commands: "echo ready; sleep 600", stop_duration: 1 });
    await berth.printed(id, "ready");

    const { verdict } = await berth.json("stop", id);
    expect(verdict).toMatchObject({
      reason: "stopped",
      message: expect.stringContaining("could not confirm that the job has ended"),
    });
    const next = await berth.submit({ image: bed.image, commands: "true" });
    expect((await berth.when(next, ({ waiting }) => waiting?.reason === "out_of_service")).waiting.message).toContain(
      "still stopping a job",
    );

    deaf = false;
    expect([(await berth.final(next)).state, await bed.engine.containers()]).toEqual(["succeeded", []]);
  });
});
