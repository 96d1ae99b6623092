// The reports on all of a host's attempts can be more than Lambda lets a function answer with, so they go a page at a time.
import type { Params, Report, Result } from "../../core/protocol/protocol.ts";

/** A page holds at least one report. Release 0.1.0 asks for no page, and would take any attempt that was left out for lost. */
export function pageOf(reports: Report[], page: Params<"sync">["page"]): Pick<Result<"sync">, "reports" | "next"> {
  if (!page) return { reports };
  const { after = "", maxBytes } = page;
  const remaining = reports
    .filter(({ attemptId }) => attemptId > after)
    .sort((a, b) => (a.attemptId < b.attemptId ? -1 : 1));
  const taken: Report[] = [];
  let bytes = 0;
  for (const report of remaining) {
    bytes += Buffer.byteLength(JSON.stringify(report));
    const last = taken.at(-1);
    if (last && bytes > maxBytes) return { reports: taken, next: last.attemptId };
    taken.push(report);
  }
  return { reports: taken };
}
