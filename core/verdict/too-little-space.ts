// Some programs measure the free space before they write, and give up if it is too little. The disk then never fills, so
// only the job's output tells of it.
import { formatSize } from "../units.ts";
import { type Case, type Suspicion, sentences } from "./case.ts";

const TOO_LITTLE_SPACE = [
  // APT.
  /You don't have enough free space in \S/,
  // RPM and DNF.
  /needs \d{1,20}[KM]B more space on the \S+ filesystem/,
  // Hugging Face's datasets. A line of its source has the same words, with no figure.
  /Not enough disk space\. Needed: \d/,
];

export const saysSpaceIsTooLittle = (output: string): boolean =>
  TOO_LITTLE_SPACE.some((pattern) => pattern.test(output));

export function spaceSuspicion({ evidence }: Case): Suspicion | undefined {
  const { before, isSaidTooSmall } = evidence.disk;
  if (!isSaidTooSmall) return undefined;
  return {
    note: sentences(
      "Its output says that a program found too little free space on the disk.",
      before && `The disk had ${formatSize(before.freeBytes)} free at the start.`,
    ),
    hint: "The job's log should say how much it needs. Ask for that with resources.disk, so that the job goes to a host with that much free.",
  };
}
