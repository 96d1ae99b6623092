// Each suite boots a guest of its own. They share this file so that only one guest runs at a time, beside the other tests:
// an emulated CPU takes a whole core while it works, and the other tests use that core while it waits.
import { vi } from "vitest";
import { MINUTE } from "../../core/units.ts";
import { noGuest } from "../support/guest/guest.ts";
import { describeOnGuest } from "../support/guest/guest-host.ts";
import { describeInBed } from "../support/in-bed.ts";
import { containerdSuite } from "./containerd-suite.ts";
import { instanceSuite } from "./instance-suite.ts";
import { overlay2Suite } from "./overlay2-suite.ts";
import { systemdSuite } from "./systemd-suite.ts";

vi.setConfig({ testTimeout: 10 * MINUTE, hookTimeout: 10 * MINUTE });

describeOnGuest("under systemd", systemdSuite);
describeOnGuest("on overlay2", overlay2Suite);
describeOnGuest("on containerd's image store", containerdSuite);
describeInBed("an instance", instanceSuite, noGuest);
