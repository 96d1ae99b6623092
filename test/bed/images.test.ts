import { expect, it } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { behindProxy } from "../support/engine-proxy.ts";
import { busyboxBinary, layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";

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
    expect(verdict).toMatchObject({ reason: "stopped", message: expect.stringContaining("could not be confirmed") });
    const next = await berth.submit({ image: bed.image, commands: "true" });
    expect((await berth.when(next, ({ waiting }) => waiting?.reason === "out_of_service")).waiting.message).toContain(
      "still ending a job",
    );

    deaf = false;
    expect([(await berth.final(next)).state, await bed.engine.containers()]).toEqual(["succeeded", []]);
  });
});
