import { useState } from "preact/hooks";
import type { FleetView, HostView } from "../core/api/fleet-view.ts";
import type { LOCAL_FLEET } from "../core/host/host.ts";
import type { JobView } from "../core/job/job.ts";
import { shortOwner } from "../core/team/owner.ts";
import { counted, dollars, formatSize } from "../core/units.ts";
import { POLL_MS, useAnswer } from "./live.ts";
import { Badge, Empty, Gauge, Loaded, Problem, ReadEvery } from "./parts.tsx";
import { linkTo, useTitle } from "./route.ts";

/** Each look reads every host, so a large fleet is looked at less often. */
const pauseAfter = (fleets: FleetView[]) => POLL_MS * Math.max(2, fleets.flatMap(({ hosts }) => hosts).length / 50);

export function FleetsPage() {
  useTitle("Fleets");
  return (
    <>
      <h1>Fleets</h1>
      <Loaded live={useAnswer("fleets", pauseAfter)}>
        {(fleets) =>
          fleets.length === 0 ? (
            <Empty>
              There are no fleets yet. Add one with <code>berth apply -f fleet.yml</code>
            </Empty>
          ) : (
            <>
              {fleets.map((fleet) => (
                <Fleet key={fleet.name} fleet={fleet} isAlone={fleets.length === 1} />
              ))}
              <ReadEvery what="The fleets are" ms={pauseAfter(fleets)} />
            </>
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

function Fleet({ fleet, isAlone }: { fleet: FleetView; isAlone: boolean }) {
  return (
    <section>
      <h2>
        {fleet.name} <small class="quiet">{summaryOf(fleet)}</small>
      </h2>
      {fleet.name === ("local" satisfies typeof LOCAL_FLEET) && !isAlone && (
        <p class="lead">
          Since there are other fleets, this machine takes only the jobs that name it, with <code>fleets: [local]</code>
          .
        </p>
      )}
      <Problem text={fleet.cloud?.problem ?? undefined} />
      {fleet.hosts.length === 0 ? (
        <Empty>No instance is running. One is launched when a job needs it.</Empty>
      ) : (
        <ul class="cards hosts">
          {fleet.hosts.map((host) => (
            <Host key={host.name} host={host} />
          ))}
        </ul>
      )}
    </section>
  );
}

function describeMachine({ instance, address, price }: HostView): string {
  const hourly = (amount: number | null) => (amount === null ? "no price" : `${dollars(amount)} an hour`);
  if (instance) return `${instance.type}, ${instance.market}, ${instance.zone}, ${hourly(instance.price)}`;
  return `${address ?? "This machine"}${price === undefined ? "" : `, ${hourly(price)}`}`;
}

function Host({ host }: { host: HostView }) {
  const { name, state, reason, warnings = [], capacity, reserved, jobs } = host;
  return (
    <li class="card">
      <h3>
        {name} <Badge state={state} />
      </h3>
      <p class="quiet">{describeMachine(host)}</p>
      {reason && <p class="notice warn">{reason}</p>}
      {warnings.map(({ message, hint }) => (
        <p key={message} class="notice warn">
          {message} {hint}
        </p>
      ))}
      {capacity && (
        <dl class="gauges">
          <Reserved label="CPUs" taken={reserved.cpus} of={capacity.cpus} />
          <Reserved label="Memory" taken={reserved.memoryBytes} of={capacity.memoryBytes} format={formatSize} />
          <Reserved label="Disk" taken={reserved.diskBytes} of={capacity.diskBytes} format={formatSize} />
          {capacity.gpus.length > 0 && <Reserved label="GPUs" taken={reserved.gpus.length} of={capacity.gpus.length} />}
        </dl>
      )}
      {jobs.length > 0 && <HostJobs ids={jobs} />}
    </li>
  );
}

const Reserved = ({
  label,
  taken,
  of,
  format = String,
}: {
  label: string;
  taken: number;
  of: number;
  format?(amount: number): string;
}) => <Gauge label={label} value={taken} of={of} text={`${taken && format(taken)} of ${format(of)} reserved`} />;

/** The jobs' records are read only when a person asks for them. */
function HostJobs({ ids }: { ids: string[] }) {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
      <summary>{counted(ids.length, "job")}</summary>
      <ul>{isOpen && ids.map((id) => <HostJob key={id} id={id} />)}</ul>
    </details>
  );
}

function HostJob({ id }: { id: string }) {
  const job = useAnswer<JobView>(`jobs/${id}`, () => undefined).value;
  return (
    <li>
      <a href={linkTo(`jobs/${id}`)}>{job?.name ?? id}</a> <span class="quiet">{job && shortOwner(job.owner)}</span>
    </li>
  );
}
