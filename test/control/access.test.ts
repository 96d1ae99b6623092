// Every route, called by each kind of caller, about the job and the schedule of a private team.
import { expect, it } from "vitest";
import { runTask } from "../../control/jobs/task.ts";
import { advanceSchedule } from "../../control/schedules/advance.ts";
import { routes } from "../../core/api/routes.ts";
import { DAY } from "../../core/units.ts";
import { Plane } from "../support/plane.ts";

const JOB = { name: "hush", commands: "true", env: { TOKEN: "a token" }, resources: { cpu: 0.1, memory: "64MB" } };
const CLOSED = { members: ["owner", "member"], private: true };
const SCHEDULE = { ...JOB, name: "nightly-hush", team: "closed", schedule: "0 2 * * *" };

async function start() {
  const plane = await Plane.start();
  const call = async (caller, method, path, body) => {
    const answer = await plane.api.request(path, {
      method,
      body: JSON.stringify(body),
      headers: { "x-caller": caller },
    });
    return { status: answer.status, body: await answer.json() };
  };
  await call("admin", "PUT", "/v1/teams/closed", CLOSED);
  const { id } = (await call("owner", "POST", "/v1/jobs", JOB)).body;
  await call("owner", "POST", "/v1/schedules", SCHEDULE);
  await plane.deliver(id);
  return { plane, call, id };
}

const ofSchedule = { name: SCHEDULE.name };
const [VIEWERS, OWNERS, ADMINS, ANYONE] = ["404 yes yes", "404 403 yes", "403 403 403", "yes yes yes"];

/** What an outsider, a member and the owner get, and the request's body and query. An admin gets through every route. */
const EXPECTED = {
  "POST /v1/jobs": ["403 yes yes", { commands: "true", team: "closed" }],
  "POST /v1/offers": ["403 yes yes", { ...JOB, team: "closed" }],
  "GET /v1/jobs": [ANYONE, undefined, "?all=true"],
  "GET /v1/jobs/{job}": [VIEWERS],
  "GET /v1/jobs/{job}/outcomes": [VIEWERS],
  "GET /v1/jobs/{job}/logs": [VIEWERS],
  "GET /v1/jobs/{job}/outputs": [VIEWERS],
  "GET /v1/jobs/{job}/outputs/part": [VIEWERS, undefined, "?path=out&part=0"],
  "POST /v1/jobs/{job}/rerun": [OWNERS, {}],
  "POST /v1/jobs/{job}/access": [OWNERS, { publicKey: "ssh-ed25519 AAAA" }],
  "POST /v1/jobs/{job}/stop": [OWNERS],
  "POST /v1/jobs/{job}/remove": [OWNERS],
  "POST /v1/files": [ANYONE, { sha256: "0".repeat(64), bytes: 1 }],
  "GET /v1/schedules": [ANYONE],
  "POST /v1/schedules/pause": [OWNERS, ofSchedule],
  "POST /v1/schedules/resume": [OWNERS, ofSchedule],
  "POST /v1/schedules/trigger": [OWNERS, ofSchedule],
  "POST /v1/schedules": ["403 403 yes", { ...SCHEDULE, team: undefined }],
  "POST /v1/schedules/remove": [OWNERS, ofSchedule],
  "GET /v1/secrets": [ANYONE],
  "PUT /v1/secrets/{name}": [ADMINS, { value: "a secret's value" }],
  "DELETE /v1/secrets/{name}": [ADMINS],
  "GET /v1/fleets": [ANYONE],
  "PUT /v1/fleets/{name}": [ADMINS, { nodes: 1 }],
  "POST /v1/fleets/{name}/drain": [ADMINS],
  "DELETE /v1/fleets/{name}": [ADMINS],
  "GET /v1/teams": [ANYONE],
  "PUT /v1/teams/{name}": [ADMINS, {}],
  "DELETE /v1/teams/{name}": [ADMINS],
  "GET /v1/usage": [ANYONE, undefined, "?by=name"],
  "GET /v1/audit": [ADMINS],
  "GET /v1/doctor": [ANYONE],
  "GET /v1/openapi.json": [ANYONE],
};

