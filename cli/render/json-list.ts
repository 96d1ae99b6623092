import { write } from "./text.ts";

/** Writes a JSON array to stdout, one element at a time. Nothing is written before the first element, or the end. */
export class JsonListWriter {
  #hasBegun = false;

  get hasBegun(): boolean {
    return this.#hasBegun;
  }

  add(element: unknown): Promise<void> {
    const before = this.#hasBegun ? "," : "[";
    this.#hasBegun = true;
    return write(process.stdout, `${before}\n  ${JSON.stringify(element)}`);
  }

  end(): Promise<void> {
    return write(process.stdout, this.#hasBegun ? "\n]\n" : "[]\n");
  }
}
