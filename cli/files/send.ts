// Uploads what a job needs from this machine: its `files`, and the file that its `each` names.
import { isAbsolute, join } from "node:path";
import { filesField } from "../../core/spec/paths.ts";
import { describeProblem, parseDocument } from "../../core/spec/problems.ts";
import { put } from "../../transfer/http.ts";
import type { Client } from "../client.ts";
import { usageError } from "../failure.ts";
import type { LocalList } from "./item-list.ts";
import { retried } from "./retried.ts";
import { SILENT, type TransferReporter } from "./transfer-reporter.ts";
import { uploadLocalFiles } from "./upload.ts";

export interface UploadOptions {
  /** Where relative paths start. @default - the current folder */
  folder?: string;
  reporter?: TransferReporter;
}

/** `job` is a job file's content. Gives the same job, with each local path replaced by its upload. */
export async function uploadFiles(
  client: Client,
  job: Record<string, unknown>,
  { folder = ".", reporter = SILENT }: UploadOptions = {},
): Promise<Record<string, unknown>> {
  const uploaded = { ...job };
  const files = parseDocument(filesField, job.files ?? []);
  if (!files.ok)
    throw usageError(
      files.problems.map(({ path, message }) => describeProblem({ path: ["files", ...path], message })).join("\n"),
    );
  if (typeof job.each === "string") {
    const { readItemList } = await import("./item-list.ts");
    const list = await readItemList(
      isAbsolute(job.each) ? job.each : join(folder, job.each),
      Number(job.chunk) || undefined,
    );
    uploaded.each = await uploadItemList(client, list);
  }
  if (files.value.length > 0)
    uploaded.files = await uploadLocalFiles(client, { files: files.value, folder, locate: () => "" }, reporter);
  return uploaded;
}

export async function uploadItemList(client: Client, { each, bytes }: LocalList): Promise<LocalList["each"]> {
  await retried("Could not upload the list of items", async () => {
    const { upload } = await client.uploadTicket(each.archive);
    if (upload) await put(upload.url, upload.headers, [bytes]);
  });
  return each;
}
