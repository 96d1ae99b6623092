export const SIGTERM = 15;

/** How a shell or an engine reports a process that SIGKILL ended. */
export const SIGKILL_EXIT = 137;
