import type { FleetView } from "../../core/api/fleet-view.ts";
import { type Amount, amountOf, describeValue, largestShare, MEASURES, NOTHING, plus } from "../../core/team/amount.ts";
import type { TeamView } from "../../core/team/team.ts";
import { dollars } from "../../core/units.ts";
import { call } from "../api.ts";
import { POLL_MS, useLive } from "../live.ts";
import { Empty, Gauge, Loaded, percent, ReadEvery } from "../parts.tsx";
import { linkTo, useTitle } from "../route.ts";
import { Spending } from "./spending.tsx";

interface Sharing {
  teams: TeamView[];
  /** What all the hosts have together. */
  capacity: Amount;
  /** Each read takes every host's record, so a large fleet is read less often. */
  pauseMs: number;
}

async function readSharing({ signal }: { signal: AbortSignal }): Promise<Sharing> {
  const [teams, fleets] = await Promise.all([
    call<TeamView[]>("teams", { signal }),
    call<FleetView[]>("fleets", { signal }),
  ]);
  const rooms = fleets.flatMap(({ hosts }) => hosts).flatMap(({ capacity }) => capacity ?? []);
  return {
    teams,
    capacity: rooms.map(amountOf).reduce(plus, NOTHING),
    pauseMs: POLL_MS * Math.max(2, rooms.length / 25),
  };
}

export function TeamsPage({ query }: { query: Record<string, string> }) {
  useTitle("Teams");
  const live = useLive("sharing", readSharing, ({ pauseMs }) => pauseMs);
  return (
    <>
      <h1>Teams</h1>
      <Loaded live={live}>
        {(sharing) =>
          sharing.teams.length === 0 ? (
            <Empty>
              No team has been applied, so every job is in the team <code>default</code>, which has no limits.
            </Empty>
          ) : (
            <>
              <ul class="cards teams">
                {sharing.teams.map((team) => (
                  <Team key={team.name} team={team} capacity={sharing.capacity} />
                ))}
              </ul>
              <p class="quiet lead">
                Teams that wait for the same hosts share them in proportion to their weights. A job with no team of its
                own is in <code>default</code>, which has a weight of 1 and no limits unless a team file says otherwise.
              </p>
              <ReadEvery what="The teams are" ms={sharing.pauseMs} />
            </>
          )
        }
      </Loaded>
      <Spending team={query.team} teamNames={live.value?.teams.map(({ name }) => name) ?? []} />
    </>
  );
}

const LABELS = { jobs: "Jobs", gpus: "GPUs", cpus: "CPUs", memoryBytes: "Memory" };

function Team({ team, capacity }: { team: TeamView; capacity: Amount }) {
  const { name, weight, held, limits, budget, spent } = team;
  const share = largestShare(held, capacity) || 0;
  return (
    <li class="card">
      <h2>
        <a href={linkTo("jobs", { team: name })}>{name}</a> {team.private && <small class="quiet">private</small>}
      </h2>
      <p class="quiet">Its weight is {weight}.</p>
      <dl class="gauges">
        <Gauge label="Share" value={share} of={1} text={`${percent(share, 1)} of the hosts`} />
        {MEASURES.map((measure) => {
          const [value, most] = [held[measure], limits[measure]];
          if (most === undefined) return null;
          const text = `${value && describeValue(measure, value)} of a limit of ${describeValue(measure, most)}`;
          return <Gauge key={measure} label={LABELS[measure]} value={value} of={most} text={text} />;
        })}
        {budget && (
          <Gauge
            label="Budget"
            value={spent ?? 0}
            of={budget.monthly}
            text={`${dollars(spent)} of ${dollars(budget.monthly)} this month`}
          />
        )}
      </dl>
    </li>
  );
}
