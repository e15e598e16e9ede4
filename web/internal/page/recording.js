// Read-only queries of a recorded run's state at a given time.

/** @import {Lane, Replay} from "./types.js" */

/** The animation time of a message, as a fraction of the run's duration. It is independent of the simulated latency. */
const TRANSIT_FRACTION = 0.03;
/** The approximate number of intervals for stepping and rate averaging in a run without lanes. */
const INTERVAL_COUNT = 100;

export class Recording {
  /** @type {Map<number[], number[]>} */
  #prefixSums = new Map();

  /** @param {Replay} replay */
  constructor(replay) {
    this.replay = replay;
    this.timeline = replay.timeline;
    /** The attempts of each client. Empty if the engine omitted `replay.lanes`. */
    this.lanes = replay.lanes ?? [];
    this.hasLanes = this.lanes.length > 0;
    const step = this.timeline.step_ms;
    const steps = Math.max(1, Math.min(this.timeline.first.length, Math.ceil(replay.stop_ms / step) || Infinity));
    const lastEvent = Math.max(1, ...this.lanes.flatMap(listEventTimes));
    this.span = this.hasLanes ? Math.max(lastEvent / (1 - 2.5 * TRANSIT_FRACTION), lastEvent + step) : steps * step;
    this.transitMs = this.span * TRANSIT_FRACTION * (this.hasLanes ? 1 : 2);
    /** The interval length: an integer multiple of the timeline's step_ms. */
    this.intervalMs = Math.ceil(this.span / step / INTERVAL_COUNT) * step;
    const stops = this.hasLanes
      ? this.lanes.flatMap(listEventTimes)
      : Array.from({ length: Math.ceil(this.span / this.intervalMs) }, (_, i) => i * this.intervalMs);
    /** The sorted seek targets of the Step and Back buttons, in milliseconds. */
    this.stops = [...new Set([0, ...stops, this.span])].sort((a, b) => a - b);
    /** The full-scale value of each of the player's bars. */
    this.scale = this.#computeScale();
  }

  #computeScale() {
    const { services } = this.timeline;
    const loads = this.stops.map((t) => this.computeLoad(t)).sort((a, b) => a - b);
    const findMax = (/** @type {number[]} */ values) => values.reduce((a, b) => Math.max(a, b), 1);
    const replicas = services.flatMap((service) => service.replicas ?? []);
    return {
      // Cap the scale at 1.5 times the 92nd percentile, so that outliers do not compress the other bars.
      load: Math.min(loads[loads.length - 1], 1.5 * loads[Math.floor(0.92 * loads.length)] || Infinity) || 1,
      arrived: findMax(services.map(({ arrived }) => this.getCounterValue(arrived, this.span))),
      queue: findMax(services.flatMap(({ queue }) => queue.slice(0, this.countStepsBefore(this.span)))),
      busy: findMax(services.flatMap(({ busy }) => busy)),
      replicaLoad: findMax(replicas.flatMap(({ arrived, count }) => this.stops.map((t) => this.computeRate(arrived, t) / count))),
    };
  }

  /** The number of requests in flight when continuous traffic stops and playback ends. */
  get inFlightAtStop() {
    const { requests, succeeded, failed } = this.timeline;
    if (this.hasLanes || this.countStepsBefore(this.span) === requests.length) return 0;
    return this.sumSeriesUntil(requests, this.span) - this.sumSeriesUntil(succeeded, this.span) - this.sumSeriesUntil(failed, this.span);
  }

  /** @param {number} t @returns {number} the attempts sent per second at time `t` */
  computeLoad(t) {
    return this.computeRate(this.timeline.first, t) + this.computeRate(this.timeline.retries, t);
  }

  /**
   * Returns the number of timeline steps that are complete at time `t`.
   * @param {number} t
   */
  countStepsBefore(t) {
    return Math.max(0, Math.min(Math.floor(t / this.timeline.step_ms), this.timeline.first.length));
  }

  /**
   * Returns the cached prefix sums of `series`: element i is the sum of the first i steps.
   * @param {number[]} series
   */
  getPrefixSums(series) {
    let sum = 0;
    const totals = this.#prefixSums.get(series) ?? [0, ...series.map((n) => (sum += n))];
    this.#prefixSums.set(series, totals);
    return totals;
  }

  /** @type {(series: number[], t: number) => number} */
  sumSeriesUntil(series, t) {
    return this.getPrefixSums(series)[this.countStepsBefore(t)];
  }

  /** @type {(series: number[], t: number) => number} returns the sum up to `t`, or the sum of the entire series at the end of playback */
  getCounterValue(series, t) {
    return this.sumSeriesUntil(series, t >= this.span ? Infinity : t);
  }

  /** @type {(series: number[], t: number) => number} returns the last sample of `series` before `t` */
  getGaugeValue(series, t) {
    return series[this.countStepsBefore(t) - 1] ?? 0;
  }

  /** @type {(series: number[], t: number) => number} returns events per second over the interval that ends at `t` */
  computeRate(series, t) {
    const ms = (this.countStepsBefore(t) - this.countStepsBefore(t - this.intervalMs)) * this.timeline.step_ms;
    return ms && ((this.sumSeriesUntil(series, t) - this.sumSeriesUntil(series, t - this.intervalMs)) * 1000) / ms;
  }

  /**
   * Returns the client counters at time `t`.
   * @param {number} t
   */
  computeCounters(t) {
    if (this.hasLanes) {
      const marks = this.lanes.flatMap((lane) => lane.attempts).filter((attempt) => attempt.sent_ms <= t);
      return {
        simultaneous: Math.max(0, ...marks.map((attempt) => attempt.together ?? 0)),
        attempts: marks.length,
        served: marks.filter((attempt) => attempt.outcome === "success" && (attempt.ended_ms ?? Infinity) <= t).length,
        gaveUp: this.lanes.flatMap((lane) => lane.gave_up ?? []).filter((end) => end.at_ms <= t).length,
      };
    }
    const { simultaneous, first, retries, succeeded, failed } = this.timeline;
    return {
      simultaneous: Math.max(0, ...simultaneous.slice(0, t >= this.span ? Infinity : this.countStepsBefore(t))),
      attempts: this.getCounterValue(first, t) + this.getCounterValue(retries, t),
      served: this.getCounterValue(succeeded, t),
      gaveUp: this.getCounterValue(failed, t),
    };
  }
}

