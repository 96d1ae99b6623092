// The HTTP API, typed: a method for each route.

import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type {
  CheckList,
  JobPage,
  OfferList,
  OutcomePage,
  OutputList,
  Removal,
  SecretList,
  UploadTicket,
} from "../core/api/bodies.ts";
import type { FleetView } from "../core/api/fleet-view.ts";
import type { QueryOf } from "../core/api/routes.ts";
import type { UsageRow } from "../core/cost/report.ts";
import type { Archive } from "../core/files/archive.ts";
import type { FleetRequest } from "../core/host/ssh.ts";
import type { JobView } from "../core/job/job.ts";
import type { Access } from "../core/protocol/attach.ts";
import { coalesce, decodeFrames, type Frame, rawLog } from "../core/protocol/log-frames.ts";
import type { ScheduleView } from "../core/schedule/schedule.ts";
import type { AuditEntry } from "../core/team/audit.ts";
import type { TeamView } from "../core/team/team.ts";
import { SECOND } from "../core/units.ts";
import { Failure, UnknownRoute, UPGRADE_HINT, usageError } from "./failure.ts";
import { pathOf, Requests, type Transport } from "./requests.ts";

/** A job's id, the start of its id, its name, or its record. */
export type JobReference = string | { id: string };

export const idOf = (job: JobReference): string => (typeof job === "string" ? job : job.id);
const named = (job: JobReference) => ({ job: idOf(job) });

/** A job must match each that is given, and any one of the values in `state` or `reason`. */
export interface JobSelectors {
  /** A job's whole name. */
  name?: string;
  state?: string | string[];
  reason?: string | string[];
  owner?: string;
  team?: string;
  /** A map of labels, or each as KEY=VALUE, or as a KEY with any value. */
  label?: string | string[] | Record<string, string>;
  /** A duration, such as 7d. */
  since?: string;
  parent?: JobReference;
}

export interface RerunOptions {
  /** Run only the children that did not succeed. */
  failed?: boolean;
  /** Keys of a job file, which are laid over the old job's. */
  changes?: Record<string, unknown>;
  idempotencyKey?: string;
}

/** `isNew` is false if the idempotency key had made this job before. */
export interface Submitted {
  job: JobView;
  isNew: boolean;
}

export interface LogFrames {
  frames: Frame[];
  next: number;
  complete: boolean;
  pauseMs?: number;
  /** The job's host could not be read, so the log may go on beyond this page. */
  isBehind?: boolean;
  start?: number;
}

function selectorQuery(selectors: JobSelectors): Record<string, string> {
  const { name, state, reason, owner, team, label, since, parent } = selectors;
  const isMap = typeof label === "object" && !Array.isArray(label);
  const labels = isMap ? Object.entries(label).map((pair) => pair.join("=")) : label;
  const entries = Object.entries({
    name,
    state,
    reason,
    owner,
    team,
    label: labels,
    since,
    parent: parent && idOf(parent),
  });
  const given = entries.flatMap(([name, value]) => (value === undefined ? [] : [{ name, values: [value].flat() }]));
  // An empty value, as from a shell variable that is not set, must never come to mean every job.
  const empty = given.find(({ values }) => values.length === 0 || values.includes(""));
  if (empty) throw usageError(`The selector ${empty.name} is empty.`);
  return Object.fromEntries(given.map(({ name, values }) => [name, values.join(name === "label" ? "\n" : ",")]));
}

/** Reads a list page by page. Each page is asked for only when the one before it has been used. */
async function* pagesOf<Page extends { next: string | null }>(
  read: (cursor: string) => Promise<Page>,
  firstCursor = "",
): AsyncGenerator<Page> {
  for (let cursor: string | null = firstCursor; cursor !== null; ) {
    const page: Page = await read(cursor);
    yield page;
    cursor = page.next;
  }
}

export class Client {
  #requests: Requests;

  constructor(transport: Transport) {
    this.#requests = new Requests(transport, true);
  }

  /** When the control plane last served one of this client's requests, in epoch milliseconds. It is 0 until then. */
  get answeredAt(): number {
    return this.#requests.answeredAt;
  }

