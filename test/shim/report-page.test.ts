import fc from "fast-check";
import { expect, it } from "vitest";
import { pageOf } from "../../shim/rpc/report-page.ts";

const reportLists = fc.uniqueArray(
  fc.record({ attemptId: fc.stringMatching(/^[\w-]{1,4}$/), text: fc.string({ unit: "grapheme" }) }),
  { selector: ({ attemptId }) => attemptId, maxLength: 30 },
);

const bytesOf = (reports) => reports.reduce((sum, report) => sum + Buffer.byteLength(JSON.stringify(report)), 0);

it("gives every report once, on pages that are within their size unless they hold only one", () => {
  const holds = fc.property(reportLists, fc.nat(300), (all, maxBytes) => {
    const pages = [pageOf(all, { maxBytes })];
    while (pages.at(-1).next) pages.push(pageOf(all, { maxBytes, after: pages.at(-1).next }));
    const given = pages.flatMap(({ reports }) => reports);
    expect([given.length, new Set(given)]).toEqual([all.length, new Set(all)]);
    expect(pages.filter(({ reports }) => reports.length > 1 && bytesOf(reports) > maxBytes)).toEqual([]);
  });
  fc.assert(holds, { seed: 1 });
});

it("gives all reports at once to a control plane that asks for no page", () => {
  const reports = ["b", "a"].map((attemptId) => ({ attemptId, text: "x".repeat(3_000_000) }));
  expect(pageOf(reports, undefined).reports).toHaveLength(2);
});
