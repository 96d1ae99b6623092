// Forwards local ports into whichever attempt of a job is running, across retries and dropped connections.

import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import { systemClock } from "../../core/clock.ts";
import { codeOf, messageOf } from "../../core/errors.ts";
import type { AttemptView, JobView } from "../../core/job/job.ts";
import type { Forward } from "../../core/spec/ports.ts";
import { SECOND, withFullStop } from "../../core/units.ts";
import { splice } from "../../transfer/streams.ts";
import type { Tunnel } from "./tunnel.ts";

/** sshd and fail2ban lock out an address whose logins keep failing. */
const RECONNECT_MS = { least: 500, most: 10 * SECOND, afterRefusal: 60 * SECOND };

const INTERRUPTED = "The connection that forwards the job's ports does not answer. Berth is trying to reconnect.";

export class Forwarder {
  readonly #ports: Forward[];
  readonly #open: () => Promise<Tunnel>;
  readonly #say: (message: string) => void;
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();
  #current: { attemptId: string; over: AbortController } | undefined;
  #tunnel: Promise<Tunnel> | undefined;
  #listening: Promise<string[]> | undefined;
  #complaint = "";

  constructor(ports: Forward[], open: () => Promise<Tunnel>, say: (message: string) => void) {
    this.#ports = ports;
    this.#open = open;
    this.#say = say;
  }

  update({ state, attempts }: JobView): void {
    const attempt = attempts.find(({ verdict, finishedAt }) => state === "running" && !verdict && !finishedAt);
    if (attempt?.id === this.#current?.attemptId) return;
    this.#current?.over.abort();
    this.#current = attempt && { attemptId: attempt.id, over: new AbortController() };
    if (attempt && this.#current) void this.#keepConnected(attempt, this.#current.over.signal);
  }

  async close(): Promise<void> {
    this.#current?.over.abort();
    await this.#listening?.catch(() => {});
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #keepConnected(attempt: AttemptView, over: AbortSignal): Promise<void> {
    for (let pause = RECONNECT_MS.least; !over.aborted; pause = Math.min(pause * 2, RECONNECT_MS.most)) {
      try {
        this.#tunnel = this.#open();
        const tunnel = await this.#tunnel;
        try {
          if (over.aborted) return;
          this.#listening ??= Promise.all(this.#ports.map((port) => this.#listen(port, attempt)));
          for (const line of await this.#listening) this.#say(line);
          [pause, this.#complaint] = [RECONNECT_MS.least, ""];
          void tunnel.watch((isAnswering) =>
            this.#complain(isAnswering ? "The job's ports are forwarded again." : INTERRUPTED),
          );
          await Promise.race([tunnel.ended, systemClock.sleep(Number.POSITIVE_INFINITY, over)]);
        } finally {
          tunnel.close();
        }
        await systemClock.sleep(RECONNECT_MS.least, over);
      } catch (error) {
        // The job's own end is the commonest cause, and news of that may still be on its way.
        await systemClock.sleep(2 * SECOND, over);
        const cause = withFullStop(messageOf(error));
        if (!over.aborted)
          this.#complain(
            `The job's ports are not forwarded: ${cause} Berth keeps trying, and still shows the job's output.`,
          );
        await systemClock.sleep(Object(error).fault === "login" ? RECONNECT_MS.afterRefusal : pause, over);
      }
    }
  }

  /** Returns what to tell the user. */
  async #listen({ local, job }: Forward, { runtime }: AttemptView): Promise<string> {
    if (runtime === "process" && (local ?? job) === job)
      return `The job runs on this machine, so its port is http://127.0.0.1:${job}`;
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => void this.#carry(socket, job));
    this.#servers.push(server);
    const listen = (port: number) => once(server.listen(port, "127.0.0.1"), "listening");
    const instead = await listen(local ?? 0).then(
      () => "",
      (error) => listen(0).then(() => `, since ${local} is ${codeOf(error) === "EACCES" ? "only for root" : "taken"}`),
    );
    return `Forwarding http://127.0.0.1:${Object(server.address()).port} to the job's port ${job}${instead}.`;
  }

  async #carry(socket: Socket, port: number): Promise<void> {
    this.#sockets.add(socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket)));
    try {
      const request = (await this.#tunnel)?.request(`/port/${port}`);
      await request?.accepted.catch((error) => {
        request.stream.close();
        this.#complain(`Could not reach the job's port ${port}: ${messageOf(error)}.`);
        throw error;
      });
      if (request && !socket.destroyed) splice(socket, request.stream);
      else request?.stream.close();
    } catch {
      socket.destroy();
    }
  }

  #complain(message: string): void {
    if (message !== this.#complaint) this.#say(message);
    this.#complaint = message;
  }
}
