// A team's record, and the one item that holds every team, so that a request or a dispatch pass needs only one read.
import * as z from "zod";
import { amount } from "./amount.ts";
import { DEFAULT_TEAM } from "./owner.ts";

/** Each `*` in a pattern stands for any characters. A list that is absent allows everything. */
const patterns = z.array(z.string());

export const team = z.object({
  name: z.string(),
  members: patterns,
  weight: z.number(),
  /** The most that the team, and each of its members, may hold at once. */
  limits: amount.partial(),
  memberLimits: amount.partial(),
  maxDurationSeconds: z.number().optional(),
  maxPriority: z.number().optional(),
  /** In dollars, for each calendar month in UTC. */
  budget: z.object({ monthly: z.number() }).optional(),
  fleets: patterns.optional(),
  secrets: patterns.optional(),
  roles: patterns.optional(),
  images: patterns.optional(),
  private: z.boolean(),
  /** The team comes from the construct's `teams`, so only a deploy changes it. */
  isDeclared: z.boolean().optional(),
});
export type Team = z.infer<typeof team>;

/** A team as the API shows it. `spent` is this month's dollars, and is null for a team with no budget. */
export const teamView = team.extend({ held: amount, spent: z.number().nullable() });
export type TeamView = z.infer<typeof teamView>;

export const teamList = z.object({ format: z.literal(1), revision: z.number(), teams: z.array(team) });
export type TeamList = z.infer<typeof teamList>;

/** A job, a schedule or a reservation names its team only if that team had been applied. */
export const teamNameOf = ({ team: name }: { team?: string }): string => name ?? DEFAULT_TEAM;

export const findTeam = (teams: Team[], name: string): Team | undefined => teams.find((one) => one.name === name);

export const hasLimits = ({ limits, memberLimits }: Team): boolean =>
  [...Object.values(limits), ...Object.values(memberLimits)].some((most) => most !== undefined);

export const withTeam = (teams: Team[], applied: Team): Team[] =>
  [...teams.filter(({ name }) => name !== applied.name), applied].sort((a, b) => a.name.localeCompare(b.name));

/** A deploy's teams take the place of the last deploy's, and of any of the same names that an admin has applied. */
export const withDeclaredTeams = (teams: Team[], declared: Team[]): Team[] =>
  declared
    .map((one) => ({ ...one, isDeclared: true }))
    .reduce(
      withTeam,
      teams.filter(({ isDeclared }) => !isDeclared),
    );
