// The page's list of jobs: a row for each, and the part of them that a filter shows.
import type { JobView } from "../job/job.ts";

export const ROWS_A_PAGE = 50;

export const facets = ["state", "reason", "owner"] as const;
export type Facet = (typeof facets)[number];

export interface JobRow extends Pick<JobView, "id" | "name" | "owner" | "state" | "submittedAt"> {
  reason: string | undefined;
  /** The verdict's message, or what the job waits for. */
  message: string | undefined;
  host: string | undefined;
}

/** `text` is looked for in names and ids. Pages count from 1. */
export type JobFilter = Partial<Record<Facet | "text" | "page", string>>;

export interface JobList {
  rows: JobRow[];
  page: number;
  matching: number;
  total: number;
  /** How many jobs each choice would show, with the other filters as they are. */
  choices: Record<Facet, [value: string, count: number][]>;
}

export function rowOf(job: JobView): JobRow {
  const { id, name, owner, state, submittedAt, verdict, waiting } = job;
  const host = waiting ? undefined : job.attempts.at(-1)?.host;
  return { id, name, owner, state, submittedAt, host, reason: verdict?.reason, message: (verdict ?? waiting)?.message };
}

export function listOf(all: JobRow[], filter: JobFilter): JobList {
  const text = filter.text?.trim().toLowerCase() ?? "";
  const named = all.filter(({ id, name }) => name.toLowerCase().includes(text) || id.toLowerCase().startsWith(text));
  const without = (ignored?: Facet) =>
    named.filter((row) => facets.every((facet) => facet === ignored || !filter[facet] || row[facet] === filter[facet]));
  const choicesOf = (facet: Facet) => {
    const counts = new Map<string, number>(filter[facet] ? [[filter[facet], 0]] : []);
    for (const { [facet]: value } of without(facet)) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
    return [...counts].sort(([a], [b]) => a.localeCompare(b));
  };

  const matching = without().sort((a, b) => (a.id < b.id ? 1 : -1));
  const page = Math.max(1, Math.min(Math.floor(Number(filter.page)) || 1, Math.ceil(matching.length / ROWS_A_PAGE)));
  return {
    rows: matching.slice((page - 1) * ROWS_A_PAGE, page * ROWS_A_PAGE),
    page,
    matching: matching.length,
    total: all.length,
    choices: { state: choicesOf("state"), reason: choicesOf("reason"), owner: choicesOf("owner") },
  };
}

/** As `berth ui` serves it. */
export interface LiveJobList extends JobList {
  /** Whether there are older jobs that are not in it yet, or too many for it. */
  older: "loading" | "left out" | "none";
  /** Why it may be out of date. */
  problem: string | undefined;
}
