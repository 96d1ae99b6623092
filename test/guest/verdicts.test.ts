import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { addCaseImages, verdictCases } from "../bed/verdict-cases.ts";
import { BOOT_MS, noGuest } from "../support/guest/guest.ts";
import { GuestHost, imageStores } from "../support/guest/guest-host.ts";
import { describeInBed } from "../support/in-bed.ts";

describeInBed(
  "on a host with systemd, cgroup v2 and no root",
  () => {
    let host;
    beforeAll(async () => {
      host = await GuestHost.start();
      await host.enrol();
    }, BOOT_MS);
    afterAll(() => host?.stop());

    describe.each(Object.keys(imageStores))("with the %s image store, the verdict on a job that", (store) => {
      beforeAll(() => Promise.all([addCaseImages(host.registry), host.restartEngine(imageStores[store])]));

      it.each(verdictCases)("%s", async (_, job, expected) => {
        const { verdict, attempts } = await host.run({ ...job, image: host.registry.name(job.image ?? "busybox") });
        expect(verdict, JSON.stringify(verdict)).toMatchObject(expected);
        expect(attempts.length).toBeLessThanOrEqual(1);
      });
    });
  },
  noGuest,
);
