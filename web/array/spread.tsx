// How a measure is spread over an array's children, against their limit.
import type { Bin, Spread } from "../../core/array/spread.ts";
import { counted } from "../../core/units.ts";
import { Bars } from "../bars.tsx";

/** The API's bins are each 9% wide, so more columns than this would leave gaps between full ones. */
const COLUMNS = 12;
/** A limit that is further than this from the largest value would squeeze every child into the first column. */
const FARTHEST_LIMIT = 6;

interface Measure {
  title: string;
  bins: Bin[];
  spread: Spread;
  limit: number | undefined;
  format(value: number): string;
}

export function SpreadChart({ title, bins, spread: { least, median, most }, limit, format }: Measure) {
  const drawnLimit = limit !== undefined && limit <= FARTHEST_LIMIT * most ? limit : undefined;
  const end = Math.max(most, drawnLimit ?? 0, 1);
  const columnOf = (bin: Bin) => Math.min(COLUMNS - 1, Math.floor((((bin.least + bin.most) / 2) * COLUMNS) / end));
  const counts = Array.from({ length: COLUMNS }, (_, column) =>
    bins.reduce((sum, bin) => sum + (columnOf(bin) === column ? bin.count : 0), 0),
  );
  const bars = counts.map((count, column) => {
    const [from, to] = [column, column + 1].map((edge) => format(Math.round((edge * end) / COLUMNS)));
    return {
      words: `${from} to ${to}: ${counted(count, "child", "children")}`,
      parts: [{ value: count, tone: "busy" }],
    };
  });
  return (
    <figure class="card">
      <figcaption>
        <h3>{title}</h3>
        <span class="quiet">
          From {format(least)} to {format(most)}, with a median of {format(median)}.{" "}
          {limit === undefined ? "There is no limit." : `The limit is ${format(limit)}.`} The tallest bar stands for{" "}
          {counted(Math.max(...counts), "child", "children")}.
        </span>
      </figcaption>
      <Bars label={title} bars={bars} ends={["0", format(end)]} lineAt={drawnLimit && drawnLimit / end} />
    </figure>
  );
}
