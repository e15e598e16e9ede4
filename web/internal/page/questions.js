// The definitions of the multi-run analyses and their form inputs.

import { setOptions } from "./controls.js";
import { createElement, createLabelledControl, setChildren } from "./dom.js";

/** @import {Answers, Axis, Form} from "./types.js" */

/**
 * @typedef {object} Input a group of named form fields
 * @property {HTMLElement} element
 * @property {(form: Form, shouldReset: boolean) => void} populateFields populates the fields from `form`. Preserves user input unless `shouldReset`.
 */

/**
 * @typedef {object} Question
 * @property {keyof Answers} call
 * @property {string} title
 * @property {string} intro
 * @property {string} action the submit button's label
 * @property {() => Input[]} createInputs
 */

/** @type {Question[]} */
export const QUESTIONS = [
  {
    call: "map",
    title: "Stability map",
    intro: "Where does the service recover, and where does it stay stuck? Vary two settings, and see the verdict for every pair of values.",
    action: "Draw the map",
    createInputs: () => [createAxisInput("x", "Across", "values", 0), createAxisInput("y", "Up", "values", 1), createTextInput("runs", "Runs at each point", "3")],
  },
  {
    call: "plan",
    title: "Plan",
    intro: `How much is enough? Find how far one setting can go while your needs hold in 95% of runs. The need “recovered >= 1” asks
      that the service ends healthy. Any metric of the report can be one, as in “success_rate >= 99%”.`,
    action: "Find the limit",
    createInputs: () => [createAxisInput("find", "Setting", "range", 0), createTextInput("needs", "Needs, with “and” between them", "recovered >= 1")],
  },
  {
    call: "advise",
    title: "Remedies",
    intro: "What would fix it? Try the usual remedies on one strategy, and see which of them end the overload.",
    action: "Try the remedies",
    createInputs: () => [createStrategyInput()],
  },
  {
    call: "fit",
    title: "Fit",
    intro: "Make a scenario from the attached load tests, latency histograms or traces, and see the measurements beside its simulation.",
    action: "Fit a service",
    createInputs: () => [createTextInput("metric", "Histogram, if a file has several", ""), createTextInput("service", "Entry service, if the traces have several", "")],
  },
];

/** @param {string} name */
const createInputElement = (name) => createElement("input", { name, required: true, autocomplete: "off", autocapitalize: "off", spellcheck: false });

/** @type {(name: string, label: string, initial: string) => Input} */
function createTextInput(name, label, initial) {
  const input = createInputElement(name);
  input.required = initial !== "";
  return {
    element: createLabelledControl(label, input),
    populateFields(_, shouldReset) {
      if (shouldReset) input.value = initial;
    },
  };
}

/** @returns {Input} */
function createStrategyInput() {
  const menu = createElement("select", { name: "strategy" });
  return {
    element: createLabelledControl("Strategy to fix", menu),
    populateFields({ strategies }, shouldReset) {
      const selected = strategies.find(({ label }) => !shouldReset && label === menu.value);
      setOptions(menu, [["", "the first that misses the SLO"], ...strategies.map(({ label }) => [label, label])]);
      menu.value = selected?.label ?? "";
    },
  };
}

/**
 * Creates the fields for a scenario key (selected or typed) and its values, named `name` and `name`_values.
 * @param {string} name
 * @param {string} label
 * @param {"values" | "range"} suggest
 * @param {number} initialIndex the index of the initially selected key
 * @returns {Input}
 */
function createAxisInput(name, label, suggest, initialIndex) {
  const [key, values] = [createInputElement(name), createInputElement(`${name}_values`)];
  const typedKey = createLabelledControl("Key", key);
  const menu = createElement("select", { className: `${name}-key`, onchange: applySelectedAxis });
  key.placeholder = "such as clients.rate.1.1";
  values.placeholder = suggest === "range" ? "LOW..HIGH" : "10, 20, 40 or 10..50:10";
  /** @type {Axis[]} */
  let axes = [];

  function applySelectedAxis() {
    key.value = menu.value;
    values.value = axes.find((axis) => axis.key === menu.value)?.[suggest] ?? "";
    typedKey.hidden = menu.value !== "";
  }

  return {
    element: createElement("div", { className: "row" }, createLabelledControl(label, menu), typedKey, createLabelledControl(suggest === "range" ? "Search within" : "Values", values)),
    populateFields(form, shouldReset) {
      axes = form.axes;
      const sections = [...new Set(axes.map(({ section }) => section))];
      const createOptions = (/** @type {string} */ section) => axes.filter((axis) => axis.section === section).map((axis) => createElement("option", { value: axis.key }, axis.label));
      setChildren(menu, ...sections.map((section) => createElement("optgroup", { label: section }, ...createOptions(section))), createElement("option", { value: "" }, "Another key…"));
      if (shouldReset) {
        menu.selectedIndex = initialIndex;
        applySelectedAxis();
      }
      menu.value = axes.some((axis) => axis.key === key.value) ? key.value : "";
      typedKey.hidden = menu.value !== "";
    },
  };
}
