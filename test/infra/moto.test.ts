// Jobs through what `cdk deploy` made in moto: its table, queues, bucket and Step Functions engine, and then over SSH
// to real containers.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import {
  GetExecutionHistoryCommand,
  ListExecutionsCommand,
  ListStateMachinesCommand,
  SFNClient,
} from "@aws-sdk/client-sfn";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { fleetBed } from "../support/fleet-bed.ts";
import { describeWithMoto } from "../support/moto.ts";
import { MotoStack } from "../support/moto-stack.ts";
import { until } from "../support/scratch.ts";

describeWithMoto("a deployed stack", () => {
  const bed = fleetBed();
  let stack, local, sfn;
  const request = async (...call) => (await stack.gateway.request(...call)).body;
  const sweepUntil = (look) =>
    until(
      () =>
        stack
          .sweep()
          .then(() => sleep(500))
          .then(look),
      String(look),
    );

  async function statesOf({ id }) {
    const [{ stateMachineArn }] = (await sfn.send(new ListStateMachinesCommand({}))).stateMachines;
    const isOver = ({ name, status }) => name.startsWith(id) && status !== "RUNNING";
    const { executionArn } = await until(async () =>
      (await sfn.send(new ListExecutionsCommand({ stateMachineArn }))).executions.find(isOver),
    );
    const { events } = await sfn.send(new GetExecutionHistoryCommand({ executionArn }));
    return events
      .flatMap((event) => event.stateEnteredEventDetails?.name ?? [])
      .filter((name) => !name.startsWith("After"));
  }

  beforeAll(async () => {
    let host;
    [stack, host, local] = await Promise.all([
      MotoStack.deploy({ fleets: [] }),
      bed.newHost(),
      new Berth(bed.engine.env).start(),
    ]);
    sfn = new SFNClient({ endpoint: stack.moto.url });
    const hops = [{ ...host.entry, user: "ops", keys: ["k"], hostKeys: [] }];
    const applied = await request("PUT", "/v1/fleets/lab", {
      hosts: [{ hops }],
      privateKeys: { k: readFileSync(bed.key, "utf8") },
    });
    if (!applied.hosts) throw new Error(applied.detail);
    await until(async () => (await request("GET", "/v1/fleets")).fleets[0].hosts[0].state === "ready");
  }, 300_000);
  afterAll(() => Promise.all([stack?.stop(), local?.stop()]));

  it.each([
    [["Completed"], { commands: "echo hi" }],
    [["OutOfMemory"], { commands: "echo hi; tail /dev/zero", resources: { memory: "32MB" } }],
    [["DiskFull"], { commands: "echo hi; cat /dev/zero > /fill" }],
    [
      ["Failed", "Completed"],
      { commands: "[ -f /saved ] && echo hi || { touch /saved; exit 1; }", outputs: "/saved", retry: true },
    ],
  ])("ends in %j, by the same states as local mode", async (endings, file) => {
    const job = { image: bed.image, ...file };
    const { id } = await request("POST", "/v1/jobs", job);
    const { attempts } = await sweepUntil(async () => {
      const record = await request("GET", `/v1/jobs/${id}`);
      return record.verdict && record;
    });
    const visited = await Promise.all(attempts.map(statesOf));
    expect(visited.map((states) => states.at(-1))).toEqual(endings);
    expect((await request("GET", `/v1/jobs/${id}/logs`)).chunks[0]).toEqual({ stream: "stdout", data: btoa("hi\n") });
    expect(await Promise.all((await local.run(job)).job.attempts.map((attempt) => local.statesOf(attempt)))).toEqual(
      visited,
    );
  });
});
