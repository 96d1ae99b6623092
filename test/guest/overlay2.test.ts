import { describe, expect, it } from "vitest";
import { diskAndImageCases, verdictCases } from "../bed/verdict-cases.ts";
import { describeOnGuest } from "../support/guest/guest-host.ts";
import { verdictSuite } from "./verdict-suite.ts";
import { witnessSuite } from "./witness-suite.ts";

describeOnGuest("on overlay2", (host) => {
  it("the host has systemd's cgroup driver and cgroup v2, and its user has no root", async () => {
    const engine = await host.guest.sh("docker info --format '{{.Driver}} {{.CgroupDriver}} {{.CgroupVersion}}'");
    expect(engine).toBe("overlay2 systemd 2");
    expect(await host.guest.sh("id --name --groups ops; command -v sudo || true")).toBe("ops docker");
  });

  // An emulated job takes ten seconds, so the cases that do not depend on the store are left to containerd's suite.
  verdictSuite(host, process.env.BERTH_ALL_CASES ? verdictCases : diskAndImageCases);
  describe("with no root", () => witnessSuite(host));
});
