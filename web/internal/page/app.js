// The application root: routes the URL fragment to the lesson or the playground.

import { createAlert, getErrorMessage, createRetryAlert, setChildren, setText } from "./dom.js";
import { Engine } from "./engine.js";
import { Lesson } from "./lesson.js";
import { createPlayground } from "./playground.js";

/** @import {Transport} from "./types.js" */

/** @param {() => Promise<Transport>} createTransport */
export async function startApp(createTransport) {
  const main = /** @type {HTMLElement} */ (document.querySelector("main"));
  try {
    const engine = new Engine(await createTransport());
    const catalogue = await engine.callAPI("catalogue", {});
    startRouter(main, { lesson: new Lesson(engine, catalogue), playground: createPlayground(engine, catalogue) });
  } catch (error) {
    const errorAlert = createRetryAlert("page-problem", () => location.reload());
    errorAlert.setMessage(getErrorMessage(error));
    setChildren(main, errorAlert.element);
  }
}

/**
 * Renders in `main` the entry of `routes` that matches the URL fragment, and again on each hashchange event.
 * @param {HTMLElement} main
 * @param {Record<"lesson" | "playground", {element: HTMLElement, activateRoute: (fragment: string) => Promise<void>, deactivateRoute: () => void}>} routes
 */
function startRouter(main, routes) {
  const errorAlert = createAlert("page-problem");
  async function handleHashChange() {
    const fragment = location.hash.slice(1);
    const name = /^$|^lesson($|\/)/.test(fragment) ? "lesson" : "playground";
    setText(errorAlert, "");
    for (const [other, route] of Object.entries(routes)) if (other !== name) route.deactivateRoute();
    if (!routes[name].element.isConnected) setChildren(main, errorAlert, routes[name].element);
    for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = link.matches(`[href="#${name}"]`) ? "page" : null;
    await routes[name].activateRoute(fragment).catch((error) => setText(errorAlert, `${getErrorMessage(error)} The content below does not match the URL.`));
  }
  addEventListener("hashchange", handleHashChange);
  handleHashChange();
}
