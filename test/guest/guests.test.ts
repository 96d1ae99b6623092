// The suites share this file so that only one guest runs at a time, beside the other tests. An emulated CPU takes a whole
// core while it works, and the other tests use that core while it waits.
import { describe, vi } from "vitest";
import { MINUTE } from "../../core/units.ts";
import { noGuest } from "../support/guest/guest.ts";
import { describeOnGuest } from "../support/guest/guest-host.ts";
import { describeInBed } from "../support/in-bed.ts";
import { containerdSuite } from "./containerd-suite.ts";
import { instanceSuite } from "./instance-suite.ts";
import { overlay2Suite } from "./overlay2-suite.ts";
import { systemdSuite } from "./systemd-suite.ts";
import { witnessSuite } from "./witness-suite.ts";

vi.setConfig({ testTimeout: 10 * MINUTE, hookTimeout: 10 * MINUTE });

// A boot and an enrolment take a minute, so these share one guest. Their order matters: the first two expect that jobs have
// only run one at a time, and the last removes the host.
describeOnGuest("a modern host", (host) => {
  describe("on overlay2", () => overlay2Suite(host));
  describe("on containerd's image store", () => containerdSuite(host));
  describe("with no root", () => witnessSuite(host));
  describe("under systemd", () => systemdSuite(host));
});
describeInBed("an instance", instanceSuite, noGuest);
