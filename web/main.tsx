import { render } from "preact";
import { useRef } from "preact/hooks";
import { useLive } from "./api.ts";
import { FleetsPage } from "./fleets-page.tsx";
import { JobPage } from "./job/job-page.tsx";
import { JobsPage } from "./jobs-page.tsx";
import { linkTo, usePlace, useRoute } from "./route.ts";

const once = () => undefined;

function App() {
  const { parts, query } = useRoute();
  const [section, jobId] = parts;
  const target = useLive<{ name: string }>("target", once).value;
  const main = useRef<HTMLElement>(null);
  const place = `${parts.join("/") || "jobs"} ${query.page ?? 1}`;
  usePlace(place, main);

  const isFleets = section === "fleets";
  return (
    <>
      <header class="top">
        <strong>Berth</strong>
        <nav aria-label="Sections">
          <a href={linkTo("jobs")} aria-current={isFleets ? undefined : "page"}>
            Jobs
          </a>
          <a href={linkTo("fleets")} aria-current={isFleets ? "page" : undefined}>
            Fleets
          </a>
        </nav>
        <span class="quiet">{target?.name}</span>
      </header>
      <main ref={main} tabIndex={-1}>
        {isFleets ? (
          <FleetsPage />
        ) : jobId ? (
          <JobPage key={jobId} id={jobId} query={query} />
        ) : (
          <JobsPage filter={query} />
        )}
      </main>
    </>
  );
}

render(<App />, document.body);
