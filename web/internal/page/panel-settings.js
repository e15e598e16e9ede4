// The settings panel: the system diagram, and the main sliders or the controls of the selected section.

import { createControlList, createSectionView, setOptions, tryEdit } from "./controls.js";
import { createDiagramView } from "./diagram.js";
import { createAlert, createButton, createElement, createKeyedList } from "./dom.js";

/** @import {Session} from "./session.js" */
/** @import {Control, Form} from "./types.js" */

const SLIDERS = "sliders";

/** @param {Session} session */
export function createSettingsPanel(session) {
  const [sliders, section, errorAlert] = [createElement("div", { className: "sliders" }), createElement("div"), createAlert()];
  const renderSliders = createControlList(sliders, session);
  const renderSection = createKeyedList(section, (/** @type {Control} */ { key }) => key, (control) => createSectionView(control, session));
  const diagram = createDiagramView((key) => selectSection(key === selected ? SLIDERS : key));
  const menu = createElement("select", { className: "section-menu", ariaLabel: "Settings to show", onchange: () => selectSection(menu.value) });
  let selected = SLIDERS;
  /** The ID and section keys of the last rendered draft. */
  let rendered = { id: "", keys: [SLIDERS] };

  /** @param {string} key */
  function selectSection(key) {
    selected = key;
    if (session.form) updateView(session.form);
  }

  /** @param {Form} form */
  function updateView(form) {
    const keys = [SLIDERS, ...form.sections.map(({ key }) => key)];
    if (session.draft.id === rendered.id) {
      selected = keys.find((key) => !rendered.keys.includes(key)) ?? selected; // select a newly added or renamed section
    } else {
      renderSliders([]); // recreate the sliders, so that their ranges derive from the new draft's values
      renderSection([]);
    }
    if (!keys.includes(selected)) selected = SLIDERS;
    rendered = { id: session.draft.id, keys };
    setOptions(menu, [[SLIDERS, "Main settings"], ...form.sections.map(({ key, label, renamable }) => [key, renamable ? key.replace(".", ": ") : label])]);
    menu.value = selected;
    diagram.updateView(form.diagram, selected);
    renderSliders(selected === SLIDERS ? form.sliders : []);
    renderSection(form.sections.filter(({ key }) => key === selected));
  }

  const createAddButton = (/** @type {string} */ label, /** @type {string} */ key) => createButton(label, () => tryEdit(session, errorAlert, { action: "add", key }), `link add-${key}`);
  const addButtons = createElement("div", { className: "row adding" }, createAddButton("+ background clients", "background"), createAddButton("+ dependency", "dependencies"));
  return { element: createElement("fieldset", { ariaLabel: "Settings" }, diagram.element, addButtons, errorAlert, menu, sliders, section), updateView };
}
