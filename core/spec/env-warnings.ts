// Berth passes the values in `env` as they are written. dstack and shells expand `${NAME}`, so people expect that.

import { inputLimits } from "../limits.ts";
import { withTheRest } from "../units.ts";

const NAMES_SHOWN = 5;

/** A bare `$word` is often part of a password or a pattern, so it counts only if the word is a known variable. */
const WELL_KNOWN = /^(HOME|USER|PWD|TMPDIR|\w*PATH|(BERTH|DSTACK|CUDA|CONDA)_\w+)$/;

function refersToVariable(value: string, env: Record<string, string>): boolean {
  if (/\$\{[A-Za-z_]\w*[}:-]/.test(value)) return true;
  return [...value.matchAll(/\$([A-Za-z_]\w*)/g)].some(
    ([, name = ""]) => WELL_KNOWN.test(name) || Object.hasOwn(env, name),
  );
}

/** At most one warning, of a bounded length. It names variables and quotes no value, since a value may be a secret. */
export function envWarnings(env: Record<string, string>): string[] {
  const names = Object.entries(env)
    .filter(([, value]) => refersToVariable(value, env))
    .map(([name]) => name.slice(0, inputLimits.nameLength));
  if (names.length === 0) return [];
  const subject =
    names.length === 1
      ? `The value of ${names[0]} refers`
      : `The values of ${withTheRest(names.slice(0, NAMES_SHOWN), names.length)} refer`;
  return [
    `env: ${subject} to a variable, but values are not expanded, so the job gets the literal text. ` +
      `To extend one of the image's variables, export it in commands, as in: export PATH="/extra:$PATH"`,
  ];
}
