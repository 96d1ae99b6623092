import { expect, it } from "vitest";
import { parseImage } from "../../core/spec/image.ts";
import { MINUTE } from "../../core/units.ts";
import { pullImage } from "../../shim/runtimes/docker/pull.ts";

/** Pulls from an engine that reports `status` for its one layer, is silent for five minutes, and then has the image. */
function pullWithSilenceAfter(status, freeBytesAt) {
  let now = 0;
  const nextTurn = () => new Promise(setImmediate);
  const clock = {
    now: () => now,
    async sleep(ms) {
      await nextTurn();
      now += ms;
    },
  };
  const engine = {
    async *lines(_schema, _method, _path, { signal }) {
      yield { id: "layer", status, progressDetail: {} };
      for (; now < 5 * MINUTE; await nextTurn()) signal.throwIfAborted();
    },
  };
  const request = { signal: new AbortController().signal, onProgress() {} };
  return pullImage(engine, parseImage("app:1"), request, { clock, stallMs: MINUTE, movedAt: 0 }, () =>
    freeBytesAt(now),
  );
}

const filling = (now) => 1e9 - now;

it("waits for an engine that unpacks in silence, while the disk fills", async () => {
  await expect(pullWithSilenceAfter("Download complete", filling)).resolves.toBeUndefined();
});

it.each([
  ["the disk stands still", "Download complete", () => 1e9],
  ["a layer has yet to arrive, whatever else fills the disk", "Downloading", filling],
])("calls a silent pull stalled when %s", async (_, status, freeBytesAt) => {
  await expect(pullWithSilenceAfter(status, freeBytesAt)).rejects.toMatchObject({ fault: { cause: "stalled" } });
});
