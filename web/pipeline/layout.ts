// Places a pipeline's steps in columns, each to the right of all that it depends on.
// This does not use a graph library, since dagre takes more than half a minute for a tangled pipeline of 1,000 steps.
import { inRunningOrder, namesNeededBy } from "../../core/pipeline/graph.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";

const BOX = { leastWidth: 230, height: 64, padding: 24, widthOfLetter: 9 };
const GAP = { across: 56, down: 20 };

export interface Corner {
  left: number;
  top: number;
}

export interface Box {
  width: number;
  height: number;
}

export interface Layout {
  /** The size of every step's box, which has room for the longest name. */
  box: Box;
  /** By the step's name, in the order of the columns. */
  corners: Map<string, Corner>;
  /** An SVG path for each dependency. */
  edges: { from: string; to: string; path: string }[];
  width: number;
  height: number;
}

export function layOut(steps: Pick<JobSpec, "name" | "dependsOn" | "inputs">[]): Layout {
  const columnOf = new Map<string, number>();
  const columns: { name: string; needs: string[] }[][] = [];
  for (const step of inRunningOrder(steps).ordered) {
    const needs = namesNeededBy(step).filter((name) => columnOf.has(name));
    const column = Math.max(-1, ...needs.map((name) => columnOf.get(name) ?? 0)) + 1;
    columnOf.set(step.name, column);
    columns[column] ??= [];
    columns[column].push({ name: step.name, needs });
  }

  const longestName = Math.max(0, ...steps.map(({ name }) => name.length));
  const box = { width: Math.max(BOX.leastWidth, BOX.padding + longestName * BOX.widthOfLetter), height: BOX.height };
  const corners = new Map<string, Corner>();
  const edges: Layout["edges"] = [];
  // A step stands level with the highest step that it depends on, where there is room. That keeps a chain in one row.
  const bestTop = (needs: string[]) =>
    needs.length > 0 ? Math.min(...needs.map((name) => corners.get(name)?.top ?? 0)) : 0;
  for (const [column, members] of columns.entries()) {
    let firstFree = GAP.down;
    for (const { name, needs } of members.toSorted((a, b) => bestTop(a.needs) - bestTop(b.needs))) {
      const corner = { left: column * (box.width + GAP.across), top: Math.max(firstFree, bestTop(needs)) };
      corners.set(name, corner);
      firstFree = corner.top + box.height + GAP.down;
      edges.push(
        ...needs.map((from) => ({ from, to: name, path: pathBetween(corners.get(from) ?? corner, corner, box) })),
      );
    }
  }
  const all = [...corners.values()];
  const width = Math.max(0, ...all.map(({ left }) => left + box.width));
  return { box, corners, edges, width, height: Math.max(0, ...all.map(({ top }) => top + box.height + GAP.down)) };
}

/** An edge that skips a column runs in the gap between two rows, so that it never seems to join a step that it passes. */
function pathBetween(from: Corner, to: Corner, box: Box): string {
  const [startX, startY, endY] = [from.left + box.width, from.top + box.height / 2, to.top + box.height / 2];
  const bend = (x: number, fromY: number, toY: number) =>
    `C${x + GAP.across / 2},${fromY} ${x + GAP.across / 2},${toY} ${x + GAP.across},${toY}`;
  if (to.left - startX <= GAP.across) return `M${startX},${startY}${bend(startX, startY, endY)}`;
  const [gapY, lastX] = [from.top + box.height + GAP.down / 2, to.left - GAP.across];
  return `M${startX},${startY}${bend(startX, startY, gapY)}H${lastX}${bend(lastX, gapY, endY)}`;
}
