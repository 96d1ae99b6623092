// What tells one child of an array from the next.
import { type ArraySpec, type Axis, lengthOf } from "../spec/array.ts";

/** One item of `each`: a row's values, or a single one. */
export type Item = string[];

/** `item` is the child's own, unless the array has no `each` or gives its items out in chunks. */
export function variablesOf(
  { count, matrix = [], each }: ArraySpec,
  index: number,
  item?: Item,
): Record<string, string> {
  const ofItem = item ? (each?.columns ?? ["BERTH_ITEM"]).map((name, column) => [name, item[column] ?? ""]) : [];
  return Object.fromEntries([
    ["BERTH_INDEX", String(index)],
    ["BERTH_COUNT", String(count)],
    ...combinationAt(matrix, index),
    ...ofItem,
  ]);
}

/** The last axis changes fastest, as the last digit of a number does. */
function combinationAt(matrix: Axis[], index: number): [string, string][] {
  let stride = matrix.reduce((product, axis) => product * lengthOf(axis), 1);
  return matrix.map((axis) => {
    stride /= lengthOf(axis);
    return [axis.name, valueAt(axis, Math.floor(index / stride) % lengthOf(axis))];
  });
}

function valueAt({ values }: Axis, position: number): string {
  return Array.isArray(values)
    ? (values[position] ?? "")
    : String(values.first + position).padStart(values.digits, "0");
}
