// A child's id and name follow from its parent's and its index. So making a child twice is harmless, and no index of
// the table has to list an array's children.

/** Enough for the last index of the largest array. With a fixed width, children's ids sort by their indexes. */
const INDEX_DIGITS = 6;

export const childIdOf = (parentId: string, index: number): string =>
  `${parentId}_${String(index).padStart(INDEX_DIGITS, "0")}`;

/** Gives nothing for the id of a job that has no parent. */
export const parentIdOf = (id: string): string | undefined => /^(\w+)_\d+$/.exec(id)?.[1];

export const childNameOf = (parentName: string, index: number): string => `${parentName}:${index}`;

/** Reads `PARENT:INDEX`, where the parent may be named in any of the ways that a job can be. */
export function readChildName(name: string): { parent: string; index: number } | undefined {
  const [, parent, index] = /^(.+):(0|[1-9]\d{0,8})$/s.exec(name) ?? [];
  return parent === undefined ? undefined : { parent, index: Number(index) };
}
