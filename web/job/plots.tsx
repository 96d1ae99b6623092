import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import type { AttemptView } from "../../core/job/job.ts";
import { formatDuration, formatSize, MiB, SECOND } from "../../core/units.ts";
import { type Curve, curvesOf, endedTooSoon } from "./curves.ts";

const HEIGHT = 160;
const POWERS_OF_TWO = Array.from({ length: 50 }, (_, power) => 2 ** power);
const ROUND_SECONDS = [
  0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400,
  604_800, 2_592_000, 31_536_000,
];

export function Plots({ attempt }: { attempt: AttemptView }) {
  const curves = curvesOf(attempt);
  return curves.length === 0 ? null : (
    <section>
      <h2>Usage</h2>
      {endedTooSoon(attempt) && (
        <p class="quiet lead">The job ended too soon for Berth to measure all of its usage, or how that changed.</p>
      )}
      <div class="plots">
        {curves.map((curve) => (
          <Plot key={curve.title} curve={curve} />
        ))}
      </div>
    </section>
  );
}

export function Plot({ curve }: { curve: Curve }) {
  const { title, caption, event, isBytes } = curve;
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  useEffect(() => {
    const element = frame.current;
    if (!element) return undefined;
    const made = new uPlot(optionsFor(isBytes, element.clientWidth), [[], [], [], []], element);
    plot.current = made;
    const resizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    const over = new AbortController();
    resizes.observe(element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => made.redraw(), { signal: over.signal });
    return () => {
      over.abort();
      resizes.disconnect();
      made.destroy();
    };
  }, [isBytes]);
  useEffect(() => plot.current?.setData(dataOf(curve)), [curve]);

  return (
    <figure class="card">
      <figcaption>
        <h3>
          {title} {event && <span class="badge bad">{event}</span>}
        </h3>
        <span class="quiet">{caption}</span>
      </figcaption>
      <div ref={frame} role="img" aria-label={`${title} over time. ${caption}.`} />
    </figure>
  );
}

function dataOf({ seconds, values, limit, marks }: Curve): uPlot.AlignedData {
  const height = limit ?? Math.max(...values);
  return uPlot.join([
    [seconds, values, seconds.map(() => limit ?? null)],
    [marks, marks.map(() => height)],
  ]);
}

function optionsFor(isBytes: boolean, width: number): uPlot.Options {
  const colour = (name: string) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const axis = {
    stroke: colour("quiet"),
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
    font: "11px system-ui, sans-serif",
  };
  const amount = (value: number) => (isBytes && value > 0 ? formatSize(value) : String(value));
  const time = (seconds: number) => (seconds > 0 ? formatDuration(seconds * SECOND) : "0");
  return {
    width,
    height: HEIGHT,
    legend: { show: false },
    cursor: { show: false },
    padding: [10, 18, 0, 0],
    scales: { x: { time: false }, y: { range: (_, __, most) => [0, most * 1.1 || (isBytes ? MiB : 1)] } },
    axes: [
      { ...axis, size: 24, space: 48, incrs: ROUND_SECONDS, values: (_, ticks) => ticks.map(time) },
      {
        ...axis,
        size: isBytes ? 66 : 40,
        space: 24,
        incrs: isBytes ? POWERS_OF_TWO : undefined,
        values: (_, ticks) => ticks.map(amount),
      },
    ],
    series: [
      {},
      {
        stroke: colour("busy"),
        fill: colour("wash"),
        width: 2,
        points: { show: false },
        paths: uPlot.paths.stepped?.({ align: 1 }),
      },
      { stroke: colour("warn"), dash: [6, 4], width: 1.5, points: { show: false } },
      { stroke: colour("bad"), paths: () => null, points: { show: true, size: 12, fill: colour("bad") } },
    ],
  };
}
