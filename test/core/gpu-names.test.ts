import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { GiB } from "../../core/units.ts";
import { hostWith, place, queuedJob, specOf } from "../support/records.ts";

/** Whether the dispatcher places a job that asks for `wanted` on a host whose one card is `cardName`. */
function isPlaced(wanted, cardName) {
  const host = hostWith("a", { gpus: [{ id: "GPU-0", name: cardName, memoryBytes: 24 * GiB }] });
  const [{ decision }] = place([queuedJob({ resources: { gpu: { name: wanted } } })], [host], 0);
  return "placement" in decision;
}

/** Each model as a job file names it, with the names that nvidia-smi, and then EC2's catalogue, give its cards. */
const MODELS = {
  RTX5070: ["NVIDIA GeForce RTX 5070", "NVIDIA GeForce RTX 5070 Laptop GPU"],
  RTX5070Ti: ["NVIDIA GeForce RTX 5070 Ti"],
  RTX4070: ["NVIDIA GeForce RTX 4070"],
  RTX4070SUPER: ["NVIDIA GeForce RTX 4070 SUPER"],
  RTX4070Ti: ["NVIDIA GeForce RTX 4070 Ti"],
  RTX4070TiSUPER: ["NVIDIA GeForce RTX 4070 Ti SUPER"],
  RTX4090: ["NVIDIA GeForce RTX 4090"],
  RTX4090D: ["NVIDIA GeForce RTX 4090 D"],
  GTX1080: ["GeForce GTX 1080"],
  GTX1080Ti: ["NVIDIA GeForce GTX 1080 Ti"],
  GTX1060: ["NVIDIA GeForce GTX 1060 6GB"],
  RTX6000: ["Quadro RTX 6000"],
  A6000: ["NVIDIA RTX A6000"],
  RTX6000Ada: ["NVIDIA RTX 6000 Ada Generation"],
  RTXPRO6000: [
    "NVIDIA RTX PRO 6000 Blackwell Workstation Edition",
    "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition",
    "NVIDIA RTX PRO 6000 Blackwell Server Edition",
    "RTX PRO Server 6000",
  ],
  RTXPRO4500: ["NVIDIA RTX PRO 4500 Blackwell", "RTX PRO 4500"],
  RTX4000: ["Quadro RTX 4000"],
  RTX4000Ada: ["NVIDIA RTX 4000 Ada Generation", "NVIDIA RTX 4000 SFF Ada Generation"],
  A4000: ["NVIDIA RTX A4000"],
  A40: ["NVIDIA A40"],
  A10: ["NVIDIA A10"],
  A10G: ["NVIDIA A10G", "A10G"],
  A100: ["NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe", "NVIDIA A100-PCIE-40GB", "A100"],
  H100: ["NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe", "NVIDIA H100 NVL", "H100"],
  H200: ["NVIDIA H200", "NVIDIA H200 NVL", "H200"],
  GH200: ["NVIDIA GH200 480GB"],
  B200: ["NVIDIA B200", "B200"],
  GB200: ["NVIDIA GB200"],
  L4: ["NVIDIA L4", "L4"],
  L40: ["NVIDIA L40"],
  L40S: ["NVIDIA L40S", "L40S"],
  T4: ["Tesla T4", "T4"],
  T4G: ["NVIDIA T4G", "T4g"],
  V100: ["Tesla V100-SXM2-16GB", "Tesla V100-PCIE-32GB", "V100"],
  V100S: ["Tesla V100S-PCIE-32GB"],
  TITANV: ["NVIDIA TITAN V"],
  TITANX: ["NVIDIA TITAN X (Pascal)"],
  TITANXp: ["NVIDIA TITAN Xp"],
};
const CARDS = Object.values(MODELS).flat();

it.each(Object.entries(MODELS))("gives a job that asks for %s that card, and no other", (wanted, cards) => {
  expect(CARDS.filter((card) => isPlaced(wanted, card))).toEqual(cards);
});

it.each([
  ["rtx 5070 ti", ["NVIDIA GeForce RTX 5070 Ti"]],
  ["NVIDIA RTX 6000 Ada Generation", ["NVIDIA RTX 6000 Ada Generation"]],
  ["4090", ["NVIDIA GeForce RTX 4090"]],
  ["RTXA6000", ["NVIDIA RTX A6000"]],
  ["A100-80GB", ["NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe"]],
  ["H100NVL", ["NVIDIA H100 NVL"]],
  ["NVIDIA L4", ["NVIDIA L4", "L4"]],
  ["RTX PRO Server 6000", ["NVIDIA RTX PRO 6000 Blackwell Server Edition", "RTX PRO Server 6000"]],
  ["Quadro", ["Quadro RTX 6000", "Quadro RTX 4000"]],
  ["RTX507", []],
  ["-", []],
])("reads %j as narrowly as it was written", (wanted, cards) => {
  expect(CARDS.filter((card) => isPlaced(wanted, card))).toEqual(cards);
});

describe("for any made-up card", () => {
  const model = fc.record({
    series: fc.constantFrom("RTX", "GTX", "RTX PRO", ""),
    number: fc.constantFrom("A10", "A100", "A1000", "L4", "L40", "L40S", "600", "6000", "5070"),
    variants: fc.subarray(["Ti", "SUPER", "Ada"]),
  });
  const card = fc.record({
    brand: fc.constantFrom("NVIDIA", "NVIDIA GeForce", "Tesla", ""),
    details: fc.subarray(["SXM4", "PCIe", "80GB", "Blackwell", "Max-Q", "Server Edition", "Generation"]),
    separator: fc.constantFrom(" ", "-"),
  });
  const nameOf = ({ series, number, variants }, { brand, details, separator }) =>
    `${brand} ${series} ${[number, ...variants, ...details].join(separator)}`.trim();
  const askFor = ({ series, number, variants }) => [series, number, ...variants].join("").replace(" ", "");

  it("its model's name and its whole name both find it, in any letter case", () => {
    fc.assert(
      fc.property(model, card, (which, details) => {
        const name = nameOf(which, details);
        const spellings = [askFor(which), askFor(which).toLowerCase(), ...(name.length <= 60 ? [name] : [])];
        expect(spellings.filter((wanted) => !isPlaced(wanted, name))).toEqual([]);
      }),
    );
  });

  it("a name with another number or other variant words does not find it", () => {
    fc.assert(
      fc.property(model, model, card, fc.constantFrom("number", "variants"), (which, other, details, part) => {
        fc.pre(String(other[part]) !== String(which[part]));
        expect(isPlaced(askFor({ ...which, [part]: other[part] }), nameOf(which, details))).toBe(false);
      }),
    );
  });
});

it.each([
  ["5070Ti", { names: ["5070Ti"], memoryBytes: {} }],
  ["3080ti:2", { names: ["3080ti"], count: { min: 2 } }],
  ["1Ti", { names: [], memoryBytes: { min: 2 ** 40 } }],
])("reads gpu: %s as a model only if no card has so much memory", (gpu, expected) => {
  expect(specOf({ resources: { gpu } }).resources.gpu).toMatchObject(expected);
});
