import * as z from "zod";
import { labels } from "./container-config.ts";
import { type Engine, ignoring } from "./engine.ts";

const listing = z.array(z.object({ Id: z.string(), Labels: z.record(z.string(), z.string()) }));

/** Removes the containers with `label`, an attach relay among them, unless they are `spared`. Returns their attempts. */
export async function removeLabelled(engine: Engine, label: string, spared = (_attemptId: string) => false) {
  const query = { all: true, filters: { label: [label] } };
  const removed: string[] = [];
  for (const { Id, Labels } of await engine.json(listing, "GET", "/containers/json", { query })) {
    const attemptId = Labels[labels.attempt] ?? "";
    if (spared(attemptId)) continue;
    // A conflict is a removal that is under way.
    await engine.send("DELETE", `/containers/${Id}`, { query: { force: true, v: true } }).catch(ignoring(404, 409));
    removed.push(attemptId);
  }
  return removed;
}
