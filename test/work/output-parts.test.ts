// An output that cannot be stored whole leaves nothing in the store.
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { abandon } from "../../control/hosts/abandon.ts";
import { answerTransferRequests } from "../../control/hosts/transfer-requests.ts";
import { Berth } from "../support/berth.ts";
import { smallDisk } from "../support/engine.ts";
import { describeInBed } from "../support/in-bed.ts";
import { Plane } from "../support/plane.ts";
import { until } from "../support/scratch.ts";
import { small } from "./files-contract.ts";

describeInBed("a store whose disk fills", () => {
  it("loses the parts of the output that did not fit, and so has room for the next", async () => {
    const berth = new Berth();
    const disk = smallDisk({ megabytes: 40 });
    mkdirSync(berth.home);
    symlinkSync(disk, join(berth.home, "blobs"));
    onTestFinished(() => berth.stop());

    const { job, verdict } = await berth.run({
      resources: small,
      outputs: ["first", "huge", "last"],
      commands: ["echo 1 > first", "truncate -s 60M huge", "truncate -s 5M last"],
    });
    expect(verdict).toMatchObject({
      reason: "outputs_failed",
      evidence: { outputs: ["huge"], detail: expect.stringContaining("no space") },
    });
    expect(readdirSync(join(disk, "outputs/v1", job.attempts[0].id))).toEqual(["0-0", "2-0"]);
    await berth.cli("outputs", job.id, "back");
    expect(readFileSync(join(berth.folder, "back/last"))).toHaveLength(5 * 2 ** 20);
  });
});

it("deletes the parts of an output whose host was lost halfway, and keeps the output before it", async () => {
  const plane = await Plane.start();
  const { services } = plane;
  const id = await plane.submit({
    resources: small,
    outputs: ["first", "large"],
    commands: ["echo 1 > first", "truncate -s 40M large"],
  });
  await plane.deliver(id);
  const [execution] = plane.executions;
  await plane.execute(execution, ["AwaitHost", "Pull", "Create"]);
  const host = await services.hosts.get("local");
  await services.link.call(host, "start", { attemptId: execution.attemptId });

  // The link is cut once the large output's second part has begun.
  const { forHosts } = services.blobs;
  const { write } = forHosts;
  forHosts.write = async (key, ...rest) => {
    await write(key, ...rest);
    if (!key.endsWith("/1-1")) return;
    await plane.check();
    plane.cut = true;
  };
  await until(() => answerTransferRequests(services, host, 100).catch(() => plane.cut));
  const stored = () => readdirSync(join(plane.folder, "blobs/outputs/v1", execution.attemptId));
  expect(stored()).toEqual(["0-0", "1-0", "1-1"]);

  await abandon(services, "local", [execution.attemptId], { message: "The host is lost.", evidence: {} });
  expect(stored()).toEqual(["0-0"]);
});
