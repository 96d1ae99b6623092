import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { MiB } from "../../core/units.ts";
import { imageStores } from "../support/guest/guest-host.ts";
import { layer } from "../support/images.ts";
import { refuseAnonymous } from "../support/registry.ts";
import { ownEngineSuite } from "./own-engine-suite.ts";
import { ON_CONTAINERD, verdictSuite } from "./verdict-suite.ts";

export function containerdSuite(host) {
  // The shim has met the engine on overlay2, and is not restarted.
  beforeAll(() => host.useEngine(imageStores.containerd));

  it("the shim sees that the engine has changed, and holds a job to its disk limit", async () => {
    const { verdict } = await host.run({
      commands: "head -c 30000000 /dev/zero > /tmp/f",
      resources: { disk: "10MB" },
    });
    expect(verdict).toMatchObject({ reason: "disk_full", evidence: { limitBytes: 10 * MiB } });
    expect((await host.user.hosts())[0].health.disk.path).toBe("/var/lib/containerd");
  });

  it("an image counts with its size on disk, and not with that of its download", async () => {
    const zeros = await layer([{ name: "zeros", zeroMegabytes: 12 }]);
    const image = host.registry.add("unpacks-larger", { layers: [host.registry.busybox, zeros] });
    await host.run({ image, commands: "true" });
    // A host's room is its free space, and what evicting Berth's images would add to that.
    const evictableBytes = async () => {
      const [{ capacity, health }] = await host.user.hosts();
      return capacity.diskBytes - health.disk.freeBytes;
    };
    await expect.poll(evictableBytes).toBeGreaterThan(12 * MiB);
  });

  it("a private image that is on the host needs credentials under its digest too", async () => {
    host.registry.challenges = true;
    onTestFinished(() => Object.assign(host.registry, { challenges: false }));
    const signedIn = { commands: "true", registry_auth: { username: "me", password: "s3cret" } };
    const tagged = host.registry.add("by-digest", { onManifest: refuseAnonymous });
    await host.run({ ...signedIn, image: tagged });
    const [image] = await host.guest.lines(`docker image inspect --format '{{index .RepoDigests 0}}' ${tagged}`);
    // The job with credentials goes first, since it must not open the image to the next.
    const runs = [await host.run({ ...signedIn, image }), await host.run({ commands: "true", image })];
    expect(runs.map(({ verdict }) => verdict.reason)).toEqual(["completed", "image_denied"]);
  });

  verdictSuite(host, ON_CONTAINERD);
  describe("a job with docker: true", () => ownEngineSuite(host));
}
