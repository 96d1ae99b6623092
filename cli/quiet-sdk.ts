// The AWS SDK warns on Node 20 of a release that Berth does not use.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
