import { Duration } from "aws-cdk-lib";
import { Alarm, ComparisonOperator, type IMetric, Metric, TreatMissingData } from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import { Construct } from "constructs";
import { METRICS_NAMESPACE, type Metric as Name } from "../core/stack/metrics.ts";
import type { Parts } from "./parts.ts";

const period = Duration.minutes(10);

export class Alarms extends Construct {
  constructor(scope: Construct, id: string, { props, deployment, queues }: Parts) {
    super(scope, id);
    const sum = (metricName: Name, dimensions = {}) =>
      new Metric({
        namespace: METRICS_NAMESPACE,
        metricName,
        dimensionsMap: { service: deployment, ...dimensions },
        statistic: "Sum",
        period,
      });
    const alarm = (name: string, metric: IMetric, alarmDescription: string, onNone = false) => {
      const made = new Alarm(this, name, {
        metric,
        alarmDescription,
        threshold: 1,
        evaluationPeriods: 1,
        comparisonOperator: onNone
          ? ComparisonOperator.LESS_THAN_THRESHOLD
          : ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
        treatMissingData: onNone ? TreatMissingData.BREACHING : TreatMissingData.NOT_BREACHING,
      });
      if (props.alarmTopic) made.addAlarmAction(new SnsAction(props.alarmTopic));
    };

    for (const queue of queues.deadLetters) {
      alarm(
        queue.node.id,
        queue.metricApproximateNumberOfMessagesVisible({ period }),
        "A function keeps failing. Read its log, and then purge this queue: the sweep repeats every message.",
      );
    }
    alarm(
      "SilentSweep",
      sum("Sweeps"),
      "No sweep has finished, so jobs and instances may not end. Read the health function's log.",
      true,
    );
    alarm(
      "InternalError",
      sum("Verdicts", { reason: "internal_error" }),
      "An attempt ended by Berth's own fault. Search the logs for its job's id.",
    );
    alarm(
      "Defects",
      sum("Defects"),
      'Some job or host is held up. Search the logs for "record not read" and "dispatch failed in part".',
    );
    alarm(
      "HostsSilentTogether",
      sum("HostsSilentTogether"),
      "Much of a fleet stopped answering at once, so Berth may be shut out. Check its security group, routes and jump host. The hosts keep their jobs for an hour.",
    );
    alarm(
      "StuckInstances",
      sum("StuckInstances"),
      "An instance will not terminate, and is billing. `berth fleet ls` has the cause.",
    );
  }
}
