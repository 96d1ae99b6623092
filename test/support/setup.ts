import fc from "fast-check";
import { offlineEnv } from "../../scripts/offline-env.js";

fc.configureGlobal({ seed: Number(process.env.SEED ?? 20_260_101), numRuns: 200 });

// `npm test` sets these already. They are repeated for a test that is run from an editor.
Object.assign(process.env, offlineEnv);

// The CDK's validator takes longer to load than the rest of a synth. Only test/infra/template.test.ts turns it on.
process.env.CDK_VALIDATION = "false";
