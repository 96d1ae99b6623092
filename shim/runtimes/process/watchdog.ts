import { type JobProcess, ownedBytes, signalProcess } from "./processes.ts";

/** Keeps a memory limit where there is no cgroup, the way the kernel would: by killing the largest process. */
export class Watchdog {
  memoryBytes = 0;
  peakBytes = 0;
  readonly #limitBytes: number;
  readonly #killed = new Set<number>();

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  /** Returns how many it has killed in all. */
  inspect(processes: JobProcess[]): number {
    const living = processes.filter(({ pid }) => !this.#killed.has(pid));
    const sum = (measure: (one: JobProcess) => number) => living.reduce((total, one) => total + measure(one), 0);
    const resident = sum(({ residentBytes }) => residentBytes);
    this.memoryBytes = resident > this.#limitBytes ? sum(ownedBytes) : resident;
    this.peakBytes = Math.max(this.peakBytes, this.memoryBytes);
    if (this.memoryBytes > this.#limitBytes) {
      const { pid } = living.reduce((a, b) => (b.residentBytes > a.residentBytes ? b : a));
      this.#killed.add(pid);
      signalProcess(pid, "SIGKILL");
    }
    return this.#killed.size;
  }
}
