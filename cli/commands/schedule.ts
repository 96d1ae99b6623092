import { quote } from "shlex";
import type { ScheduleView } from "../../core/schedule/schedule.ts";
import { shortOwner } from "../../core/team/owner.ts";
import { counted, formatDuration } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { titledColumns } from "../render/table.ts";
import { colorsFor, plain, printJson, printLines, tell, tinted } from "../render/text.ts";

interface Options {
  json?: boolean;
}

const colors = colorsFor(process.stdout);

const NEEDS_THIS_MACHINE =
  "The schedule needs this machine. Local mode keeps running for it, but nothing runs while the machine is off or asleep. " +
  "After a reboot, run a command such as berth ps to start local mode again.";

export async function apply(client: Client, document: object, isLocal: boolean, options: Options): Promise<number> {
  const schedule = await client.applySchedule(document);
  const { name, isNew } = schedule;
  const text = `${isNew ? "Created" : "Replaced"} the schedule ${name}. ${describeNext(schedule)}`;
  await answer(schedule, text, options);
  tell(`No run was started. To start one now: berth schedule trigger ${quote(name)}`);
  if (isLocal) tell(NEEDS_THIS_MACHINE);
  return 0;
}

/** For `berth apply` of a file that has no schedule, and may have had one. */
export async function warnIfStillScheduled(client: Client, name: string): Promise<void> {
  // An older control plane has no schedules.
  const schedules = await client.schedules().catch(() => []);
  if (schedules.some((schedule) => schedule.name === name))
    tell(
      `This file has no schedule, but the schedule ${name} still runs an earlier version of it. To remove the schedule: berth schedule rm ${quote(name)}`,
    );
}

export async function ls(client: Client, { json }: Options): Promise<number> {
  const schedules = await client.schedules();
  if (json) return printJson(schedules).then(() => 0);
  const isShared = new Set(schedules.map(({ owner }) => owner)).size > 1;
  const row = (schedule: ScheduleView) => {
    const { name, owner, cron, timezone, last } = schedule;
    return [
      name,
      ...(isShared ? [shortOwner(owner)] : []),
      plain(`${cron.join(", ")} (${timezone})`),
      schedule.paused ? "paused" : (whenNext(schedule) ?? "never"),
      last?.id ?? "",
      last ? tinted(last.state, last.verdict?.reason ?? last.state, colors) : "",
    ];
  };
  const titles = ["NAME", ...(isShared ? ["OWNER"] : []), "CRON", "NEXT", "LAST RUN", "RESULT"];
  const skips = schedules.flatMap(({ name, skipped }) =>
    skipped
      ? `${name} has skipped ${counted(skipped.count, "run")}. The latest was due at ${skipped.at}, when ${skipped.behind} had not ended yet.`
      : [],
  );
  const table = titledColumns(titles, schedules.map(row));
  const none = "No schedules yet. Add a schedule key to a job file, and then run: berth apply -f FILE";
  await printLines(schedules.length > 0 ? [...table, ...skips] : [none]);
  return 0;
}

export async function pause(client: Client, name: string, options: Options): Promise<number> {
  return answer(
    await client.pauseSchedule(name),
    `Paused ${name}. A run that has already started keeps running.`,
    options,
  );
}

export async function resume(client: Client, name: string, options: Options): Promise<number> {
  const schedule = await client.resumeSchedule(name);
  return answer(schedule, `Resumed ${name}. ${describeNext(schedule)}`, options);
}

export async function trigger(client: Client, name: string, options: Options): Promise<number> {
  const job = await client.triggerSchedule(name);
  if (!options.json) tell(`Submitted a run of ${name}. To follow it: berth attach ${job.id}`);
  return answer(job, job.id, options);
}

export async function rm(client: Client, name: string, options: Options): Promise<number> {
  return answer(await client.removeSchedule(name), `Removed the schedule ${name}. Its runs are kept.`, options);
}

async function answer(record: object, text: string, { json }: Options): Promise<number> {
  await (json ? printJson(record) : printLines([plain(text)]));
  return 0;
}

function describeNext(schedule: ScheduleView): string {
  return schedule.paused
    ? `It is paused. To resume it: berth schedule resume ${quote(schedule.name)}`
    : `Its next run is at ${whenNext(schedule)} (${schedule.timezone}).`;
}

/** The next run in the schedule's time zone, as in `2027-01-05 02:00, in 7.5 h`. Swedish is the locale that writes a date so. */
function whenNext({ next, timezone: timeZone }: ScheduleView): string | undefined {
  if (!next) return undefined;
  const time = new Date(next).toLocaleString("sv-SE", { timeZone, dateStyle: "short", timeStyle: "short" });
  return `${time}, in ${formatDuration(Date.parse(next) - Date.now())}`;
}
