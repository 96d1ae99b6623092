import { Metrics } from "@aws-lambda-powertools/metrics";
import type { Services } from "../../control/ports/services.ts";
import { METRICS_NAMESPACE, metricUnits } from "../../core/stack/metrics.ts";

/** Each is a line in the function's log, which CloudWatch reads. */
export function cloudWatchMetrics(deployment: string): Services["measure"] {
  const metrics = new Metrics({ namespace: METRICS_NAMESPACE, serviceName: deployment });
  return (name, value, dimensions = {}) => {
    const single = metrics.singleMetric();
    for (const [key, text] of Object.entries(dimensions)) single.addDimension(key, text);
    single.addMetric(name, metricUnits[name], value);
  };
}
