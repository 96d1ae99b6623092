// A supervisor or a closed terminal ends a command as Ctrl-C does.
//
// Node catches a signal at once, but delivers it only at the next turn of the event loop. If the signal's last listener is
// removed in between, the signal is lost: nobody hears of it, and it does not end the process either.
import { setImmediate as nextTurn } from "node:timers/promises";
import { exitCodes } from "./failure.ts";

export const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

type Reaction = () => Promise<void>;

/**
 * The signals of a command that submits or follows jobs, from now until the process exits. A signal that comes before
 * `stopThenLeave` is held, since a command that ended during a submission would leave a job whose id nobody knows.
 */
export class Interrupts {
  #isHeld = false;
  /** What each of the next signals does. One more means that the user will not wait, and ends the process. */
  #reactions: Reaction[] = [
    async () => {
      this.#isHeld = true;
    },
  ];

  constructor() {
    const exit = () => process.exit(exitCodes.stopped);
    const react = () => (this.#reactions.shift() ?? exit)();
    for (const signal of SIGNALS) process.on(signal, react);
  }

  /** The first signal calls `leave`, unless `stop` is given. Then the first signal calls `stop`, and the second calls `leave`. */
  async stopThenLeave(stop: Reaction | undefined, leave: Reaction): Promise<void> {
    this.#reactions = stop ? [stop, leave] : [leave];
    if (this.#isHeld) await this.#reactions.shift()?.();
  }

  /** For a command that has only to print what it has submitted. A held signal lets it do that, and a new one ends it. */
  stopHolding(): void {
    this.#reactions = [];
  }
}

/** Calls `cleanUp` after `work`, and also if a signal is about to end the process. It leaves no listener behind. */
export async function withCleanUp<T>(cleanUp: () => void, work: () => Promise<T>): Promise<T> {
  let isWorking = true;
  const finish = () => {
    isWorking = false;
    cleanUp();
  };
  const stopListening = () => {
    for (const signal of SIGNALS) process.off(signal, onSignal);
  };
  const onSignal = (signal: NodeJS.Signals) => {
    if (isWorking) cleanUp();
    stopListening();
    // A program that handles the signal itself has just been told of it too.
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    return await work().finally(finish);
  } finally {
    // The first wait may end in the present turn, so only the second is sure to let a caught signal through.
    await nextTurn();
    await nextTurn();
    stopListening();
  }
}
