// Where the page is, kept after the # so that a filter or a job can be reloaded and gone back to.
import { useEffect, useState } from "preact/hooks";

export interface Route {
  parts: string[];
  query: Record<string, string>;
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const [path = "", search] = hash.replace(/^#\/?/, "").split("?");
  return { parts: path.split("/"), query: Object.fromEntries(new URLSearchParams(search)) };
}

export function linkTo(path: string, query: Record<string, string | undefined> = {}): string {
  const search = String(
    new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []))),
  );
  return `#/${path}${search && `?${search}`}`;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Berth`;
  }, [title]);
}
