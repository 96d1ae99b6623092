// Parameter Store refuses a value that holds `{{…}}`, and takes at most 8 KiB. A secret may be any text of that size.
//
// Nearly every value is stored as it is. One that would be refused is stored in base64, after a marker. Base64 is a
// third longer, so what does not fit goes into a second parameter, the tail, whose name ends in a random id:
//
//   NAME           MARKER:ID:the first characters of the base64      (ID is empty if there is no tail)
//   NAME.tail-ID   the rest
import { randomBytes } from "node:crypto";
import { KiB } from "../../core/units.ts";

const PARAMETER_BYTES = 8 * KiB;

/** The digits were drawn at random, so that no value which was stored before there was a marker starts with it. */
const MARKER = "berth-base64-v1-7c1e9a52d04b46f3b8a6e35f90c2d71e";
const ENCODED = new RegExp(`^${MARKER}:([0-9a-f]*):(.*)$`);

const tailPath = (path: string, id: string) => `${path}.tail-${id}`;
export const isTail = (path: string): boolean => /\.tail-[0-9a-f]+$/.test(path);

export function encode(path: string, value: string): { head: string; tail?: { path: string; value: string } } {
  if (!value.includes("{{") && !value.startsWith(MARKER)) return { head: value };
  const base64 = Buffer.from(value).toString("base64");
  const whole = `${MARKER}::${base64}`;
  if (whole.length <= PARAMETER_BYTES) return { head: whole };
  // Each write has a tail of its own, so a reader can never join the halves of two different values.
  const id = randomBytes(8).toString("hex");
  const split = `${MARKER}:${id}:${base64}`;
  return {
    head: split.slice(0, PARAMETER_BYTES),
    tail: { path: tailPath(path, id), value: split.slice(PARAMETER_BYTES) },
  };
}

/** Where the rest of the value is, if `head` does not hold it all. */
export function tailOf(path: string, head: string | undefined): string | undefined {
  const id = ENCODED.exec(head ?? "")?.[1];
  return id ? tailPath(path, id) : undefined;
}

export function decode(head: string, tail = ""): string {
  const base64 = ENCODED.exec(head)?.[2];
  return base64 === undefined ? head : Buffer.from(base64 + tail, "base64").toString();
}
