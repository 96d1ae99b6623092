// Where the page is, kept after the # so that a filter or a job can be reloaded and gone back to.
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Route {
  parts: string[];
  query: Record<string, string>;
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    history.scrollRestoration = "manual";
    addEventListener("hashchange", () => setHash(location.hash));
    // Kept with the entry that a link is about to leave.
    addEventListener("click", () => history.replaceState({ scrollY }, ""), { capture: true });
  }, []);
  const [path = "", search] = hash.replace(/^#\/?/, "").split("?");
  return { parts: path.split("/"), query: Object.fromEntries(new URLSearchParams(search)) };
}

/** The browser's own event comes later, and a key pressed before it would add to the route as it was. */
export function replaceRoute(link: string): void {
  location.replace(link);
  dispatchEvent(new Event("hashchange"));
}

/** As after a load, the keyboard goes on from the top of what is new, and going back finds the place that was left. */
export function usePlace(place: string, main: RefObject<HTMLElement | null>): void {
  const before = useRef(place);
  useLayoutEffect(() => {
    if (before.current === place) return;
    before.current = place;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, history.state?.scrollY ?? 0);
  }, [place, main]);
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
