// What one part of a file needs from this machine. A job's file has one such part. A pipeline's has its defaults and each job.

import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { expandHome } from "../../core/spec/paths.ts";
import { reposField } from "../../core/spec/repos.ts";
import type { LocalRepo } from "../repos/upload-repo.ts";
import type { LocalList } from "./item-list.ts";
import type { LocalFiles } from "./upload.ts";

export interface Section {
  /** The section's keys in the document. The uploads are written here. */
  fields: Record<string, unknown>;
  local: LocalFiles;
  localRepo?: LocalRepo;
  list?: LocalList & { file: string };
}

/** Reads the file that `each` names, if it names one. */
export async function readListOf({ each, chunk }: Section["fields"], folder: string): Promise<Section["list"]> {
  if (typeof each !== "string") return undefined;
  const path = expandHome(each, homedir());
  const file = isAbsolute(path) ? path : join(folder, path);
  const { readItemList } = await import("./item-list.ts");
  return { ...(await readItemList(file, Number(chunk) || undefined)), file };
}

/** Gives nothing for a `repos` that is not valid. That is reported with the file's other problems. */
export function localRepoOf({ repos }: Section["fields"], folder: string, location: string): LocalRepo | undefined {
  const repo = reposField.safeParse(repos).data;
  return repo && { repo, folder, location };
}
