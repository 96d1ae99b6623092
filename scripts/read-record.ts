// Prints the JSON of a compressed record, from the base64 that the AWS CLI shows: npx tsx scripts/read-record.ts < FILE
import { text } from "node:stream/consumers";
import { textOf } from "../adapters/store/compression.ts";

console.log(textOf(Buffer.from(await text(process.stdin), "base64")));
