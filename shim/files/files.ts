// Puts an attempt's inputs in place before its start, and stores its outputs after its end.

import { Readable } from "node:stream";
import { type Clock, settlesWithin } from "../../core/clock.ts";
import { HOSTFILE_PATH } from "../../core/command/node-setup.ts";
import { messageOf } from "../../core/errors.ts";
import type { Output, Transfer } from "../../core/files/archive.ts";
import { recordLimits } from "../../core/limits.ts";
import { ITEMS_PATH, type Plan } from "../../core/protocol/protocol.ts";
import { counted, formatDuration, formatSize } from "../../core/units.ts";
import { NO_SPACE } from "../../core/verdict/pull-errors.ts";
import { StoreFailure } from "../../transfer/http.ts";
import { BadArchive, confined, type Entry, readTar, Tally, verified, writeTar } from "../../transfer/tar.ts";
import type { Journal } from "../attempt/journal.ts";
import { Faulted, type Workspace } from "../runtimes/sandbox.ts";
import { timing } from "../timing.ts";
import { ArchiveTransfer, StoreDown, type TransferParts } from "./archive-transfer.ts";
import { Inventory } from "./inventory.ts";
import { type PageOfOutputs, placePage } from "./job-outputs.ts";
import { RetryPauses } from "./retry-pauses.ts";
import type { SharedInputs } from "./shared-inputs.ts";

export interface FileContext extends TransferParts {
  plan: Plan;
  workspace: Workspace;
  journal: Journal;
  sharedInputs: SharedInputs;
  signal: AbortSignal;
  onProgress(): void;
}

export async function placeInputs(fileContext: FileContext): Promise<void> {
  const { plan, workspace, journal, sharedInputs, clock } = fileContext;
  const { jobOutputs = [] } = plan;
  const isRepoSkipped = await skipsRepo(fileContext);
  // The size of other jobs' outputs is learned only as they come.
  const totalBytes = jobOutputs.length > 0 ? undefined : plan.inputs.reduce((sum, { bytes }) => sum + bytes, 0);
  await moving(fileContext, { of: "inputs", doneBytes: 0, totalBytes }, async (retried) => {
    const placeArchives = async (isRestored: boolean) => {
      for (const [index, input] of plan.inputs.entries()) {
        if (input.isRestored !== isRestored || (index === 0 && isRepoSkipped)) continue;
        await retried(async (archives, onBytes) => {
          const fetch = () => verified(archives.fetch(index, input), input, onBytes);
          const entries = confined(readTar(input.isShared ? sharedInputs.read(input, fetch) : fetch()));
          await workspace.write(input.path, isRestored ? entries : stamped(entries, new Date(clock.now())), isRestored);
        }).catch(notPlaced(input.path));
      }
    };
    await placeArchives(false);
    for (const [input, { path, isShared }] of jobOutputs.entries()) {
      for (let from: number | undefined = 0; from !== undefined; ) {
        const page: PageOfOutputs = { input, from, path, isShared };
        from = await retried((archives, onBytes) =>
          placePage(page, { archives, workspace, sharedInputs, onBytes }, new Date(clock.now())),
        ).catch(notPlaced(path));
      }
    }
    await placeArchives(true);
    const placeFile = (path: string, contentOf: (archives: ArchiveTransfer) => Promise<Buffer>) =>
      retried(async (archives) =>
        workspace.write(path, stamped(oneFile(await contentOf(archives)), new Date(clock.now())), false),
      ).catch(notPlaced(path));
    const { hasItems, hostfile } = plan;
    if (hasItems) await placeFile(ITEMS_PATH[plan.runtime], (archives) => archives.fetchItems());
    if (hostfile) await placeFile(HOSTFILE_PATH, async () => Buffer.from(hostfile));
  });
  const restored = plan.inputs.flatMap(({ path, isRestored }) => (isRestored ? path : []));
  if (restored.length < plan.inputs.length) journal.note("files", "The job's files are in place.");
  if (jobOutputs.length > 0) journal.note("inputs", "The job's inputs are in place.");
  if (restored.length > 0) journal.note("restored", `Restored from an earlier attempt: ${restored.join(", ")}.`);
}

/** Applies the `if_exists` of the job's repository. */
async function skipsRepo({ plan: { repo }, workspace, journal }: FileContext): Promise<boolean> {
  if (!repo) return false;
  journal.state.isRepoPathVacant ??= await workspace.isVacant(repo.path).catch(notPlaced(repo.path));
  await journal.save();
  if (journal.state.isRepoPathVacant) return false;
  const place = repo.path === "." ? "the job's working directory" : repo.path;
  if (repo.ifExists === "error") throw new Faulted({ kind: "repo_path_taken", detail: `${place} is not empty` });
  journal.note("repo_skipped", `The job's repository was not put in place, because ${place} is not empty.`);
  return true;
}

