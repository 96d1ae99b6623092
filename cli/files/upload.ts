// Checks and sends a job's `files`.

import { statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { codeOf, messageOf } from "../../core/errors.ts";
import { inputLimits } from "../../core/limits.ts";
import { expandHome, type SentFile } from "../../core/spec/paths.ts";
import { counted, formatSize, withTheRest } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { type Failure, usageError } from "../failure.ts";
import { entriesOf, type Reading, type Remark } from "./local-files.ts";
import type { TransferReporter } from "./transfer-reporter.ts";
import { type LocalTree, packedBytes, uploadTree } from "./upload-tree.ts";

export interface LocalFiles {
  files: SentFile[];
  /** Relative paths start here. */
  folder: string;
  /** Where the job's file has this entry, as in `job.yml:4: `. */
  locate(index: number): string;
}

export const pathOf = ({ folder }: Pick<LocalFiles, "folder">, localPath: string) =>
  resolve(folder, expandHome(localPath, homedir()));
const entriesFor = (local: LocalFiles, localPath: string, reading: Reading) =>
  entriesOf(pathOf(local, localPath), local.folder, reading);

const causes: Record<string, string> = {
  ENOENT: "does not exist",
  EACCES: "cannot be read",
  ELOOP: "is a link to itself",
};

function unreadable(local: LocalFiles, index: number, error: unknown): Failure {
  const path: string | undefined = Object(error).path;
  const cause = causes[String(codeOf(error))];
  return usageError(`${local.locate(index)}files: ${cause ? `${path} ${cause}` : messageOf(error)}.`);
}

/** Refuses what is missing or too large, and tells of anything that will not arrive as it is. Returns each one's size. */
export async function checkLocalFiles(
  local: LocalFiles,
  say: (message: string) => void,
  namesShown = 5,
): Promise<number[]> {
  const sizes: number[] = [];
  for (const [index, { localPath, archive }] of local.files.entries()) {
    const remarks = new Map<string, { count: number; names: string[] }>();
    const remark: Remark = (what, name) => {
      const { count = 0, names = [] } = remarks.get(what) ?? {};
      remarks.set(what, { count: count + 1, names: [...names, join(localPath ?? "", name)].slice(0, namesShown) });
    };
    const measure = () =>
      packedBytes(entriesFor(local, localPath ?? "", { remark })).catch((error) => {
        throw unreadable(local, index, error);
      });
    const bytes = archive?.bytes ?? (await measure());
    for (const [what, { count, names }] of remarks) {
      say(`${what}: ${withTheRest(names, count)}.`);
    }
    sizes.push(bytes);
  }

  const total = sizes.reduce((sum, bytes) => sum + bytes, 0);
  if (total <= inputLimits.filesBytes) return sizes;
  const largest = sizes.indexOf(Math.max(...sizes));
  const size = (bytes: number) => `${formatSize(bytes)} (${counted(bytes, "byte")})`;
  throw usageError(
    `${local.locate(largest)}files: the packed files come to ${size(total)}, and the limit is ${size(inputLimits.filesBytes)}. ` +
      `The largest is ${local.files[largest]?.localPath}. Leave some out with .berthignore, or have the job fetch them.`,
  );
}

/** Returns `files` as the API takes it. */
export async function uploadLocalFiles(
  client: Client,
  local: LocalFiles,
  reporter: TransferReporter,
): Promise<object[]> {
  const sizes = await checkLocalFiles(local, (message) => reporter.say(message));
  const uploaded: object[] = [];
  for (const [index, { path, localPath = "", archive }] of local.files.entries()) {
    const tree: LocalTree = {
      name: localPath === "." ? "the current folder" : localPath,
      folder: pathOf(local, localPath),
      bytes: sizes[index],
      entries: (reading) => entriesFor(local, localPath, reading),
      refusal: (error) => unreadable(local, index, error),
    };
    // As with cp, a file that is sent to a folder keeps its name.
    const isInto = !archive && /(^|\/)\.{0,2}$|^~$/.test(path) && statSync(tree.folder).isFile();
    uploaded.push({
      path: isInto ? `${path.replace(/\/$/, "")}/${basename(localPath)}` : path,
      archive: archive ?? (await uploadTree(client, tree, reporter)),
    });
  }
  return uploaded;
}
