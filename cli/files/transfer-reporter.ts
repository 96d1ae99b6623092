/** Is told how an upload or a download goes. */
export interface TransferReporter {
  /** Gets a sentence about something that the user should know. */
  say(message: string): void;
  transfer(what: string, doneBytes: number, totalBytes?: number): void;
  /** The transfer is over. */
  clear(): void;
}

export const SILENT: TransferReporter = { say() {}, transfer() {}, clear() {} };