  /** Returns a client that gives up after a few quick tries, for a caller who will ask again anyway. */
  impatient(): Client {
    const client = new Client(this.#requests.transport);
    client.#requests = new Requests(this.#requests.transport, false);
    return client;
  }

  /** `job` is a job file's content. `options` may also be the idempotency key by itself. */
  async submit(job: unknown, options: string | { idempotencyKey?: string } = {}): Promise<JobView> {
    return (await this.submitOnce(job, typeof options === "string" ? options : options.idempotencyKey)).job;
  }

  submitOnce(job: unknown, idempotencyKey?: string): Promise<Submitted> {
    return this.#create(pathOf("POST /v1/jobs", {}), job, idempotencyKey);
  }

  async rerun(job: JobReference, options: RerunOptions = {}): Promise<JobView> {
    return (await this.rerunOnce(job, options)).job;
  }

  async rerunOnce(job: JobReference, { failed, changes, idempotencyKey }: RerunOptions = {}): Promise<Submitted> {
    return this.#create(pathOf("POST /v1/jobs/{job}/rerun", named(job)), { failed, changes }, idempotencyKey);
  }

  offers(job: unknown): Promise<OfferList> {
    return this.#requests.toRoute("POST /v1/offers", {}, { body: job });
  }

  job(job: JobReference): Promise<JobView> {
    return this.#requests.toRoute("GET /v1/jobs/{job}", named(job));
  }

  async jobPage({
    all,
    limit,
    cursor,
    ...given
  }: JobSelectors & { all?: boolean; limit?: number; cursor?: string }): Promise<JobPage> {
    const selectors = selectorQuery(given);
    const query = { ...selectors, all, cursor, limit: limit || undefined };
    const page = await this.#requests.toRoute("GET /v1/jobs", {}, { query });
    if (page.isSelected || Object.keys(selectors).length === 0) return page;
    throw new Failure(`This control plane is too old to know selectors. ${UPGRADE_HINT}`);
  }

  /** The unfinished jobs, all jobs if `which` is true, or those that its selectors choose. */
  jobs(which: boolean | (JobSelectors & { all?: boolean }) = false): AsyncGenerator<JobView> {
    return this.#jobsFrom("", typeof which === "boolean" ? { all: which } : which);
  }

  /** The children of an array that have been made so far, in the order of their indexes; or the jobs of a pipeline. */
  children(parent: JobReference, firstIndex = 0): AsyncGenerator<JobView> {
    return this.#jobsFrom(`children.${firstIndex}`, { parent });
  }

  /** What has become of an array's children, from the index `cursor` on. It reads no record of a child that has ended. */
  outcomePage(array: JobReference, cursor = 0): Promise<OutcomePage> {
    return this.#requests.toRoute("GET /v1/jobs/{job}/outcomes", named(array), { query: { cursor } });
  }

  /** With `live`, a running job's log is read to its very end, and `pauseMs` may say that the page has reached it. */
  logs(job: JobReference, attempt?: number, cursor = 0, live = false): Promise<LogFrames> {
    return this.logPage(job, { attempt, cursor, live });
  }

  async logPage(job: JobReference, query: Partial<QueryOf<"GET /v1/jobs/{job}/logs">>): Promise<LogFrames> {
    const path = pathOf("GET /v1/jobs/{job}/logs", named(job), query);
    return this.#requests.send(path, { headers: { accept: rawLog.type } }, async (response) => ({
      frames: coalesce(decodeFrames(Buffer.from(await response.arrayBuffer())).frames),
      next: Number(response.headers.get(rawLog.next)),
      complete: response.headers.get(rawLog.complete) === "true",
      pauseMs: Number(response.headers.get(rawLog.pauseMs)) || undefined,
      ...(response.headers.get(rawLog.isBehind) === "true" && { isBehind: true }),
      ...(query.before !== undefined && { start: Number(response.headers.get(rawLog.start)) }),
    }));
  }

  /** A name means the newest job of that name that has not ended, if there is one. */
  async stop(job: JobReference): Promise<JobView> {
    // A request that is repeated must not go on to the next job of the same name, so it is made with the job's id.
    const query = { preferUnfinished: true };
    const found =
      typeof job === "string" ? await this.#requests.toRoute("GET /v1/jobs/{job}", { job }, { query }) : job;
    return this.#requests.toRoute("POST /v1/jobs/{job}/stop", named(found));
  }

  /** Resolves when the job has been deleted. Its deletion goes on if the caller does not wait for that. */
  async remove(job: JobReference): Promise<Removal> {
    // A request that is repeated must not go on to the next job of the same name.
    const { id, name } = await this.job(job);
    const isGone = (error: unknown): Removal => {
      if (!(error instanceof Failure) || error instanceof UnknownRoute || error.status !== 404) throw error;
      return { id, name, isDone: true, isKeptForReruns: false };
    };
    for (let pauseMs = 20; ; pauseMs = Math.min(1.5 * pauseMs, 2 * SECOND)) {
      const removal = await this.#requests.toRoute("POST /v1/jobs/{job}/remove", { job: id }).catch(isGone);
      if (removal.isDone) return removal;
      await sleep(pauseMs);
    }
  }

  uploadTicket(archive: Archive): Promise<UploadTicket> {
    return this.#requests.toRoute("POST /v1/files", {}, { body: archive });
  }

  /** For an array, those of all its children, each with its `index`. For a pipeline, each also has its `step`. */
  async outputs(job: JobReference, attempt?: number): Promise<OutputList["outputs"]> {
    const outputs: OutputList["outputs"] = [];
    for (let cursor: OutputList["next"] = 0; typeof cursor === "number"; ) {
      const query = { attempt: attempt || undefined, cursor };
      const page: OutputList = await this.#requests.toRoute("GET /v1/jobs/{job}/outputs", named(job), { query });
      outputs.push(...page.outputs);
      cursor = page.next;
    }
    return outputs;
  }

  async outputUrl(
    job: JobReference,
    { path, attempt, index, step }: { path: string; attempt: number; index?: number; step?: string },
    part: number,
  ): Promise<string> {
    const query = { path, attempt, index, step, part };
    return (await this.#requests.toRoute("GET /v1/jobs/{job}/outputs/part", named(job), { query })).url;
  }

  /** Lets `publicKey` into the running job for a short while. */
  access(job: JobReference, publicKey: string): Promise<Access> {
    return this.#requests.toRoute("POST /v1/jobs/{job}/access", named(job), { body: { publicKey } });
  }

  /** `job` is the content of a job's or a pipeline's file that has a `schedule`. */
  applySchedule(job: unknown): Promise<ScheduleView & { isNew: boolean }> {
    return this.#requests.toRoute("POST /v1/schedules", {}, { body: job });
  }

  async schedules(): Promise<ScheduleView[]> {
    const schedules: ScheduleView[] = [];
    const read = (cursor: string) => this.#requests.toRoute("GET /v1/schedules", {}, { query: { cursor } });
    for await (const page of pagesOf(read)) schedules.push(...page.schedules);
    return schedules;
  }

  pauseSchedule(name: string): Promise<ScheduleView> {
    return this.#requests.toRoute("POST /v1/schedules/pause", {}, { body: { name } });
  }

  resumeSchedule(name: string): Promise<ScheduleView> {
    return this.#requests.toRoute("POST /v1/schedules/resume", {}, { body: { name } });
  }

  /** Makes a run now, unless the last has not ended. */
  async triggerSchedule(name: string, { idempotencyKey }: { idempotencyKey?: string } = {}): Promise<JobView> {
    return (await this.#create(pathOf("POST /v1/schedules/trigger", {}), { name }, idempotencyKey)).job;
  }

  removeSchedule(name: string): Promise<ScheduleView> {
    return this.#requests.toRoute("POST /v1/schedules/remove", {}, { body: { name } });
  }

  doctor(): Promise<CheckList> {
    return this.#requests.toRoute("GET /v1/doctor", {});
  }

  async secrets(): Promise<SecretList["secrets"]> {
    return (await this.#requests.toRoute("GET /v1/secrets", {})).secrets;
  }

  setSecret(name: string, value: string): Promise<{ name: string }> {
    return this.#requests.toRoute("PUT /v1/secrets/{name}", { name }, { body: { value } });
  }

  removeSecret(name: string): Promise<{ name: string }> {
    return this.#requests.toRoute("DELETE /v1/secrets/{name}", { name });
  }

  async fleets(): Promise<FleetView[]> {
    const fleets = new Map<string, FleetView>();
    const read = (cursor: string) => this.#requests.toRoute("GET /v1/fleets", {}, { query: { cursor } });
    for await (const page of pagesOf(read)) {
      // A fleet can run over the end of a page.
      for (const fleet of page.fleets)
        fleets.set(fleet.name, { ...fleet, hosts: [...(fleets.get(fleet.name)?.hosts ?? []), ...fleet.hosts] });
    }
    return [...fleets.values()];
  }

  /** For a cloud fleet, `request` is its file's content. */
  applyFleet(name: string, request: FleetRequest | { nodes: unknown }): Promise<FleetView> {
    return this.#requests.toRoute("PUT /v1/fleets/{name}", { name }, { body: request });
  }

  /** Here and in `removeFleet`, `name` is a fleet's or one host's. */
  drain(name: string, undo: boolean, reason?: string): Promise<FleetView> {
    return this.#requests.toRoute("POST /v1/fleets/{name}/drain", { name }, { query: { undo, reason } });
  }

  async removeFleet(name: string, force: boolean): Promise<FleetView> {
    // The request is repeated if its answer is lost. By then the fleet may be gone, and its name may stand for another fleet's host.
    const fleetOnly = (await this.fleets()).some((fleet) => fleet.name === name);
    return this.#requests.toRoute("DELETE /v1/fleets/{name}", { name }, { query: { force, fleetOnly } });
  }

  async teams(): Promise<TeamView[]> {
    return (await this.#requests.toRoute("GET /v1/teams", {})).teams;
  }

  /** `team` is a team file's content. */
  applyTeam(team: { name: string; [key: string]: unknown }): Promise<TeamView> {
    return this.#requests.toRoute("PUT /v1/teams/{name}", { name: team.name }, { body: team });
  }

  removeTeam(name: string): Promise<{ name: string }> {
    return this.#requests.toRoute("DELETE /v1/teams/{name}", { name });
  }

  /** `since` is a duration, such as 7d. `by` is owner, team, fleet, name, day or label:KEY. */
  async usage({ since, by, team }: { since?: string; by?: string; team?: string } = {}): Promise<UsageRow[]> {
    return (await this.#requests.toRoute("GET /v1/usage", {}, { query: { ...selectorQuery({ since, team }), by } }))
      .usage;
  }

  /** The newest entry comes first. */
  async *audit({ since }: { since?: string } = {}): AsyncGenerator<AuditEntry> {
    const query = selectorQuery({ since });
    const read = (cursor: string) => this.#requests.toRoute("GET /v1/audit", {}, { query: { ...query, cursor } });
    for await (const page of pagesOf(read)) yield* page.entries;
  }

  /** Sends a request to any route, such as one that is newer than this client, and returns the JSON of the answer. */
  async call<T>(method: string, path: string, body?: unknown, headers?: Record<string, string>): Promise<T> {
    return (await this.#requests.json<T>(method, path, body, headers)).answer;
  }

  async #create(path: string, body: unknown, given: string | undefined): Promise<Submitted> {
    const key = given ?? randomUUID();
    // A header carries only ASCII.
    const inHeader = /^[ -~]*$/.test(key) ? key : `sha256:${createHash("sha256").update(key).digest("hex")}`;
    const { answer, status } = await this.#requests.json<JobView>("POST", path, body, { "idempotency-key": inHeader });
    return { job: answer, isNew: given === undefined || status === 201 };
  }

  async *#jobsFrom(first: string, query: JobSelectors & { all?: boolean }): AsyncGenerator<JobView> {
    for await (const page of pagesOf((cursor) => this.jobPage({ ...query, cursor }), first)) yield* page.jobs;
  }
}
