// The stack, in one process: the same handlers and the same state machine, between local edges.

import { httpReceivers } from "../adapters/notices/receivers.ts";
import type { TableAccess } from "../adapters/store/items.ts";
import { storesIn } from "../adapters/store/stores.ts";
import { syncHost } from "../control/hosts/sync.ts";
import { answerTransferRequests } from "../control/hosts/transfer-requests.ts";
import { runStep } from "../control/jobs/steps.ts";
import { notices } from "../control/notices/send.ts";
import { type Services, Unreachable } from "../control/ports/services.ts";
import { dispatch } from "../control/queue/dispatch.ts";
import { sweepAttempts } from "../control/sweep/attempts.ts";
import { health } from "../control/sweep/health.ts";
import { messageOf } from "../core/errors.ts";
import { executionName, stateMachine } from "../core/stack/state-machine.ts";
import { SECOND } from "../core/units.ts";
import { LocalQueue } from "./queue.ts";
import { Interpreter } from "./states/interpreter.ts";

const timing = {
  /** Sweeps cost nothing here, so they come far more often than the stack's. */
  sweepMs: 5 * SECOND,
  longPollMs: 10 * SECOND,
  idleMs: 500,
  transferRequestMs: 1 * SECOND,
  redialMs: { least: 100, most: 5 * SECOND },
};

export const localDefinition = stateMachine("steps");

type Edges = Pick<
  Services,
  "log" | "logs" | "blobs" | "secrets" | "registryLogin" | "link" | "retentionMs" | "announceBudget"
>;

export function wirePlane(table: TableAccess, edges: Edges): Services {
  const { clock } = table;
  const { log } = edges;
  const failed = (what: string) => (error: unknown) => log.error(`${what} failed`, { error });
  const dispatchQueue = new LocalQueue({
    batchSize: 100,
    concurrency: 1,
    handle: (event) => dispatch(services, event),
    onError: failed("dispatch"),
  });
  const checkQueue = new LocalQueue({
    batchSize: 1,
    concurrency: 64,
    handle: (event) => health(services, event),
    onError: failed("check"),
  });
  const noticeQueue = new LocalQueue({
    batchSize: 1,
    concurrency: 64,
    handle: (event) => notices(services, event),
    onError: failed("notice"),
  });
  /** With no delay, the message is in its queue by the time that this resolves. */
  const sendAfter = async (seconds: number, queue: LocalQueue, message: object) => {
    if (seconds === 0) await queue.send(message);
    else void clock.sleep(seconds * SECOND).then(() => queue.send(message));
  };
  const interpreter = new Interpreter(localDefinition, {
    clock,
    invoke: (event) =>
      runStep(services, event).catch((error) => {
        failed("step")(error);
        throw error;
      }),
    onEnd: ({ name, states, error }) => log.info("execution ended", { execution: name, states, errorName: error }),
  });
  const services: Services = {
    ...edges,
    measure() {},
    clock,
    ...storesIn(table),
    receivers: httpReceivers({ onlyPublicHttps: false }),
    queues: {
      dispatch: (message) => dispatchQueue.send(message),
      advance: (jobId) => checkQueue.send({ hosts: [], advance: jobId }),
      notify: (jobId, delaySeconds = 0) => sendAfter(delaySeconds, noticeQueue, { jobId }),
      async check({ hosts, dispatch, advance, schedule }, delaySeconds = 0) {
        // One message for each host, so that a slow host's do not pile up in front of the others'.
        for (const name of hosts) await checkQueue.send({ hosts: [name] });
        if (dispatch) await sendAfter(delaySeconds, dispatchQueue, dispatch);
        if (advance || schedule) await sendAfter(delaySeconds, checkQueue, { hosts: [], advance, schedule });
      },
    },
    executions: {
      start: async (input) => interpreter.start(executionName(input), input),
      answer: async (token, outcome) => void interpreter.succeed(token, outcome),
    },
  };
  return services;
}

/** The schedule, and a long poll of each host in place of its doorbell. */
export async function keepSweeping(services: Services, stopped: AbortSignal): Promise<void> {
  const polled = new Set<string>();
  const logFailure = (error: unknown) => services.log.error("sweep failed", { error });
  // Executions live in memory, so none has survived the start. The attempts are adopted apart from the rest of the sweep,
  // since any other chore that kept failing would have them adopted again each time.
  let areAdopted = false;
  const adoptAll = async () => {
    await sweepAttempts(services, { executionsLost: true });
    areAdopted = true;
  };
  for (; !stopped.aborted; await services.clock.sleep(timing.sweepMs, stopped)) {
    try {
      for (const name of await services.hosts.names()) {
        if (polled.has(name)) continue;
        polled.add(name);
        void poll(services, name, stopped).finally(() => polled.delete(name));
      }
      if (!areAdopted) await adoptAll().catch(logFailure);
      await health(services, {});
    } catch (error) {
      logFailure(error);
    }
  }
}

async function poll(services: Services, name: string, stopped: AbortSignal): Promise<void> {
  const { least, most } = timing.redialMs;
  const transfers = new LocalQueue({
    batchSize: 1,
    concurrency: 1,
    handle: () =>
      services.hosts.get(name).then((host) => host && answerTransferRequests(services, host, timing.transferRequestMs)),
    // The shim keeps them, and the next sync tells of them again.
    onError: (error) => services.log.warn("transfers broke off", { host: name, error: messageOf(error) }),
  });
  for (let cursor = 0, pause = least; !stopped.aborted; ) {
    try {
      const host = await services.hosts.get(name);
      if (!host) return;
      // Dialling a host that is silent, or has no shim, is left to the checks: sshd punishes haste.
      if (host.ssh && (host.silence || !host.enrolment?.installed)) await services.clock.sleep(timing.idleMs, stopped);
      else {
        const news = await syncHost(services, host, { cursor, waitMs: timing.longPollMs });
        cursor = news.cursor;
        if (news.hasErrands) await transfers.send({});
      }
      pause = least;
    } catch (error) {
      // Silence is the scheduled check's to count.
      if (!(error instanceof Unreachable)) services.log.error("sync failed", { host: name, error });
      await services.clock.sleep(pause, stopped);
      pause = Math.min(pause * 2, most);
    }
  }
}