const notPlaced = (path: string) => (error: unknown) => {
  const detail = messageOf(error);
  if (error instanceof Faulted) throw error;
  if (NO_SPACE.test(detail)) throw new Faulted({ kind: "no_space", detail });
  throw new Faulted({ kind: "not_placed", path, detail, isStoreFailure: error instanceof StoreFailure || undefined });
};

async function* oneFile(content: Buffer): AsyncGenerator<Entry> {
  yield {
    name: ".",
    type: "file",
    mode: 0o644,
    size: content.length,
    mtime: new Date(0),
    body: Readable.from([content]),
  };
}

/** Never throws: what went wrong is evidence. Goes on from the first output that has no result yet. */
export async function collectOutputs(fileContext: FileContext): Promise<void> {
  const { plan, workspace, journal } = fileContext;
  const { evidence } = journal.state;
  await moving(fileContext, { of: "outputs", doneBytes: 0 }, async (retried) => {
    for (const [index, path] of [...plan.outputs.entries()].slice(evidence.outputs.length)) {
      const output = await retried(async (archives, onBytes): Promise<Output> => {
        const [tally, inventory] = [new Tally(), new Inventory(path)];
        const entries = await workspace.read(path, (name, cause) => inventory.leaveOut(name, cause));
        if (!entries) return { state: "missing" };
        await archives.store(index, tally.of(unstalled(writeTar(inventory.of(entries)), fileContext.clock), onBytes));
        const { files, size, renamed, leftOut, firstLeftOut } = inventory;
        if (renamed > 0) journal.note("outputs", `Renamed ${counted(renamed, "file")} whose names were not UTF-8.`);
        if (leftOut > 0)
          evidence.leftOut = [...(evidence.leftOut ?? []), ...firstLeftOut].slice(0, recordLimits.leftOutPaths);
        return { state: "kept", ...tally.archive, files, size, ...(leftOut > 0 && { leftOut }) };
      }).catch((error): Output => {
        evidence.outputsError ??= messageOf(error).slice(0, recordLimits.detailLength);
        return { state: "failed" };
      });
      evidence.outputs.push(output);
      // At once, since a spot instance may not live to store the next.
      await journal.publish();
    }
  });
  const kept = evidence.outputs.filter((output) => output.state === "kept");
  const sum = (measure: "files" | "size") => kept.reduce((total, output) => total + output[measure], 0);
  if (kept.length > 0)
    journal.note(
      "outputs",
      `The job's outputs were saved: ${counted(sum("files"), "file")}, ${formatSize(sum("size"))}.`,
    );
}

type Retried = <T>(move: (archives: ArchiveTransfer, onBytes: (count: number) => void) => Promise<T>) => Promise<T>;

/** Shows `transfer` in the attempt's reports for as long as `work` takes. */
async function moving(fileContext: FileContext, transfer: Transfer, work: (retried: Retried) => Promise<void>) {
  const { journal, clock, signal, onProgress } = fileContext;
  const onBytes = (count: number) => {
    transfer.doneBytes += count;
    onProgress();
  };
  const retried: Retried = async (move) => {
    const { doneBytes } = transfer;
    const pauses = new RetryPauses(timing.transferRetryMs);
    for (;;) {
      // Each try has its own signal, so that one which fails leaves no transfer request or HTTP request behind.
      const over = new AbortController();
      try {
        const ended = AbortSignal.any([signal, over.signal]);
        const moved = move(new ArchiveTransfer(fileContext, ended), onBytes);
        // An engine that is stuck must not outlast a stop.
        await Promise.race([moved, clock.sleep(Number.POSITIVE_INFINITY, ended)]);
        signal.throwIfAborted();
        return await moved;
      } catch (error) {
        const pauseMs = pauses.after(error);
        const isFinal =
          [BadArchive, Faulted, StoreDown].some((kind) => error instanceof kind) || NO_SPACE.test(messageOf(error));
        if (isFinal || signal.aborted || pauseMs === undefined) throw error;
        journal.note("transfer_retry", `A transfer failed, and will be tried again: ${messageOf(error)}`);
        transfer.doneBytes = doneBytes;
        onProgress();
        await clock.sleep(pauseMs, signal);
      } finally {
        over.abort();
      }
    }
  };
  journal.state.transfer = transfer;
  await work(retried).finally(() => {
    journal.state.transfer = undefined;
  });
}

/** Files are stored with no time, so that equal content is one archive. Tools such as zip refuse so old a file. */
async function* stamped(entries: AsyncIterable<Entry>, mtime: Date): AsyncGenerator<Entry> {
  for await (const entry of entries) yield { ...entry, mtime };
}

/** Only the wait for the next chunk is timed, and not the reader's own pauses. */
async function* unstalled(source: AsyncGenerator<Buffer>, clock: Clock): AsyncGenerator<Buffer> {
  try {
    for (;;) {
      const next = source.next();
      if (!(await settlesWithin(clock, timing.readStallMs, next)))
        throw new BadArchive(`no data could be read from it for ${formatDuration(timing.readStallMs)}`);
      const { done, value } = await next;
      if (done) return;
      yield value;
    }
  } finally {
    source.return(undefined).catch(() => {});
  }
}
