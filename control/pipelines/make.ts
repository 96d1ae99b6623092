// Gives each of a pipeline's steps its record. Any number of these may run at once, and each may die anywhere.
import { isDeepStrictEqual } from "node:util";
import { NO_DEPENDANTS, withDependants } from "../../core/dependency/awaited.ts";
import { awaitedIn } from "../../core/dependency/waiting.ts";
import { isPipeline, type Job, type Pipeline } from "../../core/job/job.ts";
import { stopRequested } from "../../core/job/lifecycle.ts";
import { timeouts } from "../../core/limits.ts";
import { withStepsLost, withStepsMade } from "../../core/pipeline/parent.ts";
import { newSteps, stepIdsOf } from "../../core/pipeline/steps.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import { epochSeconds } from "../../core/units.ts";
import { addDependants } from "../dependencies/listing.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import { createChildren } from "../jobs/create.ts";
import type { Services } from "../ports/services.ts";

/** An earlier try may have stored other steps under this id and then died, if a schedule's file has been applied since. */
export async function storeUnmadeSteps({ jobs, clock }: Services, id: string, steps: JobSpec[]): Promise<void> {
  const expiresAt = epochSeconds(clock.now() + timeouts.unmadeStepsMs);
  if (await jobs.unmadeSteps.create(id, { format: 2, revision: 0, steps, expiresAt })) return;
  if (!(await jobs.get(id))) await jobs.unmadeSteps.update(id, (earlier) => ({ ...earlier, steps, expiresAt }));
}

/** The steps' specs may hold a registry's password. */
export async function deleteUnmadeSteps({ jobs }: Services, id: string): Promise<void> {
  const unmade = await jobs.unmadeSteps.get(id);
  if (unmade) await jobs.unmadeSteps.delete(id, unmade);
}

export async function makeSteps(services: Services, parent: Pipeline): Promise<Job | undefined> {
  const { jobs, clock } = services;
  const change = (how: (latest: Pipeline) => Pipeline) =>
    changeJob(services, parent.id, (latest) => (isPipeline(latest) ? how(latest) : latest));
  const unmade = await jobs.unmadeSteps.get(parent.id);
  if (!unmade) return change((latest) => withStepsLost(latest, "expired", clock.now()));
  const names = unmade.steps.map(({ name }) => name);
  if (!isDeepStrictEqual(names, parent.spec.pipeline.jobs)) {
    const ended = await change((latest) => withStepsLost(latest, "replaced", clock.now()));
    await jobs.unmadeSteps.delete(parent.id, unmade);
    return ended;
  }

  const source = parent.pipeline.source ? await jobs.get(parent.pipeline.source) : undefined;
  const earlier = isPipeline(source) ? await jobs.getAll(stepIdsOf(source)) : [];
  const made = newSteps(parent, unmade.steps, earlier, clock.now());
  const steps = made.steps.map((step) => (parent.stopRequestedAt ? stopRequested(step, clock.now()) : step));
  await inParallel([...made.dependants], ([id, { waiting, following }]) =>
    jobs.dependants.upsertUnlessDeleted(id, NO_DEPENDANTS, (before) =>
      withDependants(withDependants(before, "waiting", waiting), "following", following),
    ),
  );
  // Each step would add itself to these lists, but a thousand such writes would get in each other's way.
  await inParallel(awaitedIn(parent.spec), ({ id }) => addDependants(services, id, "waiting", stepIdsOf(parent)));
  // A step that can end by itself is made only once every step that its ending would release exists.
  const isWaiting = ({ awaited }: Job) => !!awaited?.isListed;
  await createChildren(
    services,
    steps.filter(isWaiting),
    steps.filter((step) => !isWaiting(step)),
  );

  const after = await change(withStepsMade);
  await jobs.unmadeSteps.delete(parent.id, unmade);
  return after;
}
