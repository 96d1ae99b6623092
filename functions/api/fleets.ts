import * as z from "zod";
import { fleetsOf } from "../../core/fleet.ts";
import { type Host, isIdle, isLeaving, LOCAL_FLEET } from "../../core/host.ts";
import { batchSizes } from "../../core/limits.ts";
import { fleetName, fleetRequest } from "../../core/ssh.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../services.ts";
import type { Api } from "./api.ts";
import { applyFleet } from "./apply-fleet.ts";
import { parseBody, parseQuery, Refusal } from "./problem.ts";

const flag = z.stringbool().default(false);
const listQuery = z.object({ cursor: z.string().max(100).optional() });

/** In these routes `:name` is a fleet's, or one host's. */
export function addFleetRoutes(api: Api, services: Services): void {
  const { hosts, queues } = services;
  // A message for each, so that a host that is slow to fail holds up no other.
  const check = (changed: Host[]) => inParallel(changed, ({ name }) => queues.check({ hosts: [name] }));

  async function change(name: string, how: (host: Host) => Host): Promise<Host[]> {
    const all = await hosts.all();
    const ofFleet = all.filter(({ fleet }) => fleet === name);
    const named = ofFleet.length > 0 ? ofFleet : all.filter((host) => host.name === name);
    if (named.length === 0) throw new Refusal(404, `No fleet or host is named ${JSON.stringify(name)}.`);
    const changed = (await inParallel(named, (host) => hosts.update(host.name, how, host))).filter(
      (host) => host !== undefined,
    );
    await Promise.all([check(changed), queues.dispatch({ jobIds: [] })]);
    return changed;
  }

  api.get("/v1/fleets", async (context) => {
    const names = await hosts.names(batchSizes.hostPage + 1, parseQuery(listQuery, context.req.query()).cursor);
    const page = names.slice(0, batchSizes.hostPage);
    return context.json({
      fleets: fleetsOf(await hosts.getAll(page)),
      next: names.length > page.length ? page.at(-1) : null,
    });
  });

  api.put("/v1/fleets/:name", async (context) => {
    const name = context.req.param("name");
    if (name === LOCAL_FLEET || !fleetName.safeParse(name).success)
      throw new Refusal(400, "That is not a name that a fleet can have.");
    const applied = await applyFleet(services, name, await parseBody(context, fleetRequest));
    await check(applied);
    return context.json(fleetsOf(applied)[0], 202);
  });

  api.post("/v1/fleets/:name/drain", async (context) => {
    const intent = parseQuery(z.object({ undo: flag }), context.req.query()).undo ? "serve" : "drain";
    const changed = await change(context.req.param("name"), (host) => (isLeaving(host) ? host : { ...host, intent }));
    return context.json(fleetsOf(changed)[0] ?? null);
  });

  api.delete("/v1/fleets/:name", async (context) => {
    const intent = parseQuery(z.object({ force: flag }), context.req.query()).force ? "evict" : "remove";
    if (context.req.param("name") === LOCAL_FLEET)
      throw new Refusal(409, "The local fleet cannot be removed, only drained.");
    const changed = await change(context.req.param("name"), (host) => {
      // Whether a host can be cleaned up is for a fresh try to say.
      const silence = intent === "remove" && isIdle(host) ? undefined : host.silence;
      return host.intent === "evict" ? host : { ...host, intent, silence };
    });
    return context.json(fleetsOf(changed)[0] ?? null, 202);
  });
}
