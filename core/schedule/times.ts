import { Cron } from "croner";
import { DAY, SECOND } from "../units.ts";

export interface Timetable {
  cron: string[];
  timezone: string;
}

/**
 * The first time after `after` that any of the lines names. A time that the clocks skip in spring comes as much later as they
 * go forward. One that they pass twice in autumn comes only the first time, unless its line's hour is `*`.
 */
export function nextTime({ cron, timezone }: Timetable, after: number): number | undefined {
  const times = cron.flatMap((line) => nextTimeOf(line, timezone, after) ?? []);
  return times.length > 0 ? Math.min(...times) : undefined;
}

function nextTimeOf(line: string, timezone: string, after: number): number | undefined {
  const nextIn = (zone: string, time: number) =>
    new Cron(line, { timezone: zone, mode: "5-part" }).nextRun(new Date(time))?.getTime();
  if (/^@hourly$|^\S+\s+\*\s/i.test(line)) return nextIn(timezone, after);
  // In a zone that changes its clocks, the library drops or repeats a time if its line names several in a day. So it is
  // asked only about the clock's face, which UTC stands in for.
  // Just after the clocks have gone forward, a skipped time may still be to come. So the search starts from what the clocks
  // would show with the offset of the day before, if that is earlier.
  let face = nextIn("UTC", Math.min(faceAt(after, timezone), faceAt(after - DAY, timezone) + DAY));
  while (face !== undefined && firstTimeShowing(face, timezone) <= after) face = nextIn("UTC", face);
  return face === undefined ? undefined : firstTimeShowing(face, timezone);
}

/** What the zone's clocks show at `time`, as the moment at which UTC's clocks show the same. Swedish writes it as ISO does. */
const faceAt = (time: number, timeZone: string): number =>
  Date.parse(`${new Date(time - (time % SECOND)).toLocaleString("sv-SE", { timeZone }).replace(" ", "T")}Z`);

function firstTimeShowing(face: number, timezone: string): number {
  const byOffsetAt = (time: number) => face - (faceAt(time, timezone) - time);
  const [byOldOffset, byNewOffset] = [byOffsetAt(face - DAY), byOffsetAt(face + DAY)];
  return [byOldOffset, byNewOffset].find((time) => faceAt(time, timezone) === face) ?? byOldOffset;
}
