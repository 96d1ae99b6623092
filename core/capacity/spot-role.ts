// The service role under which EC2 launches spot instances, and what it needs of a KMS key that encrypts their disks.

export const SPOT_ROLE = "AWSServiceRoleForEC2Spot";
export const SPOT_ROLE_PATH = `role/aws-service-role/spot.amazonaws.com/${SPOT_ROLE}`;

/** As the EC2 user guide lists them, under "Service-linked role for Spot Instance requests". */
export const SPOT_KEY_OPERATIONS = [
  "Decrypt",
  "Encrypt",
  "GenerateDataKey",
  "GenerateDataKeyWithoutPlaintext",
  "CreateGrant",
  "DescribeKey",
  "ReEncryptFrom",
  "ReEncryptTo",
];

export const CREATE_SPOT_ROLE = "aws iam create-service-linked-role --aws-service-name spot.amazonaws.com";
export const GRANT_KEY_TO_SPOT = `aws kms create-grant --key-id KEY_ARN --grantee-principal arn:aws:iam::ACCOUNT:${SPOT_ROLE_PATH} --operations ${SPOT_KEY_OPERATIONS.join(" ")}`;
