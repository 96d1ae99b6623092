// The state machine as Mermaid, for docs/architecture.md. Write it there with: npm run docs
import { readFileSync, writeFileSync } from "node:fs";
import { stateMachine } from "../core/stack/state-machine.ts";
import { type Definition, definition } from "../local/states/language.ts";

const PAGE = "docs/architecture.md";

function arrowsFrom(state: Definition["States"][string]): [to: string, label?: string][] {
  switch (state.Type) {
    case "Task":
      return [
        [state.Next],
        ...state.Catch.map(({ Next, ErrorEquals }): [string, string] => [
          Next,
          ErrorEquals.includes("States.ALL") ? "error" : "timeout",
        ]),
      ];
    case "Choice": {
      const rules = state.Choices.map((rule): [string, string] => [
        rule.Next,
        "StringEquals" in rule ? rule.StringEquals : `${rule.Variable.slice("$.".length)} ${rule.NumericEquals}`,
      ]);
      return [...rules, [state.Default]];
    }
    case "Wait":
      return [[state.Next]];
    case "Succeed":
    case "Fail":
      return [];
  }
}

const { StartAt, States } = definition.parse(stateMachine("steps"));
const arrows = Object.entries(States).flatMap(([from, state]) =>
  arrowsFrom(state).map(([to, label]) => `  ${from} --> ${to}${label ? `: ${label}` : ""}`),
);
const diagram = ["```mermaid", "stateDiagram-v2", `  [*] --> ${StartAt}`, ...arrows, "```"].join("\n");

const before = readFileSync(PAGE, "utf8");
const after = before.replace(/```mermaid\nstateDiagram-v2\n[^`]*```/, diagram);
if (!process.argv.includes("--check")) writeFileSync(PAGE, after);
else if (!before.includes(diagram)) {
  console.error(`The diagram in ${PAGE} is not the state machine's. Run: npm run docs`);
  process.exitCode = 1;
}