/**
 * Creates a Recording for each of `replays`, all with one scale so that their bars are comparable.
 * @param {Replay[]} replays
 */
export function createRecordings(replays) {
  const runs = replays.map((replay) => new Recording(replay));
  const findMax = (/** @type {keyof Recording["scale"]} */ bar) => Math.max(...runs.map((run) => run.scale[bar]));
  const scale = { load: findMax("load"), arrived: findMax("arrived"), queue: findMax("queue"), busy: findMax("busy"), replicaLoad: findMax("replicaLoad") };
  for (const run of runs) run.scale = scale;
  return runs;
}

/** @param {Lane} lane */
function listEventTimes(lane) {
  const attempts = lane.attempts.flatMap((attempt) => [attempt.sent_ms, attempt.ended_ms ?? attempt.sent_ms]);
  return [...attempts, ...(lane.gave_up ?? []).map((end) => end.at_ms)];
}

/**
 * Returns the state of the client `lane` at time `t`. `waited` is the elapsed fraction of its backoff delay.
 * @param {Lane} lane
 * @param {number} t
 * @returns {{state: "idle" | "calling" | "waiting" | "served" | "gave-up", waited?: number, waitMs?: number}}
 */
export function getClientState(lane, t) {
  const sent = lane.attempts.filter((attempt) => attempt.sent_ms <= t);
  if (sent.length === 0) return { state: "idle" };
  const request = sent.slice(Math.max(0, sent.findLastIndex((attempt) => !attempt.retry)));
  const ended = Math.max(...request.map((attempt) => attempt.ended_ms ?? Infinity));
  if (ended > t) return { state: "calling" };
  if (request.some((attempt) => attempt.outcome === "success")) return { state: "served" };
  if (lane.gave_up?.some((end) => end.at_ms >= ended && end.at_ms <= t)) return { state: "gave-up" };
  const waitMs = (lane.attempts[sent.length]?.sent_ms ?? Infinity) - ended;
  return { state: "waiting", waited: (t - ended) / waitMs, waitMs };
}
