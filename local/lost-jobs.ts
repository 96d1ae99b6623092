// A sync stops every attempt that has no record. Here a user can replace the database or lose its last writes, and
// must hear which jobs that has cost.

import type { Link, Log } from "../control/ports/services.ts";
import { messageOf } from "../core/errors.ts";
import { findAttempt, type Job, jobIdOf } from "../core/job/job.ts";
import { methods } from "../core/protocol/protocol.ts";
import type { Home } from "./home.ts";
import { leaveNotice } from "./notices.ts";

interface Options {
  findJob(id: string): Promise<Job | undefined>;
  home: Home;
  log: Log;
}

/** Returns a link that names each such attempt, in the log and in a notice, before the sync can act on it. */
export function reportingLostJobs(link: Link, { findJob, home, log }: Options): Link {
  const reported = new Set<string>();

  async function reportIfLost(host: string, attemptId: string) {
    const jobId = jobIdOf(attemptId);
    if (findAttempt(await findJob(jobId), attemptId) || reported.has(attemptId)) return;
    reported.add(attemptId);
    log.warn("stopping a job that the database has lost", { jobId, attemptId, host });
    const message =
      `The job ${jobId} was still running on the host ${host}, but the database in ${home.database} has lost its ` +
      "record, so Berth is stopping it. Submit it again if you still need it.";
    try {
      leaveNotice(home, attemptId, message);
    } catch (error) {
      // The job may be what has filled the disk, so it has to be stopped all the same.
      log.warn("a notice cannot be written", { attemptId, error: messageOf(error) });
    }
  }

  return {
    ...link,
    async call(host, method, params) {
      const result = await link.call(host, method, params);
      // Records are lost only between control planes, and each one's first sync of a host asks for every attempt.
      if (method === "sync" && "cursor" in params && params.cursor === 0) {
        for (const { attemptId, stage, evidence } of methods.sync.result.parse(result).reports) {
          // An earlier control plane may have reported this attempt already, and told it to stop.
          if (stage === "ended" || evidence.interruption?.by === "user") continue;
          // One unreadable record must not fail the whole sync, which reads it again and reports the error.
          await reportIfLost(host.name, attemptId).catch(() => {});
        }
      }
      return result;
    },
  };
}
