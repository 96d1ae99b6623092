// A call from one of Lambda's sandboxes to a service. It takes time, and may be refused, lose its reply, or be the
// sandbox's last. It is repeated as the SDK repeats it.
import { SECOND } from "../../../core/units.ts";
import { never } from "../time.ts";
import { awsError, throttle, timeout } from "./errors.ts";

const TRIES = { DynamoDB: 4, other: 3 };
/** The pause is a random part of this, which doubles with each try. */
const PAUSE_MS = { throttled: 1 * SECOND, other: 50 };
const TIMEOUT_MS = 8 * SECOND;

export function callsFrom(world, sandbox) {
  const { faults, limits, meter, chance } = world;
  const { clock } = sandbox;
  const mayCrash = () => (faults.strikes("crash") ? sandbox.die("Runtime.ExitError") : sandbox.isDead && never());

  async function once(service, api, work, fate) {
    await mayCrash();
    await world.pass(service === "EC2" ? "ec2" : service === "S3" ? "s3" : "call", clock);
    const fault = fate ?? faults.outageOf(service);
    if (fault === "server error") throw awsError("InternalServerError", 500);
    if (fault || !limits.admits(api)) throw throttle(service);
    if (api) meter.use("calls");
    if (api) limits.spend(api);
    const result = await work();
    await mayCrash();
    await world.pass("reply", clock);
    if (!faults.strikes("lost reply")) return result;
    await clock.sleep(TIMEOUT_MS);
    throw timeout();
  }

  /** `api` names what is counted and limited. */
  return async (service, api, work, tries = TRIES[service] ?? TRIES.other) => {
    // A fault that the SDK's own tries rode out would test nothing, so one strikes them all.
    const fate = ["throttling", "server error"].find((fault) => faults.strikes(fault));
    for (let failures = 0; ; failures++) {
      try {
        return await once(service, api, work, fate);
      } catch (error) {
        const mayPass = error.isThrottle || error.name === "TimeoutError" || error.$metadata?.httpStatusCode >= 500;
        if (!mayPass || failures + 1 >= tries) throw error;
        await clock.sleep(chance.between(0, PAUSE_MS[error.isThrottle ? "throttled" : "other"] * 2 ** failures));
      }
    }
  };
}
