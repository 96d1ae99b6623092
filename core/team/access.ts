// Who may do what. Every way into Berth asks `decide`, and nothing else grants or refuses anything.
import { matchesAny } from "../wildcard.ts";
import { DEFAULT_TEAM, shortOwner } from "./owner.ts";
import { findTeam, type Team, teamNameOf } from "./team.ts";

export interface Caller {
  /** What a job's `owner` is set to. */
  name: string;
  /** The whole ARN, which may end in a session name that `name` leaves out. */
  arn?: string;
  isAdmin: boolean;
}

/**
 * Whom each action is for, apart from admins. A `viewer` is whoever the subject's team shows its jobs to, and a `member` is
 * one of that team. The actions that change something go into the audit log under these names.
 */
export const RULES = {
  /** For a route that has no subject. If it lists things, each of them must pass `read`. */
  browse: "anyone",
  read: "viewer",
  dependOn: "viewer",
  submit: "member",
  readVariables: "owner",
  stop: "owner",
  rerun: "owner",
  remove: "owner",
  attach: "owner",
  "schedule.apply": "owner",
  "schedule.pause": "owner",
  "schedule.resume": "owner",
  "schedule.trigger": "owner",
  "schedule.remove": "owner",
  "fleet.apply": "admin",
  "fleet.drain": "admin",
  "fleet.remove": "admin",
  "team.apply": "admin",
  "team.remove": "admin",
  "secret.set": "admin",
  "secret.remove": "admin",
  "audit.read": "admin",
} as const;
export type Action = keyof typeof RULES;

/** What an action is done to: a job, a schedule, a reservation, or a team as a whole. */
export interface Subject {
  owner?: string;
  team?: string;
  /** For `dependOn`: the team of the job that would depend on this one. */
  dependantTeam?: string;
}

/** `hide` refuses too, and the caller must not learn that the subject exists. */
export type Permission = "allow" | "refuse" | "hide";

export function decide(caller: Caller, action: Action, subject: Subject, teams: Team[]): Permission {
  const rule = RULES[action];
  if (rule === "anyone") return "allow";
  if (rule === "admin") return caller.isAdmin ? "allow" : "refuse";

  const name = teamNameOf(subject);
  // A team that has been removed may have been private.
  const isPrivate = findTeam(teams, name)?.private ?? name !== DEFAULT_TEAM;
  const isOwner = caller.isAdmin || caller.name === subject.owner;
  const isMember = () => caller.isAdmin || teamsOf(caller, teams).includes(name);
  if (isPrivate && !isOwner && !isMember()) return "hide";
  // The dependant's record would show this job's name and ending to the other team.
  if (action === "dependOn" && isPrivate && subject.dependantTeam !== name) return "refuse";
  return rule === "viewer" || (rule === "member" ? isMember() : isOwner) ? "allow" : "refuse";
}

/** The names of the teams that the caller is in. There is always at least one. */
export function teamsOf({ name, arn = name }: Caller, teams: Team[]): string[] {
  const identities = [...new Set([arn, name, shortOwner(name)])];
  const own = teams.filter(({ members }) => identities.some((identity) => matchesAny(members, identity)));
  return own.length > 0 ? own.map((team) => team.name) : [DEFAULT_TEAM];
}