it("has a rule here for every route that takes a caller", () => {
  const keys = Object.keys(routes).filter((key) => routes[key].action !== "token");
  expect(Object.keys(EXPECTED).sort()).toEqual(keys.sort());
});

it("lets each caller through the routes that are for them, and shows an outsider nothing of a private team", async () => {
  const { call, id } = await start();
  for (const [key, [expected, body, query = ""]] of Object.entries(EXPECTED)) {
    const [method, path] = key.replace("{job}", id).replace("{name}", "other").split(" ");
    const outcomes = [];
    for (const caller of ["outsider", "member", "owner", "admin"]) {
      await call("owner", "POST", "/v1/schedules", SCHEDULE);
      const answer = await call(caller, method, path + query, body);
      const isHidden = /^(No job has|There is no schedule)/.test(answer.body.detail);
      outcomes.push(isHidden || answer.status === 403 || answer.status >= 500 ? answer.status : "yes");
      // An error may repeat what the request itself has said.
      const isLeak = (word) =>
        JSON.stringify(answer.body).includes(word) && !JSON.stringify([path, body]).includes(word);
      if (caller === "outsider" && !key.includes("openapi"))
        expect([id, "hush", "closed", "owner"].filter(isLeak), key).toEqual([]);
      if (caller === "member") expect(isLeak(JOB.env.TOKEN), key).toBe(false);
      // An admin who applies a schedule takes it over.
      if (key === "POST /v1/schedules" && caller === "admin")
        await call(caller, "POST", "/v1/schedules/remove", ofSchedule);
    }
    expect(outcomes.join(" "), key).toBe(`${expected} yes`);
  }
});

it("shows a member the job in lists, on its host and in usage", async () => {
  const { call, id } = await start();
  for (const [path, word] of [
    ["jobs?team=closed", id],
    ["fleets", id],
    ["usage?by=name", "hush"],
    ["schedules", "hush"],
    ["teams", "closed"],
  ])
    expect(JSON.stringify((await call("member", "GET", `/v1/${path}`)).body), path).toContain(word);
});

it("does not let the length of a list show which labels a hidden job has", async () => {
  const { call } = await start();
  const labels = { customer: "acme" };
  await call("owner", "POST", "/v1/jobs", { ...JOB, labels });
  const own = [];
  for (const customer of ["acme", "other"])
    own.push((await call("outsider", "POST", "/v1/jobs", { commands: "true", labels: { customer } })).body.id);
  const pageOf = async (customer) => {
    const { jobs, next } = (await call("outsider", "GET", `/v1/jobs?label=customer=${customer}&limit=1`)).body;
    return [jobs.map(({ id }) => id), next];
  };
  expect([await pageOf("acme"), await pageOf("other")]).toEqual(own.map((id) => [[id], null]));
});

it("hides the job by its name, by the start of its id, and as a dependency", async () => {
  const { call, id } = await start();
  const own = (await call("outsider", "POST", "/v1/jobs", { commands: "true" })).body;
  expect((await call("outsider", "GET", "/v1/jobs/hush")).status).toBe(404);
  expect((await call("outsider", "GET", `/v1/jobs/${id.slice(0, 4)}`)).body.id).toBe(own.id);

  await call("admin", "PUT", "/v1/teams/open", { members: ["member"] });
  const dependant = (caller, team) => call(caller, "POST", "/v1/jobs", { commands: "true", team, depends_on: [id] });
  expect([
    await dependant("outsider"),
    await dependant("member", "open"),
    await dependant("member", "closed"),
  ]).toMatchObject([
    { status: 400, body: { detail: expect.stringContaining("No job has") } },
    { status: 403, body: { detail: expect.stringContaining("private team") } },
    { status: 201 },
  ]);
});

