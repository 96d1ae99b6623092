// The synthesized stack against the fake EC2, where each instance is a guest. Debian's cloud-init runs the user data
// that Berth sent to RunInstances, and nothing else prepares the instance for Berth.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, it } from "vitest";
import { MiB, SECOND } from "../../core/units.ts";
import { BOOT_MS, Guest } from "../support/guest/guest.ts";
import { FAST_KILL } from "../support/guest/guest-host.ts";
import { Registry } from "../support/registry.ts";
import { until } from "../support/scratch.ts";
import { Stack } from "../support/stack.ts";

/** Each sweep logs in to the guest, which costs it seconds. */
const SWEEP_MS = 10 * SECOND;

export function instanceSuite() {
  let stack, ec2, registry, image;

  const sweepUntil = (look) =>
    until(
      async () => {
        await stack.sweep();
        await sleep(SWEEP_MS);
        return look();
      },
      String(look),
      BOOT_MS,
    );
  const submit = async (job) =>
    (await stack.client().submit({ image, resources: { cpu: 0.2, memory: "32MB" }, ...job })).id;
  const final = (id) =>
    sweepUntil(async () => {
      const job = await stack.client().job(id);
      return job.verdict && job;
    });

  beforeAll(async () => {
    [stack, registry] = await Promise.all([Stack.deploy(), Registry.start()]);
    ({ ec2 } = stack.aws);
    image = registry.add("busybox");
    ec2.onLaunch = (instance) => {
      const userData = atob(instance.request.UserData);
      const lentPorts = [registry.server, stack.aws.server].map((server) => server.address().port);
      instance.guest = new Guest({ address: instance.address, port: 22, userData, lentPorts });
      instance.isUp = instance.guest.untilUp();
    };
  });
  afterAll(async () => {
    await Promise.all(ec2?.instances.map(({ guest }) => guest.halt()) ?? []);
    registry?.stop();
    await stack?.stop();
  });

  it("boots, is enrolled, runs a job, names a kill for memory, and is ended when it is idle", async () => {
    const plain = await submit({ commands: "echo hello", idle_duration: "1s" });
    const hog = await submit({ commands: `exec ${FAST_KILL}`, idle_duration: "1s" });
    expect([(await final(plain)).state, await stack.stdout(plain)]).toEqual(["succeeded", "hello\n"]);
    expect((await final(hog)).verdict).toMatchObject({ reason: "oom_killed", evidence: { peakBytes: 32 * MiB } });

    await sweepUntil(() => ec2.alive.length === 0);
    expect(ec2.instances).toMatchObject([{ reason: { code: "Client.UserInitiatedShutdown" } }]);
    expect(stack.errors).toEqual([]);
  });

  // A boot takes minutes, so this goes on with the guest of the test above. The fake EC2 has left it running, and the
  // guest knows nothing of its termination.
  it("shuts itself down after half an hour with no job and no word from the control plane", async () => {
    const [instance] = ec2.instances;
    const { guest } = instance;
    await instance.isUp;
    expect(await guest.sh("cloud-init status --wait")).toContain("status: done");

    // From here on there is no sweep, so nothing calls the instance. Its own timer fires when its clock is moved on.
    stack.dropsDoorbells = true;
    const lastCheck = () => guest.sh("systemctl show berth-dead-man --value --property ExecMainExitTimestampMonotonic");
    const staysOnAfter = async (minutes) => {
      const before = await lastCheck();
      await guest.sh(`date --set '+${minutes} minutes'`);
      await until(async () => ![before, "0"].includes(await lastCheck()));
      expect(await guest.sh("systemctl is-system-running || true")).not.toBe("stopping");
    };
    await staysOnAfter(20);
    // An attempt's folder holds a verdict that nobody has fetched.
    const attempts = "/home/berth/.berth-shim/*/attempts";
    await guest.sh(`cd ${attempts} && mkdir unfetched`);
    await staysOnAfter(12);

    await guest.sh(`cd ${attempts} && rmdir unfetched && date --set '+1 minute'`);
    await until(() => !guest.isOn, "the instance shuts itself down", BOOT_MS);
    // EC2 terminates an instance that shuts itself down only if its launch has asked for that.
    expect([guest.qemu.exitCode, instance.request.InstanceInitiatedShutdownBehavior]).toEqual([0, "terminate"]);
  });
}
