/**
 * Variables that a job gets unless it, or its image, sets them itself.
 *
 * A job's stdout is a pipe, and Python holds back what it prints to a pipe. A kill for memory or time would lose
 * those last lines, which are the ones that say how far the job had got.
 */
export const DEFAULT_ENV = { PYTHONUNBUFFERED: "1" };
