// Children that all ended as exit_nonzero may still have failed for different causes, and their exit codes often show that.
import { childIdOf } from "../../core/array/ids.ts";
import { outcome } from "../../core/array/outcomes.ts";
import type { JobView } from "../../core/job/job.ts";
import { call } from "../api.ts";
import type { Outcomes } from "./outcomes.ts";

/** Each child of the sample takes a call. */
const SAMPLE_SIZE = 12;
const CODES_SHOWN = 3;

/** Gives the id of one child for each exit code that is found in a sample of those children. */
export async function findChildForEachCode(arrayId: string, outcomes: Outcomes, signal: AbortSignal) {
  const wanted = outcome.options.indexOf("exit_nonzero");
  const indexes = [...outcomes.codes.keys()].filter((index) => outcomes.codes[index] === wanted);
  const children = await Promise.all(
    evenSampleOf(indexes).map((index) => call<JobView>(`jobs/${childIdOf(arrayId, index)}`, { signal })),
  );
  const byCode = Map.groupBy(children, ({ verdict }) => verdict?.exitCode);
  return [...byCode.values()].slice(0, CODES_SHOWN).flatMap(([first]) => first?.id ?? []);
}

/** The sample has the first and the last of `indexes`. */
function evenSampleOf(indexes: number[]): number[] {
  if (indexes.length <= SAMPLE_SIZE) return indexes;
  const step = (indexes.length - 1) / (SAMPLE_SIZE - 1);
  return Array.from({ length: SAMPLE_SIZE }).flatMap((_, place) => indexes[Math.round(place * step)] ?? []);
}
