// A large array in the simulator, with AWS's limits and list prices. Run with: npm run bench:array-scale [-- CHILDREN HOSTS]
import { largeArray } from "../test/simulation/cost/array.ts";

const [children = 100_000, hosts = 1000] = process.argv.slice(2).map(Number);
const { peaks, ...figures } = await largeArray({ children, hosts });
const shareOfLimit = Object.fromEntries(peaks.map(({ measure, peak, limit }) => [measure, peak / limit]));
const rounded = (_, value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value);
console.log(JSON.stringify({ measure: `${children} children on ${hosts} hosts`, ...figures, shareOfLimit }, rounded));
