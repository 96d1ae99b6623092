// Which team a submission belongs to, and what that team's rules make of it.
import { inputLimits } from "../limits.ts";
import { canonicalImage } from "../spec/image.ts";
import { type JobSpec, nodeCountOf } from "../spec/job-spec.ts";
import type { Work } from "../spec/pipeline-file.ts";
import type { Problem } from "../spec/problems.ts";
import type { Resources } from "../spec/resources.ts";
import { secretsIn } from "../spec/secrets.ts";
import { formatDuration, inWords, SECOND } from "../units.ts";
import { matchesAny } from "../wildcard.ts";
import { type Caller, decide, teamsOf } from "./access.ts";
import { type Amount, describeAmount, excessOver, times } from "./amount.ts";
import { DEFAULT_TEAM } from "./owner.ts";
import { findTeam, type Team } from "./team.ts";

/** `team` is absent for `default`, until that has been applied. */
export type Joined = { ok: true; team?: Team; work: Work } | { ok: false; problems: Problem[] };

/** Gives the work with its team's defaults, or else each rule that it breaks. */
export function joinTeam(caller: Caller, work: Work, teams: Team[]): Joined {
  const own = teamsOf(caller, teams);
  const name = work.spec.team ?? (own.length === 1 ? own[0] : undefined);
  const refuse = (message: string): Joined => ({ ok: false, problems: [{ path: ["team"], message }] });
  if (name === undefined) return refuse(`is required, since you are in ${inWords(own)}. Name one with --team.`);
  const team = findTeam(teams, name);
  const exists = !!team || name === DEFAULT_TEAM;
  if (!exists || decide(caller, "submit", { team: name }, teams) !== "allow") {
    // To anybody else, a private team and one that does not exist must look the same.
    const cause = caller.isAdmin ? `there is no team named ${name}` : `you are not in a team named ${name}`;
    return refuse(`${cause}. You are in ${inWords(own)}.`);
  }
  if (!team) return { ok: true, work };

  const { spec, steps } = work;
  const inStep = (step: JobSpec) =>
    [...brokenRules(team, step)].map(({ path, message }) => ({ path: ["jobs", step.name, ...path], message }));
  const problems = steps ? [...forbiddenSecrets(team, spec), ...steps.flatMap(inStep)] : [...brokenRules(team, spec)];
  if (problems.length > 0) return { ok: false, problems };
  const filled = (one: JobSpec) => withDefaultsOf(team, one);
  return { ok: true, team, work: steps ? { spec, steps: steps.map(filled) } : { spec: filled(spec) } };
}

function withDefaultsOf({ maxDurationSeconds, fleets }: Team, spec: JobSpec): JobSpec {
  const takesDuration = spec.maxDurationSeconds === undefined && maxDurationSeconds !== undefined;
  const takesFleets = spec.fleets.length === 0 && !!fleets && !fleets.includes("*");
  if (!takesDuration && !takesFleets) return spec;
  return {
    ...spec,
    ...(takesDuration && { maxDurationSeconds }),
    ...(takesFleets && { fleets }),
    teamDefaults: [...(takesDuration ? ["max_duration"] : []), ...(takesFleets ? ["fleets"] : [])],
  };
}

function* brokenRules(team: Team, spec: JobSpec): Generator<Problem> {
  const { name, maxPriority = Number.POSITIVE_INFINITY, maxDurationSeconds = Number.POSITIVE_INFINITY } = team;
  const overTheMost = (most: string | number) => `is more than the team ${name} allows, which is ${most}.`;
  if (spec.priority > maxPriority) yield { path: ["priority"], message: overTheMost(maxPriority) };
  if ((spec.maxDurationSeconds ?? 0) > maxDurationSeconds)
    yield { path: ["max_duration"], message: overTheMost(formatDuration(maxDurationSeconds * SECOND)) };

  const beyondLimit = whyBeyondLimits(team, times(leastAmountOf(spec.resources), nodeCountOf(spec)));
  if (isPaused(team))
    yield { path: ["team"], message: `the team ${team.name} is paused, because it has a limit of 0 jobs.` };
  else if (beyondLimit) yield { path: ["resources"], message: `${beyondLimit}.` };

  for (const fleet of spec.fleets.filter((one) => !allows(team.fleets, one)))
    yield { path: ["fleets"], message: mayNotUse(team, "fleets", `the fleet ${fleet}`) };
  if (spec.fleets.length === 0 && team.fleets?.length === 0)
    yield { path: ["fleets"], message: `the team ${name} may not use any fleet.` };
  if (spec.role !== undefined && !allows(team.roles, spec.role))
    yield { path: ["role"], message: mayNotUse(team, "roles", `the role ${spec.role}`) };
  const { image } = spec;
  if (team.images && !(image && [image, canonicalImage(image)].some((one) => allows(team.images, one))))
    yield {
      path: ["image"],
      message: mayNotUse(team, "images", image ? `the image ${image}` : "a job that names no image"),
    };
  yield* forbiddenSecrets(team, spec);
}

function* forbiddenSecrets(team: Team, { env, registryAuth, notify = [] }: JobSpec): Generator<Problem> {
  const texts = {
    env: Object.values(env),
    registry_auth: Object.values(registryAuth ?? {}),
    notify: notify.map(({ url }) => url),
  };
  for (const [key, values] of Object.entries(texts)) {
    for (const secret of secretsIn(...values).filter((one) => !allows(team.secrets, one)))
      yield { path: [key], message: mayNotUse(team, "secrets", `the secret ${secret}`) };
  }
}

const allows = (patterns: string[] | undefined, name: string) => !patterns || matchesAny(patterns, name);

export const mayUseSecretsIn = (team: Team | undefined, text: string): boolean =>
  secretsIn(text).every((secret) => allows(team?.secrets, secret));

function mayNotUse(team: Team, rule: "fleets" | "secrets" | "roles" | "images", what: string): string {
  const allowed = team[rule]?.length ? `Its ${rule} are ${inWords(team[rule])}.` : `It may not use any ${rule}.`;
  return `the team ${team.name} may not use ${what}. ${allowed}`;
}

/** The least that a job can run with. What it leaves unstated is cut down to its team's limits. */
export const leastAmountOf = ({ cpus, memoryBytes, gpu }: Resources): Amount => ({
  cpus: cpus.min || inputLimits.minCpus,
  memoryBytes: Math.max(memoryBytes.min ?? 0, inputLimits.minMemoryBytes),
  gpus: gpu ? (gpu.count.min ?? 1) : 0,
  jobs: 1,
});

export const isPaused = ({ limits, memberLimits }: Team): boolean => limits.jobs === 0 || memberLimits.jobs === 0;

/** Why a job that needs this much would pass a limit even if its team held nothing else. */
export function whyBeyondLimits({ name, limits, memberLimits }: Team, need: Amount): string | undefined {
  const scopes = { [`each member of the team ${name}`]: memberLimits, [`the team ${name}`]: limits };
  for (const [holder, most] of Object.entries(scopes)) {
    const measure = excessOver(need, most);
    if (!measure) continue;
    const limit = `${holder} may use at most ${describeAmount(measure, most[measure] ?? 0)}`;
    return measure === "jobs" ? limit : `the job needs ${describeAmount(measure, need[measure])}, and ${limit}`;
  }
  return undefined;
}
