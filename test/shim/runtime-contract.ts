// What every runtime does. `context` has the local mode to use, and the image if the runtime takes one.
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { processesWith, until } from "../support/scratch.ts";
import { deepFolders } from "../work/files-contract.ts";

export function runtimeContract(context) {
  const job = (rest) => ({ image: context.image, resources: { cpu: 0.1, memory: "128MB" }, ...rest });
  const run = (rest) => context.berth.run(job(rest));
  const submit = (rest) => context.berth.submit(job(rest));

  it("keeps every byte of output, with stdout apart from stderr", async () => {
    const { job } = await run({
      commands: ["printf 'a\\n\\200\\000b\\r\\nno newline'", "echo one > /dev/stderr", "echo two > /dev/stderr"],
    });
    const { bytes, stderr } = await context.berth.cli("logs", job.id);
    expect([bytes.toString("latin1"), stderr]).toEqual(["a\n\x80\0b\r\nno newline", "one\ntwo\n"]);
  });

  it("delivers a very long line and a burst once, and in order", async () => {
    const { stdout } = await run({ commands: ["head -c 2097152 /dev/zero | tr '\\0' x", "echo", "seq 200000"] });
    const expected = `${"x".repeat(2 ** 21)}\n${Array.from({ length: 200_000 }, (_, index) => `${index + 1}\n`).join("")}`;
    expect([stdout.length, stdout === expected]).toEqual([expected.length, true]);
  });

  it("has the whole output of very short jobs by the time that they are final", async () => {
    const ids = await Promise.all(Array.from({ length: 10 }, () => submit({ commands: "printf hi; exit 3" })));
    const results = ids.map(async (id) => [
      (await context.berth.final(id)).verdict.exitCode,
      await context.berth.stdout(id),
    ]);
    expect(await Promise.all(results)).toEqual(Array(10).fill([3, "hi"]));
  });

  it("passes variables and commands exactly as typed", async () => {
    const value = `a b=c 'd' "e" $HOME\n\\é`;
    const { stdout } = await run({
      env: { V: value },
      commands: ['printf %s "$V"', 'X=1; echo "${X}"', "echo $BERTH_ATTEMPT$AWS_REGION"],
    });
    expect(stdout).toBe(`${value}1\n1\n`);
  });

  it("warns that a variable in env is not expanded, and finds a program on a PATH that a command extended", async () => {
    const extending = job({
      env: ["TOOLS=/extra:${PATH}"],
      commands: [
        'export PATH="$PWD/extra:$PATH"',
        "mkdir extra && echo 'echo \"$TOOLS\"' > extra/my-tool && chmod +x extra/my-tool",
        "my-tool",
      ],
    });
    const warned = { code: 0, stderr: expect.stringMatching(/TOOLS .* not expanded.* export PATH=/) };
    expect(await context.berth.cli("check", context.berth.file(extending))).toMatchObject(warned);
    expect(await context.berth.run(extending)).toMatchObject({ ...warned, stdout: "/extra:${PATH}\n" });
  });

  it("shows a progress bar, and a kill for memory, while the job still runs", async () => {
    const id = await submit({ commands: ["printf '50%%\\r'", "tail /dev/zero || true", "sleep 600"] });
    await context.berth.printed(id, "50%\r");
    const { state } = await context.berth.when(id, ({ attempts }) =>
      attempts[0].timeline.some(({ kind }) => kind === "oom"),
    );
    expect([state, (await context.berth.json("stop", id)).verdict.reason]).toEqual(["running", "stopped"]);
  });

  it("takes neither exit 137 nor a job's own SIGKILL for memory", async () => {
    for (const commands of ["exit 137", "kill -9 $$", "kill -9 0"]) {
      expect((await run({ commands })).verdict).toMatchObject({ reason: "exit_nonzero", exitCode: 137 });
    }
  });

  it("brings the stop signal to the user's own process, and waits for it to finish", async () => {
    const script = 'trap "sleep 1; echo saved; exit 0" TERM; echo ready; while :; do sleep 0.1; done';
    const id = await submit({ commands: ["true", `sh -c '${script}'`, "echo never"], stop_duration: "5m" });
    await context.berth.printed(id, "ready");
    const { verdict } = await context.berth.json("stop", id);
    expect([verdict.reason, verdict.evidence.forced, await context.berth.stdout(id)]).toEqual([
      "stopped",
      false,
      "ready\nsaved\n",
    ]);
  });

  it("loses no signal that a job sends to a child it has just started", async () => {
    const { stdout } = await run({
      shell: "sh",
      commands: "for n in 1 2 3 4 5; do sleep 2 & kill $!; wait $!; echo $?; done",
    });
    expect(stdout).toBe("143\n".repeat(5));
  });

  it("waits for a program to save its work on a stop, though the signal has ended the job's shell", async () => {
    const script = 'trap "sleep 1; echo saved; exit 0" TERM; echo ready; while :; do sleep 0.1; done';
    const id = await submit({
      shell: "sh",
      env: { SCRIPT: script },
      commands: ["sleep 600 & kill $!", 'sh -c "$SCRIPT"', "echo never"],
      stop_duration: "5m",
    });
    await context.berth.printed(id, "ready");
    const { verdict } = await context.berth.json("stop", id);
    expect([verdict.evidence.forced, await context.berth.stdout(id)]).toEqual([false, "ready\nsaved\n"]);
  });

  it("kills a job that ignores the signal once its grace is over, and does not call that memory", async () => {
    const id = await submit({
      commands: ["trap '' TERM", "echo ready", "while :; do sleep 0.1; done"],
      stop_duration: 1,
    });
    await context.berth.printed(id, "ready");
    const { verdict } = await context.berth.json("stop", id);
    expect(verdict).toMatchObject({
      reason: "stopped",
      exitCode: 137,
      evidence: { forced: true, confirmed: true, oomKills: 0 },
    });
  });

  it("gives the same grace at max_duration", async () => {
    const { verdict, stdout } = await run({
      commands: ["sh -c 'trap \"echo saved; exit\" TERM; sleep 600 & wait'"],
      max_duration: 2,
    });
    expect([verdict.reason, stdout]).toEqual(["timed_out", "saved\n"]);
  });

  it("ends what a job leaves running, even in another session", async () => {
    const mark = `mark-${crypto.randomUUID()}`;
    const { verdict } = await run({
      env: { MARK: mark },
      commands: ["sleep 600 &", "setsid sleep 600 &", "sleep 0.2"],
    });
    expect(verdict.reason).toBe("completed");
    await until(() => processesWith(mark).length === 0);
  });

  it("grows a job that ran out of memory until it fits, and no further than it may", async () => {
    const needs200MB = {
      commands: "dd if=/dev/zero bs=200M count=1 2>/dev/null | { sleep 1; cat > /dev/null; }",
      resources: { memory: "64MB" },
    };
    const sizes = ({ job }) =>
      job.attempts.map(({ reserved, verdict }) => [reserved.memoryBytes / 2 ** 20, verdict.reason]);
    const tooSmall = [
      [64, "oom_killed"],
      [128, "oom_killed"],
    ];

    expect(sizes(await run({ ...needs200MB, on_oom: { grow: 2, max: "512MB" } }))).toEqual([
      ...tooSmall,
      [256, "completed"],
    ]);
    const capped = await run({ ...needs200MB, on_oom: { grow: 2, max: "128MB" } });
    expect([sizes(capped), capped.verdict.reason]).toEqual([tooSmall, "oom_killed"]);
  });

  it("holds a job to its disk limit, and grows that when asked", async () => {
    const { job } = await run({
      commands: "head -c 30000000 /dev/zero > ./f",
      resources: { disk: "20MB" },
      on_disk_full: { max: "100MB" },
    });
    expect(job.attempts.map(({ diskLimitBytes, verdict }) => [diskLimitBytes / 2 ** 20, verdict.reason])).toEqual([
      [20, "disk_full"],
      [40, "completed"],
    ]);
  });

  it("counts files toward the disk limit that are too deep for a path, or not named in UTF-8", async () => {
    const write = (name) => `head -c 15000000 /dev/zero > ${name}`;
    const { verdict } = await run({
      commands: [deepFolders(write("bottom")), write("$(printf 'odd\\351')")],
      resources: { cpu: 0.1, memory: "128MB", disk: "20MB" },
    });
    expect(verdict.reason).toBe("disk_full");
  });

  it("says that a job never started when its program is missing", async () => {
    expect((await run({ entrypoint: "/no/such/program" })).verdict).toMatchObject({
      reason: "start_failed",
      phase: "create",
    });
  });

  it("keeps the exit code and the whole log of a job that ends while there is no shim", async () => {
    const { berth } = context;
    const mark = `mark-${crypto.randomUUID()}`;
    const id = await submit({ commands: ["echo start", `sh -c 'sleep 3; :' ${mark}`, "echo end", "exit 7"] });
    await berth.printed(id, "start");
    await berth.when(id, ({ state }) => state === "running");
    for (const pid of [berth.endpoint.pid, berth.shimPid]) process.kill(pid, "SIGKILL");
    await until(() => processesWith(`:\0${mark}`).length === 0);

    expect((await berth.cli("wait", id)).code).toBe(7);
    expect([await berth.stdout(id), (await berth.job(id)).attempts.length]).toEqual(["start\nend\n", 1]);
  });

  it("goes on with a running job under a new shim, with each line once and its limits kept", async () => {
    const { berth } = context;
    const id = await submit({
      commands: ["for n in $(seq 30); do echo $n; sleep 0.1; done", "tail /dev/zero || exit 1"],
    });
    await berth.printed(id, "3\n");
    // A shim that is asleep is not between reading a line from a pipe and storing it, where a kill would lose that line.
    const { shimPid } = berth;
    await until(() => /\) S /.test(readFileSync(`/proc/${shimPid}/stat`, "utf8")) && process.kill(shimPid, "SIGKILL"));

    expect((await berth.final(id)).verdict.reason).toBe("oom_killed");
    expect(await berth.stdout(id)).toBe(Array.from({ length: 30 }, (_, index) => `${index + 1}\n`).join(""));
  });
}
