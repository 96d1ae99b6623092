import type { FleetView, HostView } from "../core/api/fleet-view.ts";
import { counted, dollars, formatSize } from "../core/units.ts";
import { POLL_MS, useLive } from "./api.ts";
import { Badge, Empty, Loaded, Problem } from "./parts.tsx";
import { linkTo, useTitle } from "./route.ts";

/** Each look reads every host, so a large fleet is looked at less often. */
const pauseAfter = (fleets: FleetView[]) => POLL_MS * Math.max(2, fleets.flatMap(({ hosts }) => hosts).length / 50);

export function FleetsPage() {
  useTitle("Fleets");
  return (
    <>
      <h1>Fleets</h1>
      <Loaded live={useLive("fleets", pauseAfter)}>
        {(fleets) =>
          fleets.length === 0 ? (
            <Empty>
              No fleets yet. Add one with <code>berth apply -f fleet.yml</code>
            </Empty>
          ) : (
            fleets.map((fleet) => <Fleet key={fleet.name} fleet={fleet} />)
          )
        }
      </Loaded>
    </>
  );
}

function summaryOf({ cloud, hosts }: FleetView): string {
  if (!cloud) return counted(hosts.length, "host");
  const prices = hosts.flatMap(({ instance }) => instance?.price ?? []);
  const unpriced = hosts.length - prices.length;
  const hourly = `${dollars(prices.reduce((sum, price) => sum + price, 0))} an hour${unpriced > 0 ? `, and ${unpriced} with no price` : ""}`;
  return `EC2, ${counted(hosts.length, "instance")} of ${cloud.nodes.min}..${cloud.nodes.max ?? ""}, ${hourly}`;
}

function Fleet({ fleet }: { fleet: FleetView }) {
  return (
    <section>
      <h2>
        {fleet.name} <small class="quiet">{summaryOf(fleet)}</small>
      </h2>
      <Problem text={fleet.cloud?.problem ?? undefined} />
      {fleet.hosts.length === 0 ? (
        <Empty>No instance is running. One is launched when a job needs it.</Empty>
      ) : (
        <ul class="hosts">
          {fleet.hosts.map((host) => (
            <Host key={host.name} host={host} />
          ))}
        </ul>
      )}
    </section>
  );
}

function Host({ host }: { host: HostView }) {
  const { name, state, reason, warnings, instance, address, capacity, reserved, jobs } = host;
  const price = instance && (instance.price === null ? "no price" : `${dollars(instance.price)} an hour`);
  return (
    <li class="card">
      <h3>
        {name} <Badge state={state} />
      </h3>
      <p class="quiet">
        {instance ? `${instance.type}, ${instance.market}, ${instance.zone}, ${price}` : (address ?? "This machine")}
      </p>
      {reason && <p class="notice warn">{reason}</p>}
      {warnings.map(({ message, hint }) => (
        <p key={message} class="notice warn">
          {message} {hint}
        </p>
      ))}
      {capacity && (
        <dl class="gauges">
          <Gauge label="CPUs" taken={reserved.cpus} of={capacity.cpus} />
          <Gauge label="Memory" taken={reserved.memoryBytes} of={capacity.memoryBytes} format={formatSize} />
          <Gauge label="Disk" taken={reserved.diskBytes} of={capacity.diskBytes} format={formatSize} />
          {capacity.gpus.length > 0 && <Gauge label="GPUs" taken={reserved.gpus.length} of={capacity.gpus.length} />}
        </dl>
      )}
      {jobs.length > 0 && (
        <details>
          <summary>{counted(jobs.length, "job")}</summary>
          {jobs.map((id) => (
            <div key={id}>
              <a href={linkTo(`jobs/${id}`)}>
                <code>{id}</code>
              </a>
            </div>
          ))}
        </details>
      )}
    </li>
  );
}

const Gauge = ({
  label,
  taken,
  of,
  format = String,
}: {
  label: string;
  taken: number;
  of: number;
  format?(amount: number): string;
}) => (
  <>
    <dt>{label}</dt>
    <dd>
      <progress aria-label={`${label} reserved`} value={taken} max={of} />
    </dd>
    <dd class="quiet">{`${taken && format(taken)} of ${format(of)} reserved`}</dd>
  </>
);
