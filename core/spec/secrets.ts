// `${{ secrets.NAME }}` in a job's `env` and `registry_auth`. A record holds the reference, and never the value.
import * as z from "zod";
import { inputLimits } from "../limits.ts";

export const secretName = z
  .string()
  .max(inputLimits.nameLength)
  .regex(/^\w[\w-]*$/, "a secret's name has letters, digits, _ and -.");

export const secretPath = (name: string): string => `secrets/${name}`;

/** A second `$` in front makes it plain text. */
const REFERENCE = /\$\$\{\{|\$\{\{\s*secrets\.([^\s}]*)\s*\}\}/g;

export const secretsIn = (...texts: string[]): string[] => [
  ...new Set(texts.flatMap((text) => [...text.matchAll(REFERENCE)].flatMap(([, name]) => name ?? []))),
];

export const withSecrets = (text: string, values: Map<string, string>): string =>
  text.replace(REFERENCE, (_, name?: string) => (name === undefined ? "${{" : (values.get(name) ?? "")));

/** Where `withSecrets` puts each value. */
export function placesOfSecrets(text: string, values: Map<string, string>): { value: string; start: number }[] {
  return [...text.matchAll(REFERENCE)].flatMap(({ index, 1: name }) =>
    name === undefined
      ? []
      : { value: values.get(name) ?? "", start: withSecrets(text.slice(0, index), values).length },
  );
}

/** Whether the text has nothing in it but references, so that it gives nothing away. */
export const isOnlySecrets = (text: string): boolean => withSecrets(text, new Map()) === "";

/** What Berth shows in place of a value that the reader may not see. */
export const HIDDEN = "(hidden)";

export const hiding = (text: string, values: string[]): string =>
  values.reduce((rest, value) => (value ? rest.replaceAll(value, HIDDEN) : rest), text);
