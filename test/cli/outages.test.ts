import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { Berth } from "../support/berth.ts";
import { Wire } from "../support/ssh-host.ts";

it("says that the control plane does not answer while the network to it is cut, and loses no output", async () => {
  const berth = await new Berth().start();
  onTestFinished(() => berth.stop());
  const gate = join(berth.folder, "gate");
  const id = await berth.submit({
    commands: ["echo before", `until [ -e ${gate} ]; do sleep 0.05; done`, "echo during"],
  });

  // A second user reaches the same control plane through the wire.
  const wire = await Wire.to(new URL(berth.endpoint.url));
  onTestFinished(() => wire.unplug());
  const remote = new Berth();
  remote.file({ ...berth.endpoint, url: `http://127.0.0.1:${wire.entry.port}` }, "home/local.json");
  const followers = [["attach"], ["logs", "-f"], ["logs", "-f", "--attempt", "1"]].map((words) =>
    remote.spawn([...words, id]),
  );
  for (const { output } of followers) await expect.poll(() => output().stdout).toBe("before\n");

  wire.isCut = true;
  writeFileSync(gate, "");
  for (const { output } of followers) await expect.poll(() => output().stderr).toContain("Berth has not answered");
  wire.mend();
  for (const { done } of followers) {
    expect(await done).toMatchObject({
      code: 0,
      stdout: "before\nduring\n",
      stderr: expect.stringContaining("Reconnected to Berth."),
    });
  }
});

it("keeps to wait's timeout while local mode is frozen, and says which process does not answer", async () => {
  const berth = await new Berth().start();
  const id = await berth.submit({ commands: "sleep 600" });
  const { pid } = berth.endpoint;
  onTestFinished(async () => {
    process.kill(pid, "SIGCONT");
    await berth.cli("stop", id);
    await berth.stop();
  });
  process.kill(pid, "SIGSTOP");

  const [waited, stopped] = await Promise.all([berth.cli("wait", id, "--timeout", "1s"), berth.cli("local", "stop")]);
  expect(waited).toMatchObject({ code: 124, stderr: expect.stringContaining("Berth has not answered") });
  expect(stopped).toMatchObject({ code: 125, stderr: expect.stringContaining(`kill -9 ${pid}`) });
});
