// What a command says while it works, all on stderr: a line for each thing that happens and, on a terminal, one more
// that keeps moving.
import { createLogUpdate } from "log-update";
import { formatSize, SECOND } from "../../core/units.ts";
import { colorsFor, plain } from "./text.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const BAR_WIDTH = 20;
const REDRAW_MS = { terminal: 100, pipe: 5 * SECOND };

export const bar = (done: number, total: number): string =>
  "█".repeat(total ? Math.round(BAR_WIDTH * Math.min(1, done / total)) : 0).padEnd(BAR_WIDTH, "░");

export class Reporter {
  readonly colors = colorsFor(process.stderr);
  /** The job's own output has left the cursor inside a line. */
  midLine = false;
  /** Only what is passed to `print` is shown. */
  readonly isQuiet: boolean;
  readonly #live: ReturnType<typeof createLogUpdate> | undefined;
  #drawnAt = Date.now();
  #showing = false;

  constructor(isQuiet = false) {
    this.isQuiet = isQuiet;
    // A terminal that has not been told its size, as under script(1), would have no room for the moving line.
    if (process.stderr.isTTY && !process.stderr.rows) Object.assign(process.stderr, { rows: 24, columns: 100 });
    this.#live = process.stderr.isTTY && !isQuiet ? createLogUpdate(process.stderr, { showCursor: true }) : undefined;
  }

  /** Whether there is a moving line. */
  get isLive(): boolean {
    return !!this.#live;
  }

  say(message: string): void {
    if (!this.isQuiet) this.print(this.colors.dim(`berth: ${plain(message)}`));
  }

  print(text: string): void {
    this.clear();
    process.stderr.write(`${this.midLine ? "\n" : ""}${text}\n`);
    this.midLine = false;
  }

  /** Shows the moving line. A pipe is told `forPipes` instead, now and then. */
  moving(line: string, forPipes?: string): void {
    if (Date.now() - this.#drawnAt < (this.#live ? REDRAW_MS.terminal : REDRAW_MS.pipe)) return;
    if (this.#live ? this.midLine : !forPipes) return;
    this.#drawnAt = Date.now();
    this.#showing = true;
    const spinner = this.colors.cyan(SPINNER[Math.floor(Date.now() / 100) % SPINNER.length]);
    if (this.#live) this.#live(`${spinner} ${line}`);
    else this.say(forPipes ?? "");
  }

  transfer(what: string, doneBytes: number, totalBytes?: number): void {
    const amount = formatSize(doneBytes) + (totalBytes ? ` of ${formatSize(totalBytes)}` : "");
    this.moving(`${plain(what)} ${totalBytes ? `${bar(doneBytes, totalBytes)} ` : ""}${amount}`, `${what}: ${amount}.`);
  }

  clear(): void {
    if (this.#showing) this.#live?.clear();
    this.#showing = false;
  }
}
