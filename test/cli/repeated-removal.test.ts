import { expect, it } from "vitest";
import { Client } from "../../cli/client.ts";

/** A control plane that has no fleets, and answers any other request with each of these statuses in turn. */
const answering = (...statuses) =>
  new Client(async (path) =>
    /^\/v1\/fleets(\?|$)/.test(path)
      ? Response.json({ fleets: [], next: null })
      : Response.json({ detail: "There is no such thing." }, { status: statuses.shift() }),
  );

it.each([
  ["removeFleet", (client) => client.removeFleet("a", false)],
  ["removeSchedule", (client) => client.removeSchedule("a")],
])("says when an earlier try of %s may be why there is nothing to remove", async (_, remove) => {
  await expect(remove(answering(503, 404))).rejects.toThrow("may have removed it");
  await expect(remove(answering(404))).rejects.toThrow(/no such thing\.$/);
});

it("does not say so of a request that removes nothing", async () => {
  await expect(answering(503, 404).job("a")).rejects.toThrow(/no such thing\.$/);
});
