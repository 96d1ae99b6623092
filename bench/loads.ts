// The loads that press on AWS's limits, in the simulator. Run with: npm run bench:loads
import {
  atLowConcurrency,
  followedHosts,
  followedJob,
  jobsWithSecrets,
  throughOutage,
} from "../test/simulation/loads.ts";

const loads = {
  "one followed job": followedJob,
  "160 jobs with 10 secrets each": jobsWithSecrets,
  "16 jobs at a Lambda concurrency of 10, with launches": atLowConcurrency,
  "16 jobs at a Lambda concurrency of 10, on SSH hosts": () => atLowConcurrency({ isCloud: false }),
  "every write throttled for ten minutes": throughOutage,
  "200 followed hosts": () => followedHosts({ hosts: 200, minutes: 6 }),
  "100 followed hosts, and 100 that are pulling": () => followedHosts({ hosts: 200, minutes: 2, pullSeconds: 330 }),
};

for (const [load, run] of Object.entries(loads)) {
  const { violations, ...figures } = await run();
  console.log(JSON.stringify({ load, ...figures, violations: violations.length, first: violations[0] }));
  if (violations.length > 0) process.exitCode = 1;
}
