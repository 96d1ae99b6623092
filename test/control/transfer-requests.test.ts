import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, it } from "vitest";
import { answerTransferRequests } from "../../control/hosts/transfer-requests.ts";
import { systemClock } from "../../core/clock.ts";
import { MiB } from "../../core/units.ts";
import { TransferRequests } from "../../shim/files/transfer-requests.ts";
import { queuedJob } from "../support/records.ts";

it("answers the oldest request in the first call, though it is slower than the downloads that fill that call", async () => {
  const job = queuedJob();
  const attemptId = `${job.id}-1`;
  job.attempts = [{ id: attemptId, number: 1, host: "local", verdict: null, outputs: [] }];
  job.spec.files = [{ path: "input", archive: { sha256: "0".repeat(64), bytes: 100 * MiB } }];
  const shim = new TransferRequests(systemClock, () => {});
  const services = {
    jobs: { get: async () => job },
    link: { call: (_host, _method, exchange) => shim.exchange(exchange) },
    blobs: { forHosts: { read: async () => Buffer.alloc(MiB), write: () => nextTurn() } },
  };

  const answered = [];
  const ask = (request) =>
    shim.ask(attemptId, request, new AbortController().signal).then(() => answered.push(request.kind));
  const asked = [
    ask({ kind: "write", output: 0, part: 0, offset: 0, data: Buffer.alloc(1) }),
    ...Array.from({ length: 8 }, () => ask({ kind: "read", input: 0, part: 0, offset: 0 })),
  ];
  await Promise.all([answerTransferRequests(services, { name: "local" }, 0), ...asked]);
  expect(answered).toEqual(["write", ...Array(8).fill("read")]);
});
