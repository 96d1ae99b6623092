import { AttributeType, BillingMode, ProjectionType, Table } from "aws-cdk-lib/aws-dynamodb";
import { BlockPublicAccess, Bucket, BucketEncryption } from "aws-cdk-lib/aws-s3";
import { Construct } from "constructs";
import { table } from "../core/stack/table.ts";
import type { Settings } from "./props.ts";

const key = (name: string) => ({ name, type: AttributeType.STRING });

/** Everything that holds data. */
export class Storage extends Construct {
  readonly table: Table;
  readonly bucket: Bucket;

  constructor(
    scope: Construct,
    id: string,
    { removalPolicy, kmsKey: encryptionKey, retention, warmWriteUnits }: Settings,
  ) {
    super(scope, id);
    this.table = new Table(this, "Table", {
      partitionKey: key(table.partitionKey),
      timeToLiveAttribute: table.timeToLive,
      billingMode: BillingMode.PAY_PER_REQUEST,
      warmThroughput: warmWriteUnits ? { writeUnitsPerSecond: warmWriteUnits } : undefined,
      encryptionKey,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      removalPolicy,
    });
    for (const [indexName, { partitionKey, sortKey, carries }] of Object.entries(table.indexes)) {
      this.table.addGlobalSecondaryIndex({
        indexName,
        partitionKey: key(partitionKey),
        sortKey: key(sortKey),
        projectionType: carries ? ProjectionType.INCLUDE : ProjectionType.KEYS_ONLY,
        nonKeyAttributes: carries && [carries],
      });
    }
    this.bucket = new Bucket(this, "Bucket", {
      encryption: encryptionKey ? BucketEncryption.KMS : BucketEncryption.S3_MANAGED,
      encryptionKey,
      bucketKeyEnabled: encryptionKey && true,
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      removalPolicy,
      // Jobs share files, so these go by their own age. The sweep deletes the rest along with each job.
      lifecycleRules: [{ prefix: "files/", expiration: retention }],
    });
  }
}
