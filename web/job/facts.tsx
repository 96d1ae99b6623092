import { parentNameOf } from "../../core/array/ids.ts";
import { describeVariables } from "../../core/array/own-variables.ts";
import { describeOffer } from "../../core/capacity/offer-name.ts";
import { isPriced } from "../../core/cost/priced.ts";
import type { JobView } from "../../core/job/job.ts";
import { describeRepo } from "../../core/spec/repos.ts";
import { shortOwner } from "../../core/team/owner.ts";
import { dollars } from "../../core/units.ts";
import { linkTo } from "../route.ts";

export function Facts({ job }: { job: JobView }) {
  const instance = job.attempts.at(-1)?.instance;
  const linkToJob = (id: string | undefined, name = id) => id && <a href={linkTo(`jobs/${id}`)}>{name}</a>;
  const facts = {
    Id: job.id,
    "Part of": linkToJob(job.parent, parentNameOf(job.name)),
    "Rerun of": linkToJob(job.summary?.inherited?.from ?? job.pipeline?.source),
    "Rerun as": linkToJob((job.summary ?? job.pipeline)?.reruns?.at(-1)),
    Schedule: job.schedule && <a href={linkTo("schedules")}>{job.schedule}</a>,
    Variables: describeVariables(job),
    Owner: shortOwner(job.owner),
    Team: job.team,
    Image: job.spec.image,
    Code: job.spec.repo && describeRepo(job.spec.repo),
    Submitted: new Date(job.submittedAt).toLocaleString(),
    Finished: job.finishedAt && new Date(job.finishedAt).toLocaleString(),
    Instance: instance && describeOffer(instance),
    "Estimated cost": isPriced(job) && dollars(job.estimatedCost),
  };
  return (
    <dl class="pairs">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
