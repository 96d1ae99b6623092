import { expect, it } from "vitest";
import { ON_OVERLAY2, verdictSuite } from "./verdict-suite.ts";

export function overlay2Suite(host) {
  it("the host has systemd's cgroup driver and cgroup v2, and its user has no root", async () => {
    const engine = await host.guest.sh("docker info --format '{{.Driver}} {{.CgroupDriver}} {{.CgroupVersion}}'");
    expect(engine).toBe("overlay2 systemd 2");
    expect(await host.guest.sh("id --name --groups ops; command -v sudo || true")).toBe("ops docker");
  });

  verdictSuite(host, ON_OVERLAY2);
}
