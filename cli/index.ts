// `berth/client`: the typed client, without the CDK.
export type { Check, JobPage, OfferList, OutputList } from "../core/api/bodies.ts";
export type { FleetView, HostView } from "../core/api/fleet-view.ts";
export type { AttemptView, JobView } from "../core/job/job.ts";
export type { Reason, Verdict } from "../core/verdict/verdict.ts";
export { type Answer, Client, type Transport } from "./client.ts";
export { follow } from "./follow.ts";
export { type StackAccess, stackTransport } from "./stack-transport.ts";
export { targetClient } from "./target.ts";
