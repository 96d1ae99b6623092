// A search of the whole log, with each match in its context.
import { useEffect, useState } from "preact/hooks";
import { counted, formatSize, SECOND, withCommas } from "../../core/units.ts";
import { repeat } from "../live.ts";
import { Problem } from "../parts.tsx";
import { pauseAfter } from "./reader.ts";
import { type Found, type FoundLine, LogSearch, MATCHES_SHOWN, patternFor } from "./search.ts";
import { type LogSource, pagesOf } from "./use-log.ts";

export const HOST_NOT_READ = "The job's host cannot be read just now, so the newest output may be missing.";

const CONTEXTS = [2, 10, 50];
/** A search reads the whole log, so it starts only when the typing pauses. */
const TYPING_MS = 200;
/** Drawing the matches after each page would take longer than the search. */
const REDRAW_MS = SECOND / 4;

function useSearch(source: LogSource, options: { wanted: string; context: number; skip: number }) {
  const start = { found: { count: 0, passages: [] }, readBytes: 0, isAtEnd: false };
  const [progress, setProgress] = useState<{ found: Found; readBytes: number; isAtEnd: boolean; isBehind?: boolean }>(
    start,
  );
  const [refusal, setRefusal] = useState<string>();
  useEffect(() => {
    setProgress(start);
    const search = new LogSearch(options);
    let [cursor, drawnAt, hasWaited]: [number, number, boolean] = [0, 0, false];
    let isAtEnd = false;
    return repeat(async (signal) => {
      if (!hasWaited) {
        hasWaited = true;
        return TYPING_MS;
      }
      // The pages are read in one step, since a browser slows down timers that follow each other.
      for (;;) {
        const page = await pagesOf(source)({ cursor }, signal);
        search.add(page.chunks);
        cursor = page.next;
        const pauseMs = pauseAfter(page);
        isAtEnd ||= pauseMs !== 0;
        if (isAtEnd || Date.now() - drawnAt > REDRAW_MS) {
          setProgress({ found: search.found, readBytes: cursor, isAtEnd, isBehind: page.isBehind });
          drawnAt = Date.now();
        }
        if (isAtEnd) return pauseMs === 0 ? REDRAW_MS : pauseMs;
      }
    }, setRefusal);
  }, [options.context, options.skip]);
  return { ...progress, refusal };
}

export function Matches({ source, wanted }: { source: LogSource; wanted: string }) {
  const [context, setContext] = useState(2);
  const [skip, setSkip] = useState(0);
  const { found, readBytes, isAtEnd, isBehind, refusal } = useSearch(source, { wanted, context, skip });
  const lastSkip = Math.floor((found.count - 1) / MATCHES_SHOWN) * MATCHES_SHOWN;
  const turn = (label: string, to: number) => {
    const isPossible = to !== skip && to >= 0 && to <= lastSkip;
    return (
      <button type="button" aria-disabled={!isPossible} onClick={() => isPossible && setSkip(to)}>
        {label}
      </button>
    );
  };
  const hasPages = skip > 0 || found.count > MATCHES_SHOWN;
  const count = counted(found.count, "line matches", "lines match");
  return (
    <>
      <Problem text={refusal ?? (isBehind ? HOST_NOT_READ : undefined)} />
      <div class="pager">
        <output class="quiet" aria-busy={!isAtEnd}>
          {isAtEnd ? `${count}.` : `Searching… ${count} in the first ${formatSize(readBytes)}.`}
          {hasPages && ` The list starts with match ${withCommas(skip + 1)}.`}
        </output>
        <label class="quiet">
          Lines around a match{" "}
          <select value={context} onChange={({ currentTarget }) => setContext(Number(currentTarget.value))}>
            {CONTEXTS.map((lines) => (
              <option key={lines}>{lines}</option>
            ))}
          </select>
        </label>
        {hasPages && (
          <>
            {turn("Previous", skip - MATCHES_SHOWN)}
            {turn("Next", skip + MATCHES_SHOWN)}
            {turn("Last", lastSkip)}
          </>
        )}
      </div>
      {found.passages.length > 0 && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard can only scroll what it can reach.
        <section class="log matches" aria-label="Matches" tabIndex={0}>
          {found.passages.map((lines) => (
            <div>
              {lines.map((line) => (
                <div class={line.stream} data-number={line.number}>
                  {marked(line, wanted)}
                </div>
              ))}
            </div>
          ))}
        </section>
      )}
    </>
  );
}

function marked({ text, isMatch }: FoundLine, wanted: string) {
  const pieces = isMatch ? text.split(new RegExp(`(${patternFor(wanted).source})`, "i")) : [text];
  return pieces.map((piece, index) => (index % 2 === 1 ? <mark>{piece}</mark> : piece));
}
