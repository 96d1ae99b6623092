import { S3Client } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { s3Logs } from "../../adapters/aws/s3-logs.ts";
import { HostTable } from "../../adapters/store/hosts.ts";
import { JobTable } from "../../adapters/store/jobs.ts";
import { closed } from "../../core/job/lifecycle.ts";
import { encodeFrame } from "../../core/protocol/log-frames.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { startReceiver } from "../support/receiver.ts";
import { hostWith } from "../support/records.ts";
import { until } from "../support/scratch.ts";
import { freePort } from "../support/ssh-host.ts";
import { Stack } from "../support/stack.ts";

let stack;
beforeAll(async () => {
  stack = await Stack.deploy({ fleets: [] });
});
afterAll(() => stack.stop());

describe("the synthesized bundles", () => {
  const submit = async (job) => (await stack.request("POST", "/v1/jobs", job)).body;

  it("refuse a request that is unsigned, and one that is malformed", async () => {
    expect((await stack.request("GET", "/v1/jobs", undefined, { user: null })).status).toBe(403);
    expect(await stack.request("POST", "/v1/jobs", { comands: "true" })).toMatchObject({
      status: 400,
      body: { errors: [{ pointer: "/comands" }] },
    });
  });

  it("take a job through the API, the queue and the dispatcher", async () => {
    const { id, owner } = await submit({ commands: "true", fleets: "nowhere" });
    expect(owner).toContain("assumed-role/Dev");
    const verdict = await until(async () => (await stack.request("GET", `/v1/jobs/${id}`)).body.verdict);
    expect(verdict.reason).toBe("unschedulable");
  });

  it("send a notice to nothing but a public address over HTTPS, and keep its URL out of their logs", async () => {
    const { urlOf, posts } = await startReceiver();
    await stack.sweep();
    expect((await submit({ commands: "true", notify: urlOf("well") })).detail).toContain("only over HTTPS");
    await stack.client().setSecret("chat", urlOf("well").replace("http:", "https:"));
    const { id } = await submit({ commands: "true", notify: "${{ secrets.chat }}" });
    await expect
      .poll(async () => (await stack.client().job(id)).notices)
      .toMatchObject([{ state: "failed", problem: "its address is not a public one" }]);
    expect([posts, stack.lines.filter((line) => line.includes("TOKEN-IN-URL"))]).toEqual([[], []]);
  });

  it("answer a task's token with its job's reason, and let no task pass as a person", async () => {
    const { id } = stack.template.all("AWS::Lambda::Function").find((one) => one.id.includes("Tasks"));
    const stateMachine = "arn:aws:states:us-east-1:111111111111:stateMachine:Theirs";
    const task = { token: "theirs", stateMachine, job: { type: "pipeline", jobs: { only: { commands: "true" } } } };
    await stack.sweep();
    const [first, repeat] = [await stack.invoke(id, task), await stack.invoke(id, task)];
    const { error, cause } = await until(() => stack.aws.taskAnswers.get("theirs"));
    expect([repeat, error, JSON.parse(cause)]).toMatchObject([
      first,
      "children_failed",
      { ...first, owner: stateMachine },
    ]);
    await expect(stack.invoke(id, { ...task, job: { comands: "true" } })).rejects.toMatchObject({
      name: "invalid_job",
    });
    await expect(stack.invoke(id, { ...task, stateMachine: "arn:aws:iam::111111111111:user/ops" })).rejects.toThrow(
      "stateMachine",
    );
  });

  it("let only its owner or an admin change a schedule", async () => {
    const file = { name: "a/b", commands: "true", schedule: "@yearly" };
    const statusOf = async (path, body, user) => (await stack.request("POST", path, body, { user })).status;
    await stack.sweep();
    expect([await statusOf("/v1/jobs", file, "ann"), await statusOf("/v1/schedules", file, "ann")]).toEqual([400, 201]);
    const routes = ["pause", "resume", "trigger", "remove"].map((verb) => [`/v1/schedules/${verb}`, { name: "a/b" }]);
    for (const [path, body] of [["/v1/schedules", file], ...routes])
      expect(await statusOf(path, body, "bob")).toBe(403);
    expect(await statusOf("/v1/schedules/remove", { name: "a/b" }, "ann")).toBe(200);
  });

  it("drive an attempt through the state machine, the steps and the sweep, and serve its log from the bucket", async () => {
    const [hosts, jobs] = [new HostTable(stack.table), new JobTable(stack.table)];
    const hops = [{ hostname: "127.0.0.1", port: await freePort(), user: "ops", keys: [], hostKeys: [] }];
    await hosts.create("far", {
      ...hostWith("far"),
      ssh: { hops, installId: "a", doorbellToken: "b", env: {}, node: {} },
    });
    const { id } = await submit({ commands: "true" });
    await until(() => stack.lines.some((line) => line.includes("host did not take an order")));
    const [attempt] = (await jobs.get(id)).attempts;
    await stack.sweep();
    await until(async () => (await hosts.get("far")).silence);

    // Two syncs have stored pieces that overlap.
    const logs = s3Logs(new S3Client({ endpoint: stack.aws.url }), "bucket");
    const [a, b, c] = ["a", "b", "c"].map((text) => encodeFrame({ stream: "stdout", bytes: Buffer.from(text) }));
    await logs.write(attempt.id, 0, a);
    await logs.write(attempt.id, 0, Buffer.concat([a, b]));
    await logs.write(attempt.id, a.length, Buffer.concat([b, c]));
    await jobs.update(id, (job) => closed(job, attempt.id, verdictOf("disk_full", "pull", "…"), Date.now()));

    let text = "";
    for (let page = { next: 0 }; !page.complete; text += page.chunks.map(({ data }) => atob(data)).join("")) {
      page = (await stack.request("GET", `/v1/jobs/${id}/logs?cursor=${page.next}`)).body;
    }
    expect(text).toBe("abc");
    expect((await until(() => stack.endings[0])).states.at(-1)).toBe("DiskFull");
    expect(stack.errors).toEqual([]);
  });
});
