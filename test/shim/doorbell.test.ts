import { expect, it } from "vitest";
import { MINUTE, SECOND } from "../../core/units.ts";
import { Doorbell } from "../../shim/rpc/doorbell.ts";
import { ManualClock } from "../support/manual-clock.ts";

/** A doorbell whose rings are each followed by a sync after `answerMs`. `rings` has their times, in seconds. */
function doorbellAnsweredIn(answerMs) {
  const clock = Object.assign(new ManualClock(), { time: MINUTE });
  const rings = [];
  const press = async () => {
    rings.push((clock.now() - MINUTE) / SECOND);
    void clock.sleep(answerMs).then(() => doorbell.heard());
  };
  const doorbell = new Doorbell(press, clock);
  const keepRinging = async (about, seconds) => {
    for (let count = 0; count < seconds * 10; count++) {
      doorbell.ring(about);
      await clock.advance(100);
    }
  };
  return { doorbell, clock, rings, keepRinging };
}

it("rings once for all the news that comes before the sync", async () => {
  const { rings, keepRinging, clock } = doorbellAnsweredIn(8 * SECOND);
  await keepRinging("state", 7);
  await clock.advance(MINUTE);
  expect(rings).toEqual([0]);
});

it("rings for progress less often, the longer its last ring had to wait", async () => {
  const [quick, slow] = [doorbellAnsweredIn(300), doorbellAnsweredIn(2 * SECOND)];
  for (const { keepRinging } of [quick, slow]) await keepRinging("progress", 10);
  expect([quick.rings, slow.rings]).toEqual([[0, 3, 6, 9], [0]]);
});

it("does not keep an ending waiting behind progress", async () => {
  const { doorbell, clock, rings, keepRinging } = doorbellAnsweredIn(2 * SECOND);
  await keepRinging("progress", 5);
  doorbell.ring("state");
  await clock.advance(0);
  expect(rings).toEqual([0, 5]);
});

it("repeats a ring that brings no sync, a bounded number of times", async () => {
  const { doorbell, clock, rings } = doorbellAnsweredIn(Number.POSITIVE_INFINITY);
  doorbell.ring("state");
  await clock.advance(10 * MINUTE);
  expect(rings).toEqual([0, 15, 30]);
});

it("sends heartbeats only while it has jobs and no sync comes", async () => {
  const clock = new ManualClock();
  const heartbeats = [];
  const doorbell = new Doorbell(
    async (isHeartbeat) => void heartbeats.push([clock.now() / SECOND, isHeartbeat]),
    clock,
  );
  void doorbell.keepSendingHeartbeats(() => clock.now() < 300 * SECOND);
  for (let second = 1; second <= 600; second++) {
    await clock.advance(SECOND);
    if (second === 60 || second === 120) doorbell.heard();
  }
  expect(heartbeats).toEqual([195, 270].map((second) => [second, true]));
});
