import { readFileSync } from "node:fs";

/** A file's text, or nothing: files under /proc and /sys come and go with what they describe. */
export function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return undefined;
  }
}

/** The number after `name` in a file of `name value` or `name: value` lines. */
export function counter(text: string | undefined, name: string): number | undefined {
  const [, value] = new RegExp(`^${name}:?\\s+(\\d+)`, "m").exec(text ?? "") ?? [];
  return value === undefined ? undefined : Number(value);
}