it("holds a rerun, a schedule's run and a state machine's task to the rules of that day", async () => {
  const { plane, call, id } = await start();
  const stateMachine = "arn:aws:states:us-east-1:123456789012:stateMachine:theirs";
  const task = (job) => runTask(plane.services, { token: crypto.randomUUID(), stateMachine, job });
  await expect(task({ ...JOB, team: "closed" })).rejects.toMatchObject({ name: "invalid_job" });
  await call("admin", "PUT", "/v1/teams/closed", { ...CLOSED, members: ["owner", "arn:aws:states:*:theirs"] });
  expect((await plane.job((await task(JOB)).id)).team).toBe("closed");
  expect((await call("admin", "POST", `/v1/jobs/${id}/rerun`, {})).body).toMatchObject({
    team: "closed",
    owner: "owner",
  });

  await call("admin", "PUT", "/v1/teams/closed", { ...CLOSED, limits: { cpu: 0.05 } });
  expect((await call("owner", "POST", `/v1/jobs/${id}/rerun`, {})).status).toBe(403);
  plane.skewMs = DAY;
  await advanceSchedule(plane.services, SCHEDULE.name);
  const [{ last }] = (await call("owner", "GET", "/v1/schedules")).body.schedules;
  expect(last.verdict).toMatchObject({ reason: "start_failed", message: expect.stringContaining("at most 0.05 CPUs") });
  expect((await call("outsider", "GET", `/v1/jobs/${last.id}`)).status).toBe(404);
});

it("keeps a schedule in its team when its owner joins another, and gives a rerun the team's new defaults", async () => {
  const { call } = await start();
  await call("admin", "PUT", "/v1/teams/closed", { ...CLOSED, max_duration: 600 });
  await call("owner", "POST", "/v1/schedules", { ...SCHEDULE, team: undefined });
  await call("admin", "PUT", "/v1/teams/open", { members: ["owner"] });
  const run = (await call("owner", "POST", "/v1/schedules/trigger", ofSchedule)).body;
  await call("admin", "PUT", "/v1/teams/closed", { ...CLOSED, max_duration: 300 });
  expect([run, (await call("owner", "POST", `/v1/jobs/${run.id}/rerun`, {})).body]).toMatchObject(
    [600, 300].map((maxDurationSeconds) => ({ team: "closed", verdict: null, spec: { maxDurationSeconds } })),
  );
});

it("answers a repeat of an accepted submission with its job, though the rules have changed since", async () => {
  const { plane, call } = await start();
  const submit = () => plane.post({ ...JOB, priority: 9 }, { "x-caller": "owner", "idempotency-key": "k" });
  const { id } = await (await submit()).json();
  await call("admin", "PUT", "/v1/teams/closed", { ...CLOSED, max_priority: 0 });
  expect(await (await submit()).json()).toMatchObject({ id });
});

it("has who did what in the audit log, with refusals, in pages, and with no secret's value", async () => {
  const { plane, call, id } = await start();
  for (let count = 0; count < 60; count++) {
    plane.skewMs += 2;
    await call("other", "POST", "/v1/jobs", { commands: "true" });
    await call("other", "POST", "/v1/fleets/local/drain");
  }
  const requests = [
    ["admin", "PUT", "/v1/secrets/db", { value: "a secret's value" }],
    ["member", "POST", `/v1/jobs/${id}/stop`],
    ["owner", "POST", `/v1/jobs/${id}/access`, { publicKey: "ssh-ed25519 AAAA" }],
    ["owner", "POST", `/v1/jobs/${id}/stop`],
    ["other", "POST", "/v1/jobs", { ...JOB, team: "closed" }],
  ];
  for (const request of requests) {
    plane.skewMs += 2;
    await call(...request);
  }
  const first = (await call("admin", "GET", "/v1/audit")).body;
  const second = (await call("admin", "GET", `/v1/audit?cursor=${first.next}`)).body;
  const entries = [...first.entries, ...second.entries];
  expect(
    entries.slice(0, 5).map(({ caller, action, subject, refused }) => [caller, action, subject, !!refused]),
  ).toEqual([
    ["other", "submit", "hush", true],
    ["owner", "stop", id, false],
    ["owner", "attach", id, true],
    ["member", "stop", id, true],
    ["admin", "secret.set", "db", false],
  ]);
  expect([entries.length, second.next, JSON.stringify(entries).includes("secret's value")]).toEqual([128, null, false]);
});
