// Errors as the SDK throws them.

export const awsError = (name, httpStatusCode = 400, message = name) =>
  Object.assign(new Error(message), { name, $metadata: { httpStatusCode }, isSimulated: true });

/** Each service's own name and status for "too fast". */
const THROTTLES = {
  DynamoDB: ["ProvisionedThroughputExceededException", 400],
  "Parameter Store": ["ThrottlingException", 400],
  "Step Functions": ["ThrottlingException", 400],
  SQS: ["RequestThrottled", 400],
  S3: ["SlowDown", 503],
  EC2: ["RequestLimitExceeded", 503],
  Lambda: ["TooManyRequestsException", 429],
};

export const throttle = (service) =>
  Object.assign(awsError(...THROTTLES[service], "Rate exceeded"), { isThrottle: true });

/** The SDK gave up waiting, so there is no status. */
export const timeout = () => Object.assign(awsError("TimeoutError"), { $metadata: {} });
