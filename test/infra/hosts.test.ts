// The synthesized bundles, against stand-ins for AWS, with a real SSH host and a real engine.
import { createHash, randomBytes } from "node:crypto";
import { appendFileSync, existsSync, readdirSync, readFileSync, truncateSync } from "node:fs";
import { connect, createServer } from "node:net";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { downloadOutputs, follow, tail, uploadFiles } from "../../cli/index.ts";
import { DAY } from "../../core/units.ts";
import { put } from "../../transfer/http.ts";
import { splice } from "../../transfer/streams.ts";
import { Berth } from "../support/berth.ts";
import { fleetBed } from "../support/fleet-bed.ts";
import { layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { scratchFolder, until } from "../support/scratch.ts";
import { Stack } from "../support/stack.ts";

const ROLE = "arn:aws:iam::111111111111:role/Data";

describeInBed("the stack, with an SSH fleet", () => {
  const bed = fleetBed();
  let stack;
  let host;

  const submit = async (job) => (await stack.request("POST", "/v1/jobs", { image: bed.image, ...job })).body.id;
  const hosts = async () => (await stack.request("GET", "/v1/fleets")).body.fleets.flatMap((fleet) => fleet.hosts);
  const stateOf = async ({ attempts }) =>
    (await until(() => stack.endings.find(({ name }) => name.startsWith(attempts[0].id)))).states.at(-1);

  beforeAll(async () => {
    [stack, host] = await Promise.all([Stack.deploy({ fleets: [], jobRoles: { data: ROLE } }), bed.newHost()]);
    const hops = [{ ...host.entry, user: "ops", keys: ["k"], hostKeys: [] }];
    await stack.request("PUT", "/v1/fleets/lab", {
      hosts: [{ hops }],
      allow: { volumes: true },
      privateKeys: { k: readFileSync(bed.key, "utf8") },
    });
    await until(async () => (await hosts())[0].state === "ready");
  });
  afterAll(() => stack?.stop());

  it("finishes a job on its host's doorbell alone, with no schedule, and has its log in the bucket", async () => {
    const id = await submit({ commands: "echo hi" });
    const job = await until(async () => (await stack.request("GET", `/v1/jobs/${id}`)).body.verdict && stack.final(id));
    expect([job.state, await stateOf(job)]).toEqual(["succeeded", "Completed"]);
    expect((await stack.request("GET", `/v1/jobs/${id}/logs`)).body.chunks).toEqual([
      { stream: "stdout", data: btoa("hi\n") },
    ]);
  });

  it("keeps the region of a job with a role, when it comes from a matrix or from a secret", async () => {
    // Arrays are accepted only after a sweep has switched the stack to its new record format.
    await stack.sweep();
    await stack.client().setSecret("region", "ap-south-1");
    const job = { role: "data", commands: "echo $AWS_REGION $AWS_DEFAULT_REGION" };
    const array = await submit({ ...job, matrix: { AWS_REGION: ["sa-east-1"] } });
    const single = await submit({ ...job, env: { AWS_REGION: "${{ secrets.region }}" } });
    await Promise.all([stack.final(array), stack.final(single)]);
    const printedBy = async (id) => atob((await stack.request("GET", `/v1/jobs/${id}/logs`)).body.chunks[0].data);
    expect([await printedBy(`${array}:0`), await printedBy(single)]).toEqual([
      "sa-east-1 sa-east-1\n",
      "ap-south-1 ap-south-1\n",
    ]);
    await stack.client().removeSecret("region");
  });

  it("moves files and outputs by signed URLs, restores them for a retry, and keeps a secret out of everything", async () => {
    const [client, user] = [stack.client(), new Berth()];
    const content = randomBytes(20 * 2 ** 20);
    stack.aws.s3.slowDowns = 2;
    await client.setSecret("token", "stale");
    await client.setSecret("token", "hunter2");
    const id = await submit({
      ...(await uploadFiles(client, { files: [user.file(content, "in")] }, user)),
      outputs: ["out"],
      env: { TOKEN: "${{ secrets.token }}" },
      commands: ["[ -f out ] || { cp in out; exit 1; }", 'printf %s "$TOKEN" | tr a-z A-Z >> out'],
      retry: true,
    });
    const job = await stack.final(id);
    await downloadOutputs(client, job, join(user.folder, "back"));

    expect([job.state, job.attempts.length]).toEqual(["succeeded", 2]);
    expect(readFileSync(join(user.folder, "back/out")).equals(Buffer.concat([content, Buffer.from("HUNTER2")]))).toBe(
      true,
    );
    expect(JSON.stringify([await stack.dumpTable(), stack.history, stack.lines, await client.secrets()])).not.toContain(
      "hunter2",
    );
    await client.removeSecret("token");
  });

  it("runs an array on its own news, fetches its files once, reruns its failure, and deletes all of both", async () => {
    const [client, user, { s3 }] = [stack.client(), new Berth(), stack.aws];
    await stack.sweep();
    const file = {
      image: bed.image,
      files: [user.file("shared\n", "in")],
      each: user.file("N\n1\n2\n3\n", "rows.csv"),
      chunk: 2,
      outputs: ["out"],
      commands: ['cat in "$BERTH_ITEMS" > out', "seq 70000", "[ $BERTH_INDEX = 0 ] || [ $MENDED ]"],
    };
    const job = await uploadFiles(client, file, user);
    const reads = vi.spyOn(s3.objects, "get");
    onTestFinished(() => reads.mockRestore());

    const first = await follow(client, await client.submit(job));
    const rerun = await follow(client, await client.rerun(first, { failed: true, changes: { env: { MENDED: 1 } } }));
    expect([first.children.reasons, rerun.children.reasons]).toEqual([
      { completed: 1, exit_nonzero: 1 },
      { completed: 1 },
    ]);
    const downloads = reads.mock.calls.filter(([key]) => key.endsWith(job.files[0].archive.sha256));
    // The API also looks that the upload is there, for each of the two submissions.
    expect(downloads.length).toBe(1 + 2);
    const { frames } = await tail(client, `${rerun.id}:1`, { lines: 2 });
    expect(Buffer.concat(frames.map(({ bytes }) => bytes)).toString()).toBe("69999\n70000\n");

    expect(await client.remove(first)).toMatchObject({ isKeptForReruns: true });
    const saved = await downloadOutputs(client, rerun, join(user.folder, "back"));
    expect(saved.map(({ localPath }) => readFileSync(localPath, "utf8"))).toEqual([
      "shared\nN\n1\n2\n",
      "shared\nN\n3\n",
    ]);
    await client.remove(rerun);
    const isTheirs = (key) => key.includes(first.id) || key.includes(rerun.id);
    await expect.poll(() => [...s3.objects.keys()].filter(isTheirs)).toEqual([]);
    const keys = async () =>
      JSON.parse(await stack.dumpTable())
        .flatMap(({ pk, isTombstone }) => (isTombstone ? [] : (pk.S ?? pk)))
        .filter(isTheirs);
    await expect
      .poll(async () => (await keys()).filter((key) => !/^(advance|deleted|charge|audit)#/.test(key)))
      .toEqual([]);
    expect(stack.errors).toEqual([]);
  });

  it("runs a scheduled pipeline whose files are old, with inputs by signed URLs, and publishes every ending", async () => {
    const [client, user, { s3, events }] = [stack.client(), new Berth(), stack.aws];
    await stack.sweep();
    const jobs = {
      // One output has two parts.
      work: { array: 2, commands: "{ cat in; head -c $((BERTH_INDEX * 17000000)) /dev/zero; } > out", outputs: "out" },
      merge: { inputs: { job: "work", output: "out", path: "all" }, commands: "cat all/0; wc -c < all/1", files: null },
    };
    const defaults = { image: bed.image, files: user.file("scheduled\n", "in") };
    const file = await uploadFiles(
      client,
      { type: "pipeline", name: "yearly", schedule: "@yearly", defaults, jobs },
      user,
    );
    await client.applySchedule(file);
    // A submission with files this old would be refused.
    const key = [...s3.objects.keys()].find((name) => name.endsWith(file.defaults.files[0].archive.sha256));
    s3.writtenAt.set(key, Date.now() - 80 * DAY);
    await stack.sweepUntil(() => s3.writtenAt.get(key) > Date.now() - DAY);

    stack.aws.refusedEvents = 1;
    const { id, verdict } = await stack.final((await client.triggerSchedule("yearly")).id);
    expect([verdict.reason, await stack.stdout(`${id}:merge`)]).toEqual(["completed", "scheduled\n17000010\n"]);
    const names = () => new Set(events.flatMap(({ Detail: { job } }) => (job.id.startsWith(id) ? job.name : [])));
    await stack.sweepUntil(() => names().size === 5);
    expect(events.find(({ Detail }) => Detail.job.id === id)).toMatchObject({
      Source: "berth",
      DetailType: "Berth Job Ended",
      Detail: { deployment: stack.template.cloudSettings.deployment, id: `${id}-ended`, job: { schedule: "yearly" } },
    });
    await client.removeSchedule("yearly");
    await client.remove(id);
  });

  it("deletes the parts that a failed try at an output left in the bucket", async () => {
    const { s3 } = stack.aws;
    const shared = scratchFolder("volume");
    // The file shrinks under the engine once two parts have arrived, so the first try fails and the second is short.
    const store = s3.objects.set.bind(s3.objects);
    const spy = vi.spyOn(s3.objects, "set").mockImplementation((key, content) => {
      if (key.endsWith("/0-1")) truncateSync(join(shared, "out"), 10);
      return store(key, content);
    });
    onTestFinished(() => spy.mockRestore());

    const job = await stack.final(
      await submit({ volumes: [`${shared}:/v`], outputs: "/v/out", commands: "truncate -s 100M /v/out" }),
    );
    const [{ id, outputs }] = job.attempts;
    const partsIn = (keys) => keys.filter((key) => key.startsWith(`outputs/v1/${id}/`)).map((key) => basename(key));
    expect([outputs[0].size, partsIn(s3.writes.map(({ key }) => key))]).toEqual([10, expect.arrayContaining(["0-1"])]);
    expect(partsIn([...s3.objects.keys()])).toEqual(["0-0"]);
  });

  it("takes no other content under an archive's checksum, and no other user's archive", async () => {
    const archive = { sha256: createHash("sha256").update("mine").digest("hex"), bytes: 4 };
    const { url, headers } = (await stack.client().uploadTicket(archive)).upload;
    await expect(put(url, headers, [Buffer.from("evil")])).rejects.toThrow("SHA256");
    await put(url, headers, [Buffer.from("mine")]);
    const job = { commands: "true", files: [{ path: "a", archive }] };
    expect((await stack.request("POST", "/v1/jobs", job, { user: "other" })).body.detail).toContain(
      "not been uploaded",
    );
  });

  it("stores a log in few large writes, and shows a reader its newest lines straight from the host", async () => {
    const ticks = (loop) => `${loop}; do echo tick; sleep 0.2; done`;
    const commands = [
      "head -c 20000000 /dev/zero",
      ticks("for n in $(seq 15)"),
      "head -c 9000000 /dev/zero",
      ticks("while :"),
    ];
    const id = await submit({ commands });
    const writes = () => stack.aws.s3.writes.filter(({ key }) => key.startsWith(`logs/v1/${id}`));
    const stored = () => Number(writes().at(-1)?.key.split(/[/-]/).at(-2) ?? 0);
    await until(() => stored() > 20.1e6);
    expect(writes()).toSatisfy((all) => all.length <= 8 && all.every(({ byHost }) => byHost));

    // The last large write can still be on its way, so the reader looks for lines beyond all that was printed in bulk.
    let cursor = stored();
    const readsUnstoredLine = async () => {
      const { frames, next, pauseMs } = await stack.client().logs(id, 1, cursor, true);
      cursor = next;
      return pauseMs && cursor > Math.max(29e6, stored()) && frames.at(-1)?.bytes.toString().endsWith("tick\n");
    };
    await until(readsUnstoredLine);
    const [firstEnd, before] = [cursor, writes().length];
    await until(async () => (await readsUnstoredLine()) && cursor > firstEnd + 200);
    expect(writes().length).toBeLessThanOrEqual(before + 1);
    await stack.client().stop(id);
    await stack.final(id);
  });

  it("carries the log itself from a host that cannot reach the bucket", async () => {
    stack.aws.s3.isBlocked = true;
    const { id } = await stack.final(await submit({ commands: "echo hi" }));
    stack.aws.s3.isBlocked = false;
    expect(await stack.stdout(id)).toBe("hi\n");
  });

  it("gives the real AWS SDK in a job its role's credentials, again as they run out, and to no other job", async () => {
    // The container has no network, so its loopback is led to the fakes through a socket.
    const { folder } = new Berth();
    const { port } = new URL(stack.aws.url);
    const relay = createServer((near) => splice(near, connect(port, "127.0.0.1"))).listen(join(folder, "aws.sock"));
    onTestFinished(() => void relay.close());
    const contents = `
      const { createServer, connect } = require("node:net");
      const { S3Client, PutObjectCommand } = require("@aws-sdk/client-s3");
      createServer((near) => near.pipe(connect("/here/aws.sock")).pipe(near)).listen(${port}, async () => {
        const s3 = new S3Client({ endpoint: "${stack.aws.url}" });
        // The SDK waits only a second for its credentials, which a busy machine can miss.
        const put = (Key) => s3.send(new PutObjectCommand({ Bucket: "theirs", Key, Body: "" })).catch(console.error);
        for (const Key of ["one", "two"]) while (!(await put(Key)));
        console.log(process.env.AWS_CONTAINER_AUTHORIZATION_TOKEN);
      });`;
    await build({
      stdin: { contents, resolveDir: "." },
      bundle: true,
      platform: "node",
      outfile: join(folder, "job.cjs"),
    });
    const volumes = [
      `${folder}:/here`,
      `${process.execPath}:/node`,
      ...["/lib", "/lib64", "/usr"].filter(existsSync).map((path) => `${path}:${path}`),
    ];
    const resources = { cpu: 0.1, memory: "256MB" };
    const [id, neighbour] = [
      await submit({ role: "data", volumes, resources, commands: "/node --no-warnings /here/job.cjs" }),
      await submit({ role: "data", resources, commands: ["echo $AWS_CONTAINER_AUTHORIZATION_TOKEN", "sleep 600"] }),
    ];
    const tokenOf = (job) => until(async () => (await stack.stdout(job)).trim());
    const [token, neighbours] = [await tokenOf(id), await tokenOf(neighbour)];

    const signers = [...stack.aws.calls.values()]
      .filter(({ needs }) => needs[0].resource.includes(":theirs/"))
      .map(({ caller }) => caller);
    expect([new Set(signers).size, stack.aws.sessions[0]]).toEqual([
      2,
      { RoleArn: ROLE, RoleSessionName: `berth-${id}-1` },
    ]);
    const fetchWith = async (authorization) =>
      (await stack.request("GET", `/v1/credentials/${id}-1`, undefined, { user: null, headers: { authorization } }))
        .status;
    expect([await fetchWith(token), await fetchWith(neighbours)]).toEqual([200, 401]);
    await Promise.all(
      [id, neighbour].map((job) =>
        stack
          .client()
          .stop(job)
          .then(() => stack.final(job)),
      ),
    );
    expect([await fetchWith(token), (await stack.dumpTable()).includes(token)]).toEqual([401, false]);
  });

  it("lets a job's owner enter it from the CLI, and interrupts it for no deploy", async () => {
    const alice = await stack.user("alice");
    const commands = ["echo before", "until [ -f /go ]; do sleep 0.1; done", "echo after"];
    const running = alice.spawn(["run", alice.file({ name: "long", image: bed.image, commands })]);
    await until(() => running.output().stdout);
    const refused = await (await stack.user("bob")).cli("exec", "long", "--", "true");
    expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining("belongs to")]);
    const first = host.shimPid;
    appendFileSync(join(host.shimFolder, "shim.cjs"), "\n// As an older release would differ.");
    const shimPid = await stack.sweepUntil(
      () => existsSync(join(host.shimFolder, "shim.json")) && host.shimPid !== first && host.shimPid,
    );

    stack.loadFunctions({ BERTH_SHIM_BUILD: "newer" });
    await stack.sweepUntil(() => stack.lines.filter((line) => line.includes("host enrolled")).length === 2);
    expect((await alice.cli("exec", "long", "--", "touch", "/go")).code).toBe(0);
    expect([await running.done, host.shimPid === shimPid]).toMatchObject([
      { code: 0, stdout: "before\nafter\n" },
      false,
    ]);
  });

  it("lets nobody ring without the host's token", async () => {
    const ring = await stack.request("POST", "/v1/doorbell/lab-0", undefined, {
      user: null,
      headers: { authorization: "Bearer guess" },
    });
    expect(ring.status).toBe(401);
  });

  it("finishes every job on the schedule alone when every doorbell is dropped", async () => {
    stack.dropsDoorbells = true;
    const huge = bed.registry.add("huge", { layers: [await layer([{ name: "zeros", zeroMegabytes: 400 }])] });
    const endings = [];
    for (const job of [
      { commands: "true" },
      { commands: "exec tail /dev/zero", resources: { memory: "32MB" } },
      { image: huge },
    ]) {
      endings.push(await stateOf(await stack.final(await submit(job))));
    }
    expect(endings).toEqual(["Completed", "OutOfMemory", "DiskFull"]);
    expect(stack.droppedDoorbells).toBeGreaterThan(0);
  });

  it("keeps the key in Parameter Store and out of the table, until the fleet is removed", async () => {
    expect([...stack.aws.parameters.values()]).toMatchObject([
      { Type: "SecureString", Value: readFileSync(bed.key, "utf8") },
    ]);
    expect(await stack.dumpTable()).not.toContain("PRIVATE KEY");

    await stack.request("DELETE", "/v1/fleets/lab");
    await until(async () => (await stack.sweep()) ?? (await hosts()).length === 0);
    await expect.poll(() => [stack.aws.parameters.size, readdirSync(host.home), stack.errors]).toEqual([0, [], []]);
  });
});
