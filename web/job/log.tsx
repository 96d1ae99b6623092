import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { LogPage } from "../../core/api/bodies.ts";
import { counted, KiB } from "../../core/units.ts";
import { call, POLL_MS, repeat } from "../api.ts";
import { Empty, Problem } from "../parts.tsx";
import { type Line, LogText, patternFor, type Run, runsOf } from "./log-text.ts";

/** While a long log is being caught up with, drawing each page of it would take longer than reading it. */
const REDRAW_MS = 500;
/** A page of more than this is taken to have another behind it. */
const LIVE_BYTES = 64 * KiB;
/** How near its end the log counts as being followed. */
const END_PIXELS = 30;
/** How many lines are drawn at first, and how many more at each asking. */
const ROWS = { first: 300, more: 1000 };

function useLog(jobId: string, attempt: number) {
  const [log, setLog] = useState<{ lines: Line[]; state: "reading" | "live" | "complete" }>({
    lines: [],
    state: "reading",
  });
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    const text = new LogText();
    setLog({ lines: [], state: "reading" });
    let [cursor, drawnAt, isCaughtUp] = [0, 0, false];
    return repeat(async (signal) => {
      const path = `jobs/${jobId}/logs?attempt=${attempt}&cursor=${cursor}&live=true`;
      const { chunks, next, complete, pauseMs } = await call<LogPage>(path, { signal });
      for (const chunk of chunks) text.add(chunk);
      isCaughtUp ||= chunks.length === 0 || !!pauseMs;
      const isBehind = !isCaughtUp || (!pauseMs && next - cursor > LIVE_BYTES);
      cursor = next;
      if (isBehind && Date.now() - drawnAt < REDRAW_MS) return 0;
      drawnAt = Date.now();
      setLog({ lines: text.lines, state: complete ? "complete" : isBehind ? "reading" : "live" });
      if (complete) return undefined;
      return isBehind ? 0 : (pauseMs ?? (chunks.length > 0 ? POLL_MS / 4 : POLL_MS));
    }, setProblem);
  }, [jobId, attempt]);
  return { ...log, problem };
}

export function Log({ jobId, attempt }: { jobId: string; attempt: number }) {
  const { lines, state, problem } = useLog(jobId, attempt);
  const [wanted, setWanted] = useState("");
  const pattern = useMemo(() => patternFor(wanted), [wanted]);
  const shown = useMemo(
    () => (pattern ? lines.filter(({ text }) => text.search(pattern) >= 0) : lines),
    [lines, pattern],
  );
  const [rows, setRows] = useState(ROWS.first);
  /** What was shown when the reader scrolled back, so that it stands still until they return to the end. */
  const [held, setHeld] = useState<Line[]>();
  useLayoutEffect(() => setHeld(undefined), [attempt, wanted]);
  const drawn = held ?? shown;
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!held && shown.length > 0) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [shown, held]);
  /** The reader's place is measured from the end, since earlier lines are added above it. */
  const aboveEnd = useRef(0);
  useLayoutEffect(() => {
    if (rows > ROWS.first) box.current?.scrollTo(0, box.current.scrollHeight - aboveEnd.current);
  }, [rows]);
  const onScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: HTMLElement }) => {
    aboveEnd.current = scrollHeight - scrollTop;
    setHeld(aboveEnd.current - clientHeight < END_PIXELS ? undefined : drawn);
  };

  const dropped = (lines[0]?.number ?? 1) - 1;
  const nothing = { reading: "Loading…", live: "Nothing has been printed yet.", complete: "Nothing was printed." }[
    state
  ];
  return (
    <section>
      <div class="heading">
        <h2>
          Log{" "}
          <small class="quiet">
            {drawn === shown ? { reading: "reading…", live: "live", complete: "" }[state] : "more below"}
          </small>
        </h2>
        <search class="controls">
          <output class="quiet">{pattern && counted(shown.length, "line matches", "lines match")}</output>
          <input
            type="search"
            aria-label="Search the log"
            placeholder="Search"
            maxLength={200}
            onInput={({ currentTarget }) => setWanted(currentTarget.value)}
          />
        </search>
      </div>
      <Problem text={problem} />
      {dropped > 0 && (
        <p class="quiet">
          The first {counted(dropped, "line")} are not shown or searched. For all:{" "}
          <code>
            berth logs {jobId} --attempt {attempt}
          </code>
        </p>
      )}
      {lines.length === 0 ? (
        <Empty>{nothing}</Empty>
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard can only scroll what it can reach.
        <div class="log" ref={box} role="log" aria-label="Log" aria-live="off" tabIndex={0} onScroll={onScroll}>
          {drawn.length > rows && (
            <button type="button" onClick={() => setRows(rows + ROWS.more)}>
              Show earlier lines
            </button>
          )}
          {drawn.slice(-rows).map((line) => (
            <Row key={line.number} line={line} pattern={pattern} />
          ))}
        </div>
      )}
    </section>
  );
}

const Row = ({ line, pattern }: { line: Line; pattern: RegExp | undefined }) =>
  useMemo(
    () => (
      <div class={line.stream} data-number={line.number}>
        {runsOf(line, pattern).map((run) =>
          run.isMatch ? <mark>{run.text}</mark> : <span style={styleOf(run)}>{run.text}</span>,
        )}
      </div>
    ),
    [line, pattern],
  );

/** A terminal's colours are made for one background, so on the page's own only their hue is kept. */
function inkOn(bg: string | null, fg: string | null): string | undefined {
  if (!bg) return fg ? `oklch(from rgb(${fg}) var(--ink) min(c, 0.15) h)` : undefined;
  return fg ? `rgb(${fg})` : `oklch(from rgb(${bg}) clamp(0, (0.62 - l) * 1000, 1) 0 0)`;
}

function styleOf({ style: { fg, bg, decorations } }: Run) {
  return {
    color: inkOn(bg, fg),
    background: bg && `rgb(${bg})`,
    fontWeight: decorations.includes("bold") ? "bold" : undefined,
    fontStyle: decorations.includes("italic") ? "italic" : undefined,
    textDecoration: decorations.includes("underline") ? "underline" : undefined,
    opacity: decorations.includes("dim") ? 0.7 : undefined,
  };
}
