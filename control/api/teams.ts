// The routes that apply, list and remove teams, and those that say what was spent and who did what.

import { usageReport } from "../../core/cost/report.ts";
import { inputLimits } from "../../core/limits.ts";
import { monthOf } from "../../core/team/budget.ts";
import { reservedByTeam } from "../../core/team/holds.ts";
import { findTeam, type Team, type TeamView, teamView, withTeam } from "../../core/team/team.ts";
import { counted } from "../../core/units.ts";
import { readDays } from "../costs/read.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { readHosts } from "../queue/read-hosts.ts";
import { readAudit } from "../teams/audit.ts";
import { measureSpending } from "../teams/budgets.ts";
import { skipUnreadable } from "../unreadable.ts";
import { requireStorable, requireUpgraded } from "./admission.ts";
import { ApiError } from "./problem.ts";
import { type Api, serve } from "./router.ts";

export function addTeamRoutes(api: Api, services: Services): void {
  const { clock } = services;

  serve(api, "GET /v1/teams", async ({ access, reply }) => {
    const shown = access.teams.filter(({ name }) => access.allows("read", { team: name }));
    return reply({ teams: await inParallel(shown, await viewer(services)) });
  });

  serve(api, "PUT /v1/teams/{name}", async ({ body: team, access, reply }) => {
    await access.perform("team.apply", { name: team.name }, () => applyTeam(services, team, access.teams));
    return reply(await (await viewer(services))(team));
  });

  serve(api, "DELETE /v1/teams/{name}", async ({ params: { name }, access, reply }) => {
    await access.perform("team.remove", { name }, () => removeTeam(services, name, access.teams));
    return reply({ name });
  });

  serve(api, "GET /v1/usage", async ({ query, access, reply }) => {
    const days = await readDays(services, clock.now() - query.since, query.by);
    const shows = (team?: string) => (query.team ?? team) === team && (!team || access.allows("read", { team }));
    return reply({ usage: usageReport(days, query.by, shows) });
  });

  serve(api, "GET /v1/audit", async ({ query, reply }) => reply(await readAudit(services, query)));
}

async function applyTeam(services: Services, team: Team, known: Team[]): Promise<void> {
  // The functions of format 1 know no limits.
  await requireUpgraded(services, "Teams");
  // This is checked early too, because the next step writes the team's spending against the new budget.
  requireNotDeclared(findTeam(known, team.name));
  // A team that is over its new budget must not start jobs until the next sweep finds that out.
  await measureSpending(services, [team]);
  await services.teams.change((before) => {
    requireNotDeclared(findTeam(before, team.name));
    const after = withTeam(before, team);
    if (after.length > inputLimits.teams)
      throw new ApiError(409, `There are ${counted(inputLimits.teams, "team")} already, which is the limit.`);
    requireStorable("The list of all teams", after, "Use patterns in place of long lists.");
    return after;
  });
  await services.queues.dispatch({});
}

async function removeTeam({ teams, queues }: Services, name: string, known: Team[]): Promise<void> {
  if (!findTeam(known, name)) throw new ApiError(404, `There is no team named ${name}.`);
  await teams.change((before) => {
    requireNotDeclared(findTeam(before, name));
    return before.filter((team) => team.name !== name);
  });
  await queues.dispatch({});
}

function requireNotDeclared(team: Team | undefined): void {
  if (team?.isDeclared)
    throw new ApiError(409, `${team.name} is defined in the stack. Change it in the construct's teams, and deploy.`);
}

/** Gives a function that shows a team with what it holds and has spent. */
async function viewer(services: Services): Promise<(team: Team) => Promise<TeamView>> {
  const reservations = (await readHosts(services)).hosts.flatMap((host) => Object.values(host.reservations));
  return async (team) => {
    const spending = team.budget && (await services.teams.spending.get(team.name).catch(skipUnreadable(services)));
    const spent = spending?.month === monthOf(services.clock.now()) ? spending.spent : 0;
    return teamView.parse({
      ...team,
      held: reservedByTeam(team.name, reservations),
      spent: team.budget ? spent : null,
    });
  };
}
