// Submits a job for a `BerthRunJob` task in a user's state machine. The job's ending answers the task's token.

import { ulid } from "ulid";
import * as z from "zod";
import type { Job } from "../../core/job/job.ts";
import { parseWork } from "../../core/spec/pipeline-file.ts";
import { REFUSED_TASK } from "../../core/stack/task.ts";
import { Access } from "../api/access.ts";
import { requireUpgraded } from "../api/admission.ts";
import { ApiError, invalidBody } from "../api/problem.ts";
import { digest, submitNew } from "../api/submit.ts";
import { ServiceBusy, willPass } from "../ports/passing-trouble.ts";
import type { Services } from "../ports/services.ts";

const taskEvent = z.object({
  /** Step Functions' own limit. */
  token: z.string().min(1).max(2048),
  /** This ARN becomes the job's owner. It cannot be a person's, so a task cannot use anybody's files or pass as them. */
  stateMachine: z.string().regex(/^arn:[\w-]+:states:[\w-]+:\d{12}:stateMachine:[^\s]{1,200}$/),
  job: z.unknown(),
});

export async function runTask(services: Services, event: unknown): Promise<{ id: string }> {
  const { token, stateMachine: owner, job: document } = taskEvent.parse(event);
  try {
    const parsed = parseWork(document);
    if (!parsed.ok) throw invalidBody(parsed.problems);
    await requireUpgraded(services, "The jobs of a state machine");
    const adapt = async (job: Job) => ({ ...job, taskToken: token });
    const access = await Access.of(services, { name: owner, isAdmin: false });
    const submission = { ...parsed.value, access, owner, freshId: ulid(services.clock.now()), adapt };
    const { job } = await submitNew(services, { ...submission, idempotencyKey: digest(token) });
    return { id: job.id };
  } catch (error) {
    // Step Functions matches an error by its name. A 409 is worth another try, as while the stack is being upgraded.
    if (error instanceof ApiError && error.status !== 409)
      throw Object.assign(new Error(error.message), { name: REFUSED_TASK });
    throw error instanceof ApiError || willPass(error) ? new ServiceBusy(String(error)) : error;
  }
}
