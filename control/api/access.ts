// What one caller may do, for the length of one request. core/team/access.ts decides, and this words the refusals and
// keeps the audit log.
import { ulid } from "ulid";
import type { Readable } from "../../core/job/digests.ts";
import type { Job, JobView } from "../../core/job/job.ts";
import { viewOf } from "../../core/job/view.ts";
import { inputLimits } from "../../core/limits.ts";
import { HIDDEN } from "../../core/spec/secrets.ts";
import { type Action, type Caller, decide, RULES, type Subject } from "../../core/team/access.ts";
import { DEFAULT_TEAM } from "../../core/team/owner.ts";
import type { Team } from "../../core/team/team.ts";
import { isoTime } from "../../core/units.ts";
import type { Services } from "../ports/services.ts";
import { noteRefused, storeAuditEntry } from "../teams/audit.ts";
import { ApiError } from "./problem.ts";

/** The audit log knows a job by its id, and anything else by its name. */
type Named = Subject & { name: string; id?: string };

const VERBS: Partial<Record<Action, string>> = { attach: "enter", "schedule.apply": "change" };

export class Access {
  readonly caller: Caller;
  readonly teams: Team[];
  readonly #services: Services;

  static async of(services: Services, caller: Caller): Promise<Access> {
    return new Access(services, caller, await services.teams.all());
  }

  constructor(services: Services, caller: Caller, teams: Team[]) {
    this.#services = services;
    this.caller = caller;
    this.teams = teams;
  }

  allows(action: Action, subject: Subject): boolean {
    return decide(this.caller, action, subject, this.teams) === "allow";
  }

  /** It is absent for an admin, who may read every job. */
  get readable(): Readable | undefined {
    if (this.caller.isAdmin) return undefined;
    const teams = [DEFAULT_TEAM, ...this.teams.map(({ name }) => name)].filter((team) => this.allows("read", { team }));
    return { owner: this.caller.name, teams };
  }

  /** Throws unless the caller may do this. A refusal goes into the audit log. */
  async require(action: Action, subject: Named): Promise<void> {
    const permission = decide(this.caller, action, subject, this.teams);
    if (permission === "allow") return;
    const verb = VERBS[action] ?? action.replace("schedule.", "");
    const ofOwner = `${subject.name} belongs to ${subject.owner}. Only they or an admin, with --admin, may ${verb} it.`;
    const ofAdmin = "Only an admin may do that. Admins call the same route under /admin.";
    const message =
      permission === "hide" ? `The name ${subject.name} is taken.` : RULES[action] === "admin" ? ofAdmin : ofOwner;
    await this.refuse(action, subject, new ApiError(403, message));
  }

  async refuse(action: Action, subject: Named, refusal: ApiError): Promise<never> {
    await this.#note(action, subject, { refused: refusal.message });
    throw refusal;
  }

  /**
   * Does `work` if the caller may. The audit log has it first, so that no crash can leave a change with no entry. If `work`
   * turns the request down, the entry says so.
   */
  async perform<Result>(action: Action, subject: Named, work: () => Promise<Result>, detail?: string): Promise<Result> {
    await this.require(action, subject);
    const id = await this.#note(action, subject, detail ? { detail } : {});
    return work().catch(async (error) => {
      if (error instanceof ApiError) await noteRefused(this.#services, id, error.message);
      throw error;
    });
  }

  /** Those who may not read a job's variables see their names, and not their values. */
  viewOf(job: Job): JobView {
    const view = viewOf(job, this.#services.clock.now());
    return this.allows("readVariables", job) ? view : withoutVariables(view);
  }

  async #note(
    action: Action,
    { id: jobId, name }: Named,
    rest: { refused?: string; detail?: string },
  ): Promise<string> {
    const now = this.#services.clock.now();
    const id = ulid(now);
    const subject = jobId ?? name.slice(0, inputLimits.referenceLength);
    const entry = { at: isoTime(now), caller: this.caller.name, action, subject, detail: jobId && name, ...rest };
    await storeAuditEntry(this.#services, id, entry);
    return id;
  }
}

function withoutVariables(view: JobView): JobView {
  const { spec, variables } = view;
  const each = spec.array?.each && { ...spec.array.each, items: undefined };
  const array = spec.array && {
    ...spec.array,
    each,
    matrix: spec.array.matrix?.map(({ name }) => ({ name, values: [] })),
  };
  return {
    ...view,
    variables: variables && withoutValues(variables),
    spec: { ...spec, env: withoutValues(spec.env), array },
  };
}

const withoutValues = (variables: Record<string, string>) =>
  Object.fromEntries(Object.keys(variables).map((name) => [name, HIDDEN]));
