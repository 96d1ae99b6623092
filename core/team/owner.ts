// Who a job belongs to. On AWS its owner is an ARN, and in local mode a login name.

/** The team of every caller who is in no other. It has no rules until it is applied. */
export const DEFAULT_TEAM = "default";

/**
 * The AWS CLI and SDKs make up a new session name each time, which would part a user from their own jobs. Go's is a
 * time in nanoseconds. A shorter number is somebody's name.
 */
export const ownerOf = (arn: string): string =>
  arn.replace(/^(.*:assumed-role\/[^/]+)\/(?:(?:botocore-session-|aws-sdk-[a-z-]+-|aws-go-sdk-)\d+|\d{19})$/, "$1");

/** The end of an ARN is the person. */
export const shortOwner = (owner: string): string =>
  owner.replace(/^arn:[\w-]+:(iam|sts)::\d+:(assumed-role|user)\//, "");
