import { randomUUID } from "node:crypto";
import { SendMessageCommand, type SQSClient } from "@aws-sdk/client-sqs";
import type { Queues } from "../../control/ports/services.ts";

export const sqsQueues = (client: SQSClient, dispatchUrl: string, checkUrl: string): Omit<Queues, "advance"> => ({
  async dispatch(message) {
    await client.send(
      new SendMessageCommand({
        QueueUrl: dispatchUrl,
        MessageBody: JSON.stringify(message),
        // One group gives one pass at a time. Equal hints are not duplicates: each says that something has changed.
        MessageGroupId: "dispatch",
        MessageDeduplicationId: randomUUID(),
      }),
    );
  },
  async check(message, DelaySeconds) {
    await client.send(
      new SendMessageCommand({ QueueUrl: checkUrl, MessageBody: JSON.stringify(message), DelaySeconds }),
    );
  },
});
