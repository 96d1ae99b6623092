// Reads one screen of the list from the API's pages.
//
// The API does a bounded amount of work for a page. So a filter that few jobs match can take many pages to fill a screen. The
// rows then show as they are found, and between two such searches only the first page and the unfinished rows are read.
import pLimit from "p-limit";
import type { JobPage } from "../../core/api/bodies.ts";
import { type Query, withQuery } from "../../core/api/query.ts";
import type { JobView } from "../../core/job/job.ts";
import { call, Refusal } from "../api.ts";
import { POLL_MS, type Reading } from "../live.ts";

export const ROWS = 50;
/** A screen looks through at most this many pages, since on AWS each costs. */
const MOST_PAGES = 200;

/** All but `text` are the API's own selectors, and its cursor. `text` is looked for in names and ids. */
export const FILTERS = ["text", "state", "reason", "owner", "team", "label", "parent", "cursor"] as const;
export type JobFilter = Partial<Record<(typeof FILTERS)[number], string>>;

export interface JobList {
  jobs: JobView[];
  /** The ids of those that the first of the API's pages gave. */
  onFirstPage: string[];
  /** The cursor of the next screen. */
  next: string | null;
  isSearching: boolean;
  readAt: number;
  /** How long it is until all of the list's pages are read again. */
  restMs: number;
}

export async function readList(filter: JobFilter, { signal, last, show }: Reading<JobList>): Promise<JobList> {
  const reader = new ListReader(filter, signal);
  if (!last) return reader.search(async (part) => show(part));
  if (Date.now() < last.readAt + last.restMs) return reader.refreshed(last);

  // The rows of the last search stay, and are kept live, until this search has ended.
  let [shown, shownAt] = [last, 0];
  return reader.search(async () => {
    if (Date.now() - shownAt < POLL_MS) return;
    [shown, shownAt] = [await reader.refreshed(shown), Date.now()];
    show(shown);
  });
}

class ListReader {
  readonly #text: string;
  readonly #firstCursor: string | undefined;
  readonly #selectors: Omit<JobFilter, "text" | "cursor">;
  readonly #signal: AbortSignal;

  constructor({ text = "", cursor, ...selectors }: JobFilter, signal: AbortSignal) {
    [this.#text, this.#firstCursor, this.#selectors, this.#signal] = [text.trim(), cursor, selectors, signal];
  }

  /** Reads pages until the screen is full. `onPart` gets the list after each page but the last. */
  async search(onPart: (part: JobList) => Promise<void>): Promise<JobList> {
    const direct = await this.#directMatches();
    const found: JobView[] = [];
    let onFirstPage: string[] | undefined;
    for (let [cursor, pages] = [this.#firstCursor, 1]; ; pages++) {
      const { jobs, next } = await this.#matchesFrom(cursor, ROWS - found.length);
      found.push(...jobs);
      onFirstPage ??= jobs.map(({ id }) => id);
      const isSearching = next !== null && found.length < ROWS && pages < MOST_PAGES;
      const list = {
        jobs: this.#inOrder([...direct, ...found]),
        onFirstPage,
        next,
        isSearching,
        readAt: Date.now(),
        restMs: (pages - 1) * POLL_MS,
      };
      if (!isSearching) return list;
      await onPart(list);
      cursor = next;
    }
  }

  /** Reads the first page again, and each other row that has not ended or has just left that page. */
  async refreshed(list: JobList): Promise<JobList> {
    const { jobs: first } = await this.#matchesFrom(this.#firstCursor, ROWS);
    const onFirstPage = first.map(({ id }) => id);
    const others = list.jobs.filter(({ id }) => !onFirstPage.includes(id));
    const readAgain = (job: JobView) =>
      job.verdict && !list.onFirstPage.includes(job.id) ? [job] : this.#lookUp(job.id);
    // Of all that a filter looks at, only the state can stop matching.
    const { state } = this.#selectors;
    const rest = (await pLimit(3).map(others, readAgain)).flat().filter((job) => !state || state.includes(job.state));
    return { ...list, jobs: this.#inOrder([...first, ...rest]), onFirstPage };
  }

  async #matchesFrom(cursor: string | undefined, wanted: number): Promise<JobPage> {
    const { jobs, next } = await this.#readPage({ cursor, limit: this.#text ? undefined : wanted });
    return { jobs: jobs.filter((job) => hasText(job, this.#text)), next };
  }

  /** The API finds a job of any age at once by its whole name or the start of its id, and a child by a name such as `sweep:7`. */
  async #directMatches(): Promise<JobView[]> {
    if (!this.#text || this.#firstCursor || this.#selectors.parent) return [];
    const { jobs } = await this.#readPage({ name: this.#text, limit: ROWS });
    // A browser would take a text of dots for a folder in the path.
    const canLookUp = Object.keys(this.#selectors).length === 0 && !/^\.+$/.test(this.#text);
    return [...jobs, ...(canLookUp ? await this.#lookUp(this.#text) : [])];
  }

  #readPage(query: Query): Promise<JobPage> {
    return call(withQuery("jobs", { ...this.#selectors, ...query }), { signal: this.#signal });
  }

  /** Gives the job, or nothing if there is none. */
  #lookUp(reference: string): Promise<JobView[]> {
    return call<JobView>(`jobs/${encodeURIComponent(reference)}`, { signal: this.#signal }).then(
      (job) => [job],
      (error) => (error instanceof Refusal ? [] : Promise.reject(error)),
    );
  }

  /** The newest job comes first, but children come in the order of their indexes. */
  #inOrder(jobs: JobView[]): JobView[] {
    const oldestFirst = [...new Map(jobs.map((job) => [job.id, job])).values()].sort((a, b) => (a.id < b.id ? -1 : 1));
    return this.#selectors.parent ? oldestFirst : oldestFirst.toReversed();
  }
}

const hasText = ({ id, name }: JobView, text: string) =>
  name.toLowerCase().includes(text.toLowerCase()) || id.startsWith(text.toUpperCase());
