// A job whose files are not there is refused, before anything is launched for it.
import { filesKey } from "../../core/files/blobs.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import type { Path } from "../../core/spec/problems.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { invalidBody } from "./problem.ts";

export async function missingUploads(
  { blobs }: Services,
  owner: string,
  { files, array }: JobSpec,
  forMs?: number,
): Promise<{ path: Path; name: string }[]> {
  const list = array?.each?.file;
  const uploads = [
    ...files.map(({ archive, path: name }, index) => ({ archive, name, path: ["files", index] })),
    ...(list ? [{ archive: list, name: "each", path: ["each"] }] : []),
  ];
  const areHeld = await inParallel(
    uploads,
    async ({ archive }) => archive && blobs.holds(filesKey(owner, archive), archive.bytes, forMs),
  );
  return uploads.filter((_, index) => !areHeld[index]);
}

export async function requireUploaded(services: Services, owner: string, spec: JobSpec): Promise<void> {
  const missing = await missingUploads(services, owner, spec);
  const message =
    "has not been uploaded. Use berth run or the client's uploadFiles, or POST /v1/files and then give { path, archive }.";
  if (missing.length > 0) throw invalidBody(missing.map(({ path }) => ({ path, message })));
}
