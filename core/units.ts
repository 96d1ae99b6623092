export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;
export const TiB = 1024 * GiB;

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const sizeUnits: Record<string, number> = { k: KiB, m: MiB, g: GiB, t: TiB };
const durationUnits: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** Sizes are binary however they are spelled, and a bare number is GB. */
export function parseSize(text: string): number | undefined {
  const [, amount, unit = "g"] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])i?b?)?$/.exec(text.trim().toLowerCase()) ?? [];
  const bytes = Math.round(Number(amount) * (sizeUnits[unit] ?? Number.NaN));
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

/** Whole seconds from `90`, `90s`, `1.5h` or `1h30m`. */
export function parseDuration(text: string): number | undefined {
  const compact = text.trim().toLowerCase();
  if (!/^(\d+(\.\d+)?|(\d+(\.\d+)?\s*[smhdw]\s*)+)$/.test(compact)) return undefined;
  let seconds = 0;
  for (const [, amount, unit = "s"] of compact.matchAll(/([\d.]+)\s*([smhdw])?/g)) {
    seconds += Number(amount) * (durationUnits[unit] ?? Number.NaN);
  }
  // In floating point, 1.1 hours are a little more than 3,960 seconds. That must not be rounded up to 3,961.
  const whole = Math.ceil(Number(seconds.toPrecision(15)));
  return Number.isSafeInteger(whole) ? whole : undefined;
}

/** For people: `1.5 GiB`. */
export function formatSize(bytes: number): string {
  const units = [["TiB", TiB] as const, ["GiB", GiB] as const, ["MiB", MiB] as const, ["KiB", KiB] as const];
  const [name, unit] = units.find(([, size]) => bytes >= size) ?? ["bytes", 1];
  return `${Number((bytes / unit).toFixed(1))} ${name}`;
}

/** For a job file: the next whole `MB` or `GB` that holds `bytes`. */
export function sizeLiteral(bytes: number): string {
  return bytes % GiB === 0 || bytes > 4 * GiB ? `${Math.ceil(bytes / GiB)}GB` : `${Math.ceil(bytes / MiB)}MB`;
}

export function formatDuration(ms: number): string {
  if (ms < SECOND) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 10 * SECOND) return `${Number((ms / SECOND).toFixed(1))} s`;
  if (ms < 2 * MINUTE) return `${Math.round(ms / SECOND)} s`;
  if (ms < 2 * HOUR) return `${Math.round(ms / MINUTE)} min`;
  if (ms < 2 * DAY) return `${Number((ms / HOUR).toFixed(1))} h`;
  return `${Number((ms / DAY).toFixed(1))} days`;
}

/** `8,000`. */
export const withCommas = (count: number): string =>
  String(Number(count.toFixed(3))).replace(/^\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));

/** `1 attempt`, `8,000 inodes`. */
export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${withCommas(count)} ${count === 1 ? one : many}`;

/** `a`, `a and b`, `a, b and c`. It names every item, however many there are. */
export const joinedWithAnd = (items: string[]): string =>
  items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : items.join("");

/** Like `joinedWithAnd`, but it shortens a long list: `a, b, c and 7 more`. */
export function inWords(names: string[]): string {
  return names.length > 4 ? withTheRest(names.slice(0, 3), names.length) : joinedWithAnd(names);
}

/** `a or b`. It shortens a long list, and a long name, since a user may have written any number of any length. */
export function alternativesInWords(names: string[]): string {
  const named = names.length > 4 ? [...names.slice(0, 3), `${withCommas(names.length - 3)} more`] : names;
  return named.map(shortName).join(" or ");
}

const LONGEST_NAME = 100;

export const shortName = (name: string): string =>
  [...name].length > LONGEST_NAME ? `${[...name].slice(0, LONGEST_NAME).join("")}…` : name;

/** `a, b and 7 more`, for a list of `total` items of which only the first few are named. */
export const withTheRest = (named: string[], total: number): string =>
  named.join(", ") + (total > named.length ? ` and ${withCommas(total - named.length)} more` : "");

/** A message that is quoted from elsewhere may or may not end in a full stop. */
export const withFullStop = (text: string): string => text.replace(/\.?$/, ".");

export const dollars = (amount: number | null): string =>
  amount === null ? "no price" : `$${amount.toFixed(amount > 0 && amount < 1 ? 4 : 2)}`;

export const isoTime = (ms: number): string => new Date(ms).toISOString();

/** DynamoDB takes an item's expiry in whole seconds. It is rounded up, so that no item expires early. */
export const epochSeconds = (ms: number): number => Math.ceil(ms / SECOND);
