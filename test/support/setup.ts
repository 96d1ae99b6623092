import fc from "fast-check";

fc.configureGlobal({ seed: Number(process.env.SEED ?? 20_260_101), numRuns: 200 });

// `npm test` sets these already. They are repeated for a test that is run from an editor.
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
  AWS_REGION: "us-east-1",
  AWS_ENDPOINT_URL: "http://127.0.0.1:9",
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
});
