// No route gives a value back.
import * as z from "zod";
import type { SecretList } from "../../core/api/bodies.ts";
import { inputLimits } from "../../core/limits.ts";
import { fields } from "../../core/spec/problems.ts";
import { secretName, secretPath } from "../../core/spec/secrets.ts";
import { text } from "../../core/spec/values.ts";
import { formatSize } from "../../core/units.ts";
import type { Services } from "../ports/services.ts";
import type { Api } from "./caller.ts";
import { requireAdmin } from "./caller.ts";
import { ApiError, parseBody, parseQuery } from "./problem.ts";

const named = z.object({ name: secretName });
const secretBody = fields({
  value: text
    .min(1)
    .refine(
      (value) => Buffer.byteLength(value) <= inputLimits.secretBytes,
      `is over ${formatSize(inputLimits.secretBytes)}.`,
    ),
});

export function addSecretRoutes(api: Api, { secrets, log }: Services): void {
  api.get("/v1/secrets", async (context) => {
    const found = await secrets.list(secretPath(""));
    return context.json<SecretList>({ secrets: found.toSorted((a, b) => a.name.localeCompare(b.name)) });
  });

  api.put("/v1/secrets/:name", async (context) => {
    requireAdmin(context.var.caller);
    const { name } = parseQuery(named, context.req.param(), "");
    await secrets.put(secretPath(name), (await parseBody(context, secretBody)).value);
    log.info("secret set", { secret: name, caller: context.var.caller.name });
    return context.json({ name });
  });

  api.delete("/v1/secrets/:name", async (context) => {
    requireAdmin(context.var.caller);
    const { name } = parseQuery(named, context.req.param(), "");
    if ((await secrets.get(secretPath(name))) === undefined)
      throw new ApiError(404, `There is no secret named ${name}.`);
    await secrets.delete(secretPath(name));
    log.info("secret removed", { secret: name, caller: context.var.caller.name });
    return context.json({ name });
  });
}
