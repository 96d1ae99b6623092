// Whether a GPU is the model that a job names.
//
// One card goes by many names. nvidia-smi says "NVIDIA RTX PRO 6000 Blackwell Server Edition", EC2's catalogue says
// "RTX PRO Server 6000", and a job file says "RTXPRO6000". So a job's name for a card is read as some of the card's own
// words, in any order, with or without spaces between them.

/** With one of these words, the same model number is another card: an RTX 5070 Ti is no RTX 5070. */
const VARIANT_WORDS = ["ti", "super", "ada", "pro", "d"];

const wordsOf = (name: string): string[] => name.toLowerCase().match(/[a-z0-9]+/g) ?? [];

/**
 * `wanted` must give the card's model number together with all of its variant words. A name with no model number at
 * all, such as "RTX" or "Blackwell", asks for any card of that family.
 */
export function isGpuNamed(cardName: string, wanted: string): boolean {
  // EC2's catalogue leaves the maker out.
  const words = [...new Set(["nvidia", ...wordsOf(cardName)])];
  const modelNumber = words.find((word) => /\d/.test(word));
  const variants = words.filter((word) => VARIANT_WORDS.includes(word));
  const isComplete = (used: string[]) =>
    modelNumber && used.includes(modelNumber) ? variants.every((word) => used.includes(word)) : used.length > 0;

  const canSpell = (rest: string, used: string[]): boolean =>
    rest === ""
      ? isComplete(used)
      : words.some(
          (word) => rest.startsWith(word) && !used.includes(word) && canSpell(rest.slice(word.length), [...used, word]),
        );
  return canSpell(wordsOf(wanted).join(""), []);
}
