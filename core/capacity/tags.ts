// The tags of a new instance, which its disk, its network interface and its spot request get too.
import { tagKeys } from "./instance.ts";

/** The most that EC2 allows on one resource. */
const MOST_TAGS = 50;

type Tags = Record<string, string>;

/** AWS and Berth each keep a prefix for themselves, and `Name` would give every instance the stack's own name. */
const isInherited = (key: string) => !/^(aws:|berth-)/i.test(key) && key !== "Name";

/**
 * A job's tags replace the stack's, and a fleet's replace both. The job's, the fleet's and Berth's own always fit. The
 * stack's fill the room that is left, in the order of their keys, and `dropped` names those that did not fit.
 */
export function tagsFor(
  { deployment, fleet, host }: Record<keyof typeof tagKeys, string>,
  from: { stack: Tags; job: Tags; fleet: Tags },
): { tags: Tags; dropped: string[] } {
  const chosen = {
    Name: `berth-${host}`,
    ...from.job,
    ...from.fleet,
    [tagKeys.deployment]: deployment,
    [tagKeys.fleet]: fleet,
    [tagKeys.host]: host,
  };
  const inherited = Object.entries(from.stack)
    .filter(([key]) => isInherited(key) && !Object.hasOwn(chosen, key))
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const room = MOST_TAGS - Object.keys(chosen).length;
  return {
    tags: { ...chosen, ...Object.fromEntries(inherited.slice(0, room)) },
    dropped: inherited.slice(room).map(([key]) => key),
  };
}
