import { shownStateOf } from "../core/job/shown-state.ts";
import type { ScheduleView } from "../core/schedule/schedule.ts";
import { shortOwner } from "../core/team/owner.ts";
import { counted } from "../core/units.ts";
import { POLL_MS, useAnswer } from "./live.ts";
import { Badge, Empty, Loaded, ReadEvery, RelativeTime, Table } from "./parts.tsx";
import { linkTo, useTitle } from "./route.ts";

const pauseAfter = (schedules: ScheduleView[]) => POLL_MS * Math.max(1, schedules.length / 50);

export function SchedulesPage() {
  useTitle("Schedules");
  return (
    <>
      <h1>Schedules</h1>
      <Loaded live={useAnswer("schedules", pauseAfter)}>
        {(schedules) =>
          schedules.length === 0 ? (
            <Empty>
              There are no schedules yet. Give a job's file a <code>schedule</code>, and run <code>berth apply -f</code>{" "}
              on it.
            </Empty>
          ) : (
            <>
              <Table titles={["Name", "When", "Next run", "Last run", "Owner"]}>
                {schedules.map((schedule) => (
                  <Row key={schedule.name} schedule={schedule} />
                ))}
              </Table>
              <ReadEvery what="The schedules are" ms={pauseAfter(schedules)} />
            </>
          )
        }
      </Loaded>
    </>
  );
}

function Row({ schedule: { name, cron, timezone, next, last, skipped, paused, owner } }: { schedule: ScheduleView }) {
  return (
    <tr>
      <td class="name">
        <a href={linkTo("jobs", { text: name })}>{name}</a>
      </td>
      <td>
        {cron.map((line) => (
          <div key={line}>
            <code>{line}</code> <span class="quiet">{timezone}</span>
          </div>
        ))}
      </td>
      <td data-label="Next run">
        {paused && <Badge state="paused" />}
        {next && (
          <>
            <RelativeTime time={next} />{" "}
            <span class="quiet">
              at {new Date(next).toLocaleString(undefined, { timeZone: timezone, timeZoneName: "short" })}
            </span>
          </>
        )}
      </td>
      <td class="why" data-label="Last run">
        {last ? (
          <>
            <Badge state={shownStateOf(last)} />{" "}
            <a href={linkTo(`jobs/${last.id}`)}>
              <span class="unseen">The last run of {name}, </span>
              <RelativeTime time={last.submittedAt} />
            </a>{" "}
            <span class="quiet">{last.state !== "succeeded" && last.verdict?.message}</span>
          </>
        ) : (
          <span class="quiet">No run is on record.</span>
        )}
        {skipped && (
          <p class="notice warn">
            It has skipped {counted(skipped.count, "run")}, because the run before had not ended. The last was skipped{" "}
            <RelativeTime time={skipped.at} />.
          </p>
        )}
      </td>
      <td class="quiet" data-label="Owner" title={owner}>
        {shortOwner(owner)}
      </td>
    </tr>
  );
}
