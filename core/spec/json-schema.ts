import * as z from "zod";
import { jobFile } from "./job-file.ts";

/** For editors. It knows the keys and their shapes; only `parseJob` knows every grammar. */
export function jobFileSchema(): object {
  const schema = z.toJSONSchema(jobFile, {
    io: "input",
    target: "draft-7",
    override({ jsonSchema, path }) {
      // The CLI reads these as they were typed, and takes a variable with no value from the user's environment.
      const isText = ["name", "commands", "user", "env", "tags", "fleets"].includes(String(path[1]));
      const isValue = jsonSchema.type === "string" && !path.includes("propertyNames");
      if (isText && isValue) Object.assign(jsonSchema, { type: ["string", "number", "boolean", "null"] });
    },
  });
  return { ...schema, title: "A Berth job", patternProperties: { "^x-": {} } };
}
