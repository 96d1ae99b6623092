// Teams, usage, the audit log and draining, through the built CLI in local mode.
import { userInfo } from "node:os";
import { parse } from "csv-parse/sync";
import { afterAll, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { mostAtOnce } from "../support/fleet-bed.ts";

const berth = new Berth();
afterAll(() => berth.stop());

const small = { resources: { cpu: 0.1, memory: "64MB" } };
const apply = (team) => berth.cli("apply", "-f", berth.file({ type: "team", ...team }));

it("applies a team as Windows saves it, and says where a bad one is wrong", async () => {
  const good = `\uFEFFtype: team\r\nname: vision\r\nmembers: [${userInfo().username}, 007]\r\nlimits: { jobs: 2, memory: 1gb }\r\n`;
  const { stdout, stderr } = await berth.cli("apply", "-f", berth.file(good));
  expect(stdout).toMatch(/vision +1 +0 \/ 2 +0 +0 \/ 1 GiB .*007/);
  expect(stderr).toContain("berth: Applied the team vision.\n");
  expect(await berth.cli("check", berth.file("type: team\nlimits:\n  cpus: 2\n", "bad.yml"))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('bad.yml:3: limits.cpus: unknown key. The nearest is "cpu"'),
  });
  expect((await berth.cli("check", berth.file("type: team\nsecrets:\n"))).stderr).toContain("To allow none, write []");
});

it("runs an array within its team's limit, and refuses a job that could never be", async () => {
  const { job } = await berth.run({
    name: "=1+1",
    array: 5,
    commands: "sleep 0.4",
    labels: { project: "x" },
    ...small,
  });
  const children = await berth.json("ps", "--parent", job.id);
  expect([job.team, children.map(({ team }) => team), mostAtOnce(children)]).toEqual([
    "vision",
    Array(5).fill("vision"),
    2,
  ]);
  expect(await berth.cli("run", "--memory", "2GB", "--", "true")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("the team vision may use at most 1 GiB of memory"),
  });
});

it("holds a job while its budget is used up, and starts it when the budget is raised", async () => {
  await apply({ name: "poor", budget: { monthly: 0 } });
  const { id } = await berth.json("run", "-d", "--team", "poor", "--cpu", "0.1", "--", "exit 1");
  await berth.when(id, ({ waiting }) => waiting?.reason === "budget");
  expect((await berth.json("ps", "--team", "poor")).map((job) => job.id)).toEqual([id]);
  await apply({ name: "poor", budget: { monthly: 10 } });
  expect((await berth.final(id)).verdict.reason).toBe("exit_nonzero");
  expect((await berth.json("rerun", id)).team).toBe("poor");
});

it("still has a removed array in its usage and in the audit log, and keeps a name from becoming a formula", async () => {
  const { id } = await berth.json("rm", "=1+1");
  const jobsBy = async (by) =>
    Object.fromEntries((await berth.json("usage", "--by", by)).map(({ key, jobs }) => [key, jobs]));
  expect([await jobsBy("team"), await jobsBy("label:project")]).toEqual([
    { vision: 5, poor: 2 },
    { x: 5, "(none)": 2 },
  ]);
  const [row] = parse((await berth.cli("usage", "--by", "name", "--team", "vision", "--csv")).stdout, {
    columns: true,
    bom: true,
  });
  expect(row).toMatchObject({ key: "'=1+1", jobs: "5", cost: "0" });
  expect(Number(row.cpuHours)).toBeGreaterThan((5 * 0.1 * 0.4) / 3600);
  expect((await berth.json("audit")).flatMap(({ subject, action }) => (subject === id ? action : []))).toEqual([
    "remove",
    "submit",
  ]);
  expect((await berth.cli("usage", "--by", "colour")).stderr).toContain("--by: must be owner, team");
});

it("says so when --team names no team, and otherwise only that nothing matches", async () => {
  const warning = 'berth: There is no team named "vison", or it is private. To list the teams: berth team ls\n';
  for (const command of ["ps", "wait", "stop", "rm", "usage"])
    expect(await berth.cli(command, "--team", "vison"), command).toMatchObject({ code: 0, stderr: warning });
  expect(await berth.json("ps", "--team", "vison")).toEqual([]);
  for (const team of ["vision", "default"])
    expect(await berth.cli("ps", "--team", team)).toMatchObject({ stdout: "No job matches.\n", stderr: "" });
});

it("drains a host, waits for its job, and shows the reason to whoever waits for that host", async () => {
  const running = await berth.submit({
    commands: `echo up; until [ -e ${berth.folder}/go ]; do sleep 0.1; done`,
    ...small,
  });
  await berth.printed(running, "up");
  const draining = berth.spawn(["fleet", "drain", "local", "--wait", "--reason", "new disks"]);
  await expect.poll(() => draining.output().stderr).toContain("draining: new disks");
  const waiting = await berth.submit({ commands: "true", ...small });
  await berth.when(waiting, (job) => job.waiting?.message.includes("it has been drained (new disks)"));
  expect(draining.child.exitCode).toBe(null);
  berth.file("", "go");
  expect((await draining.done).stdout).toMatch(/local +drained .*new disks/);
  expect((await berth.json("fleet", "drain", "local", "--undo")).hosts[0].reason).toBe(null);
  expect((await berth.final(waiting)).state).toBe("succeeded");
});

it("removes a team, after which its members' jobs are in default", async () => {
  await berth.cli("team", "rm", "vision");
  expect([
    (await berth.json("team", "ls")).map(({ name }) => name),
    (await berth.run({ commands: "true" })).job.team,
  ]).toEqual([["poor"], "default"]);
});

it("says that a team is paused, and not that a job's resources are too large", async () => {
  await apply({ name: "paused", limits: { jobs: 0 } });
  expect(await berth.cli("run", "--team", "paused", "--", "true")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("team: the team paused is paused, because it has a limit of 0 jobs."),
  });
});

it("says how to rerun the failures of a team that has been removed, and that way works", async () => {
  await apply({ name: "gone" });
  const { job } = await berth.run({ team: "gone", array: 2, commands: "test $BERTH_INDEX = 0", ...small });
  await berth.cli("team", "rm", "gone");
  const { stderr } = await berth.cli("rerun", job.id, "--failed", "--team", "default");
  expect(stderr).toMatch(/is private or has been removed.* apply again\./);
  await apply({ name: "gone" });
  expect((await berth.json("rerun", job.id, "--failed")).children.total).toBe(1);
});
