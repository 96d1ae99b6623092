// During a deploy, functions of two releases write the same records. Neither may drop what only the other knows.

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

/**
 * Puts the fields that a schema has stripped from `stored` back into `parsed`, at every depth. Changes copy the objects
 * that they touch, so these fields are written again with the rest.
 */
export function restoreUnknownFields(parsed: unknown, stored: unknown): void {
  if (!isObject(parsed) || !isObject(stored)) return;
  for (const name of Object.keys(stored)) {
    if (Object.hasOwn(parsed, name)) restoreUnknownFields(parsed[name], stored[name]);
    else if (name !== "__proto__") parsed[name] = stored[name];
  }
}
