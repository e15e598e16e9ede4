// DOM construction helpers. Strings are always inserted as text nodes, never parsed as HTML.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Creates a `tag` element with `children`. A key of `properties` is set as an attribute if it has a hyphen, else as a property.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> & Record<`${string}-${string}`, string>} [properties]
 * @param {Child[]} children
 */
export function createElement(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.includes("-")) element.setAttribute(name, String(value));
    else Object.assign(element, { [name]: value });
  }
  setChildren(element, ...children);
  return element;
}

/** @type {(tag: string, attributes: Record<string, string | number>, text?: string) => SVGElement} */
export function createSVGElement(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/**
 * Replaces the children of `element`, skipping falsy entries.
 * @param {Element} element
 * @param {Child[]} children
 */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * Sets `node.textContent` only if it differs from `text`, to avoid redundant screen reader announcements and reflows.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * @param {Child} label
 * @param {() => unknown} onclick
 */
export function createButton(label, onclick, className = "") {
  return createElement("button", { type: "button", className, onclick }, label);
}

/**
 * Wraps `control` in a label element with the text `label`.
 * @param {string} label
 * @param {HTMLElement} control
 */
export function createLabelledControl(label, control) {
  return createElement("label", { className: "labelled" }, createElement("span", {}, label), control);
}

/**
 * Creates a tab bar in which each button shows one of `panels` and hides the others.
 * @param {string} label
 * @param {Record<string, {title: string, panel: HTMLElement}>} panels
 * @param {(name: string) => void} onselect
 */
export function createTabs(label, panels, onselect) {
  const entries = Object.entries(panels).map(([name, { title, panel }]) => {
    const tab = createButton(title, () => onselect(name));
    tab.dataset.tab = name;
    return { name, panel, tab };
  });
  return {
    element: createElement("div", { className: "tabs", role: "group", ariaLabel: label }, ...entries.map(({ tab }) => tab)),
    /**
     * @param {string} activeName
     * @param {string[]} unavailable names of tabs to hide, unless active
     */
    selectTab(activeName, unavailable = []) {
      for (const { name, panel, tab } of entries) {
        panel.hidden = name !== activeName;
        tab.hidden = name !== activeName && unavailable.includes(name);
        tab.ariaPressed = String(name === activeName);
      }
    },
  };
}

/**
 * Returns a function that reconciles the children of `parent` by key, so that updates preserve focus and drags.
 * @template Item
 * @param {HTMLElement} parent
 * @param {(item: Item) => string} getKey
 * @param {(item: Item) => {element: HTMLElement, updateView: (item: Item) => void}} createView
 * @returns {(items: Item[]) => void}
 */
export function createKeyedList(parent, getKey, createView) {
  /** @type {Map<string, ReturnType<typeof createView>>} */
  let views = new Map();
  return (items) => {
    const old = views;
    views = new Map(items.map((item) => [getKey(item), old.get(getKey(item)) ?? createView(item)]));
    for (const [key, view] of old) if (!views.has(key)) view.element.remove();
    [...views.values()].forEach(({ element }, i) => {
      if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
    });
    for (const item of items) views.get(getKey(item))?.updateView(item);
  };
}

/** Creates an alert element with the optional ID `id`. CSS hides it while it is empty. */
export function createAlert(id = "") {
  return createElement("p", { ...(id && { id }), className: "problem", role: "alert" });
}

/**
 * Creates an alert for a failed call, with the element ID `id` and a button that calls `onretry`.
 * @param {string} id
 * @param {() => unknown} onretry
 */
export function createRetryAlert(id, onretry) {
  const element = createAlert(id);
  const retryButton = createButton("Try again", onretry, "retry");
  return {
    element,
    /** @param {string} message an empty string clears the alert */
    setMessage(message, canRetry = true) {
      setChildren(element, message, message && canRetry && retryButton);
    },
  };
}

/** @param {unknown} error */
export function getErrorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}
