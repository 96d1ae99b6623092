// Stores, answers and deletes the token of the Run step: see core/job/run-token.ts.
import type { Attempt } from "../../core/job/job.ts";
import { type RunToken, runTokenId } from "../../core/job/run-token.ts";
import { dueAfterParking, outcomeOf } from "../../core/job/step-outcome.ts";
import { epochSeconds, SECOND } from "../../core/units.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";

export async function storeRunToken({ jobs, clock }: Services, attempt: Attempt, token: string): Promise<void> {
  const [id, expiresAt] = [runTokenId(attempt), epochSeconds(dueAfterParking("Run", clock.now()))];
  const first: RunToken = { format: 2, revision: 0, token, expiresAt };
  if (await jobs.runTokens.create(id, first)) return;
  // The step has woken by itself, or has been retried.
  await jobs.runTokens.upsert(id, first, (before) =>
    before.token === token ? before : { ...before, token, expiresAt },
  );
}

/** Does nothing if the attempt is open, or if its execution has not come as far as the Run step. */
export async function answerRunToken(services: Services, attempt: Attempt): Promise<void> {
  const outcome = outcomeOf(attempt, "Run", 0);
  const stored = outcome && (await readRunToken(services, attempt));
  if (stored) await services.executions.answer(stored.token, outcome);
}

/** The token of an execution that was superseded is not deleted, but expires. */
export async function deleteRunToken(services: Services, attempt: Attempt): Promise<void> {
  const stored = await readRunToken(services, attempt);
  if (stored) await services.jobs.runTokens.delete(runTokenId(attempt), stored);
}

/** Until when the attempt's execution is known to be waiting in the Run step. It is zero if it is not known to be. */
export const waitsInRunUntil = async (services: Services, attempt: Attempt): Promise<number> =>
  ((await readRunToken(services, attempt))?.expiresAt ?? 0) * SECOND;

/** A token that cannot be read must not hold up its job. The step wakes by itself in the end. */
const readRunToken = (services: Services, attempt: Attempt): Promise<RunToken | undefined> =>
  services.jobs.runTokens.get(runTokenId(attempt)).catch(skipUnreadable(services));
