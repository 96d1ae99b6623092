import { useRef } from "preact/hooks";
import type { JobView } from "../../core/job/job.ts";
import { jobStates } from "../../core/job/states.ts";
import { inputLimits } from "../../core/limits.ts";
import { shortOwner } from "../../core/team/owner.ts";
import { reasons } from "../../core/verdict/verdict.ts";
import { goTo, linkTo } from "../route.ts";
import type { JobFilter } from "./read-list.ts";

const LONGEST_LABEL = inputLimits.nameLength + "=".length + inputLimits.labelValueLength;

/** `jobs` are those on the screen, whose owners, teams and labels are offered as suggestions. */
export function Filters({ filter, jobs }: { filter: JobFilter; jobs: JobView[] }) {
  const lastTyped = useRef<{ name: string; link: string } | undefined>(undefined);
  const linkWith = (name: string, value: string) => linkTo("jobs", { ...filter, cursor: undefined, [name]: value });
  /** Back undoes all that was typed into one field, and not each letter. */
  const type = (name: string, value: string) => {
    const replace = lastTyped.current?.name === name && lastTyped.current.link === location.hash;
    goTo(linkWith(name, value), { replace });
    lastTyped.current = { name, link: location.hash };
  };

  const field = (name: keyof JobFilter, label: string, suggestions: string[] = []) => (
    <label>
      {label}
      <input
        type="search"
        name={name}
        list={`known-${name}`}
        maxLength={name === "label" ? LONGEST_LABEL : 200}
        value={filter[name] ?? ""}
        onInput={({ currentTarget }) => type(name, currentTarget.value)}
      />
      <datalist id={`known-${name}`}>
        {[...new Set(suggestions)].map((value) => (
          <option key={value} value={value} />
        ))}
      </datalist>
    </label>
  );
  const choice = (name: keyof JobFilter, label: string, values: readonly string[]) => (
    <label>
      {label}
      <select
        name={name}
        value={filter[name] ?? ""}
        onChange={({ currentTarget }) => goTo(linkWith(name, currentTarget.value))}
      >
        <option value="">Any</option>
        {values.map((value) => (
          <option key={value}>{value}</option>
        ))}
      </select>
    </label>
  );
  const labels = jobs.flatMap(({ spec }) => Object.entries(spec.labels ?? {}).map((pair) => pair.join("=")));
  return (
    <search class="controls">
      {field("text", "Name or id")}
      {choice("state", "State", jobStates)}
      {choice("reason", "Reason", reasons.toSorted())}
      {field(
        "owner",
        "Owner",
        jobs.map(({ owner }) => shortOwner(owner)),
      )}
      {field(
        "team",
        "Team",
        jobs.map(({ team }) => team),
      )}
      {field("label", "Label", labels)}
    </search>
  );
}
