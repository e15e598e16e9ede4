// The player's service panel: the health, replicas, queue and workers of each service.

import { createElement, setChildren, setText } from "./dom.js";
import { formatCount } from "./format.js";

/** @import {Recording} from "./recording.js" */
/** @import {Incident} from "./types.js" */

const REPLICA_STATES = /** @type {const} */ (["up", "ejected", "down"]);

export function createServicesView() {
  const element = createElement("div", { className: "services", tabIndex: 0, role: "group", ariaLabel: "Services" });
  /** @type {ReturnType<typeof createServiceCard>[]} */
  let cards = [];
  return {
    element,
    /** @type {(recording: Recording, t: number) => void} */
    drawFrame(recording, t) {
      if (cards.length !== recording.replay.services.length) {
        cards = recording.replay.services.map(() => createServiceCard());
        setChildren(element, ...cards.map((each) => each.element));
      }
      cards.forEach((each, i) => each.drawFrame(recording, i, t));
    },
  };
}

function createServiceCard() {
  const [name, health] = [createElement("b"), createElement("span", { className: "health" })];
  const replicas = createReplicasView();
  const [received, queue, busy, wasted] = [createGauge("Received"), createGauge("Queue"), createGauge("Busy", " workers"), createGauge("Wasted", " work")];
  const element = createElement("div", { className: "service" }, createElement("p", {}, name, health), replicas.element, received.element, queue.element, busy.element, wasted.element);
  return {
    element,
    /** @type {(recording: Recording, index: number, t: number) => void} */
    drawFrame(recording, index, t) {
      const [service, series] = [recording.replay.services[index], recording.timeline.services[index]];
      setText(name, series.name);
      replicas.drawFrame(recording, index, t);

      const arrived = recording.getCounterValue(series.arrived, t);
      received.setValue(formatCount(arrived), arrived / recording.scale.arrived);
      const queued = recording.getGaugeValue(series.queue, t);
      queue.setValue(formatCount(queued), queued / recording.scale.queue);
      const working = recording.getGaugeValue(series.busy, t);
      const workers = service.workers * service.replicas;
      if (workers >= Math.max(1, ...series.busy)) busy.setValue(`${formatCount(working)} of ${formatCount(workers)}`, working / workers);
      else busy.setValue(formatCount(working), working / recording.scale.busy);
      const wastedRate = recording.computeRate(series.wasted, t);
      const wastedRatio = wastedRate && wastedRate / (wastedRate + recording.computeRate(series.useful, t));
      wasted.setValue(`${formatCount(100 * wastedRatio)}%`, wastedRatio);

      const crashed = recording.getGaugeValue(series.down ?? [], t) >= 1;
      const overloaded = queued > 0 && wastedRatio > 0.5;
      element.dataset.health = crashed ? "crashed" : (getIncidentPhase(service.incidents, t) ?? (overloaded ? "overloaded" : "up"));
      setText(health, element.dataset.health);
    },
  };
}

/** Creates a view with one column per replica or replica group, showing its state and load. */
function createReplicasView() {
  const [columns, summary] = [createElement("div", { title: "A bar is the attempts a second that a replica gets" }), createElement("small")];
  const element = createElement("div", { className: "replicas" }, columns, summary);
  return {
    element,
    /** @type {(recording: Recording, index: number, t: number) => void} */
    drawFrame(recording, index, t) {
      const groups = recording.timeline.services[index].replicas ?? [];
      element.hidden = groups.length === 0;
      if (columns.children.length !== groups.length) setChildren(columns, ...groups.map(() => createElement("i")));
      const sampleMs = Math.max(t, recording.timeline.step_ms); // the first sample is at the end of the first step
      const totals = { up: 0, ejected: 0, down: 0 };
      let faultyCount = 0;
      groups.forEach((group, i) => {
        const column = /** @type {HTMLElement} */ (columns.children[i]);
        const levels = REPLICA_STATES.map((state) => recording.getGaugeValue(group[state], sampleMs));
        REPLICA_STATES.forEach((state, k) => (totals[state] += levels[k]));
        const state = Math.max(...levels) > 0 ? REPLICA_STATES[levels.indexOf(Math.max(...levels))] : "absent";
        const faulty = getIncidentPhase(recording.replay.services[index].incidents, t, group.first) === "incident";
        if (faulty && state === "up") faultyCount += group.count;
        column.className = faulty ? `${state} faulty` : state;
        column.style.setProperty("--share", `${(100 * recording.computeRate(group.arrived, t)) / group.count / recording.scale.replicaLoad}%`);
      });
      const states = REPLICA_STATES.filter((state) => state === "up" || totals[state] >= 0.5);
      setText(summary, `Replicas: ${states.map((state) => `${formatCount(totals[state])}\u00a0${state}`).join(", ")}${faultyCount > 0 && groups[0].count === 1 ? ` (${faultyCount}\u00a0faulty)` : ""}`);
    },
  };
}

/**
 * Returns "incident" if one of `incidents` is active at time `t`, "recovering" during recovery, or undefined.
 * @param {Incident[]} incidents
 * @param {number} t
 * @param {number} [replica] the replica index; if omitted, matches any replica
 */
function getIncidentPhase(incidents, t, replica) {
  const windows = incidents.flatMap(({ from_ms, to_ms, recovered_ms, replicas, stagger_ms }) => {
    const [first, last] = replica === undefined ? [0, replicas - 1] : [replica, replica];
    const begun = first < replicas && from_ms + first * stagger_ms <= t;
    return begun ? [{ to: to_ms + last * stagger_ms, recovered: recovered_ms + last * stagger_ms }] : [];
  });
  if (windows.some(({ to }) => t < to)) return "incident";
  return windows.some(({ recovered }) => t < recovered) ? "recovering" : undefined;
}

/**
 * @param {string} label
 * @param {string} suffix a label suffix, hidden in narrow layouts
 */
function createGauge(label, suffix = "") {
  const value = createElement("b");
  const element = createElement("div", { className: `gauge ${label.toLowerCase()}` }, createElement("span", {}, label, createElement("span", { className: "roomy" }, suffix)), value);
  return {
    element,
    /** @type {(text: string, fraction: number) => void} */
    setValue(text, fraction) {
      setText(value, text);
      element.style.setProperty("--share", `${100 * fraction}%`);
    },
  };
}
