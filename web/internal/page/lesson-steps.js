// The lesson text. Every number in it is a scenario setting or a simulated metric value,
// and the correct choice is computed from the runs. *Asterisks* mark emphasis.

import { formatCount } from "./format.js";

/** @import {ScoreFormatter} from "./strategy-player.js" */
/** @import {Outcome} from "./types.js" */

/** @typedef {(key: string) => string} SettingLookup */
/** @typedef {(strategy: string) => Outcome} OutcomeLookup */

/**
 * @typedef {object} Step
 * @property {string} id the step's segment of the URL fragment
 * @property {string} title
 * @property {string} scenario the name of a built-in scenario
 * @property {string[]} strategies the names of the strategies that are selectable in the player
 * @property {string} defaultStrategy the strategy that the question refers to
 * @property {(setting: SettingLookup) => string} formatDescription
 * @property {string} question
 * @property {string[]} choices
 * @property {(outcome: Outcome, getOutcome: OutcomeLookup) => number} findAnswerIndex returns the index of the correct choice
 * @property {(outcome: Outcome, getOutcome: OutcomeLookup) => string[]} formatExplanation
 * @property {string} conclusion
 * @property {ScoreFormatter} formatScore
 */

const BACKOFFS = ["immediate", "constant", "exponential", "exponential+jitter"];
const FINAL_RATE = "final_success_rate";
const DATABASE_LOAD = "services.database.load_per_request";

/** @type {(outcome: Outcome, metric: string) => string} */
const formatMetric = (outcome, metric) => outcome.metrics[metric]?.text.replace(" ", "\u00a0") ?? "–";
/** @type {(outcome: Outcome, metric: string) => number} */
const getMetricValue = (outcome, metric) => outcome.metrics[metric]?.value ?? NaN;
/** @type {(outcome: Outcome) => string} */
const formatSuccessRate = (outcome) => formatMetric(outcome, "success_rate");
/** @type {(outcome: Outcome) => string} formats the typical run's peak of simultaneous retries */
const formatPeak = ({ peak, replay }) => `${formatCount(peak)}\u00a0of\u00a0${formatCount(replay.of)}`;
/** @type {(n: number, ...bounds: number[]) => number} returns the number of elements of the ascending `bounds` that are at most `n` */
const findBucketIndex = (n, ...bounds) => bounds.filter((bound) => n >= bound).length;

/** @type {(label: string, metric: string) => ScoreFormatter} the formatter returns the success rate, and `label` with `metric`, or the verdict if `metric` is undefined */
const createScoreFormatter = (label, metric) => (outcome) => [
  `${formatSuccessRate(outcome)} served`,
  outcome.metrics[metric] ? `${label} ${formatMetric(outcome, metric)}` : outcome.verdict,
];

/** @type {Step[]} */
export const STEPS = [
  {
    id: "shop",
    title: "Three shoppers, one error",
    scenario: "shop",
    strategies: BACKOFFS,
    defaultStrategy: "exponential",
    formatDescription: (getSetting) => `A shop’s cart service goes down, and *${getSetting("clients.count")} shoppers* get the same error at
      the same instant. Their apps back off politely: each waits *${getSetting("policy.base")}*, retries, and doubles the wait
      every time.`,
    question: "How many of them will retry at the same moment?",
    choices: ["Only one: backoff spreads them", "Some of them", "All of them"],
    findAnswerIndex: (exponential) => findBucketIndex(exponential.peak, 2, exponential.replay.of),
    formatExplanation: (exponential, getOutcome) => [
      `*${formatPeak(exponential)}.* They failed together and they count the same waits, so they come back together. Backing off
        makes the bursts rarer, but no smaller.`,
      `Press each strategy in turn. Only jitter, a random part in each wait, gets down to *${formatPeak(getOutcome("exponential+jitter"))}*.
        It rests on chance, so that holds in ${getOutcome("exponential+jitter").at_peak} of runs.`,
    ],
    conclusion: "Clients that fail together retry together. Add jitter.",
    formatScore: (outcome) => [formatPeak(outcome), `in ${outcome.at_peak} of runs`],
  },
  {
    id: "crowd",
    title: "Now a thousand",
    scenario: "recovery",
    strategies: BACKOFFS,
    defaultStrategy: "constant",
    formatDescription: (getSetting) => `*${getSetting("clients.count")} clients* reconnect to a service that is down for just
      *${getSetting("service.incidents.0.for")}*, and takes *${getSetting("service.incidents.0.recover")}* more to warm up. Each waits
      *${getSetting("policy.timeout")}* for an answer, pauses for *${getSetting("policy.base")}* and tries again, for as long as it takes.`,
    question: "The service comes back. How many get served?",
    choices: ["Hardly any", "About half", "All of them, in the end"],
    findAnswerIndex: (constant) => findBucketIndex(getMetricValue(constant, "success_rate"), 0.25, 0.75),
    formatExplanation: (constant, getOutcome) => [
      `*${formatSuccessRate(constant)}.* The queue is so long that callers leave before their turn. The service cannot tell, so
        *${formatMetric(constant, "wasted_work")}* of its work is wasted.`,
      `Exponential backoff serves ${formatSuccessRate(getOutcome("exponential"))}, in waves that take *${formatMetric(getOutcome("exponential"), "finished_ms")}*.
        Jitter flattens the waves, and is done in *${formatMetric(getOutcome("exponential+jitter"), "finished_ms")}*.`,
    ],
    conclusion: "Backoff lets a service recover. Jitter makes it quick.",
    formatScore: createScoreFormatter("done in", "finished_ms"),
  },
  {
    id: "storm",
    title: "The storm that stays",
    scenario: "metastable",
    strategies: ["retry", "retry+jitter", "bounded-queue"],
    defaultStrategy: "retry+jitter",
    formatDescription: (getSetting) => `Now the traffic never stops: *${getSetting("clients.rate")} requests a second*, which the service just
      keeps up with. Then it freezes for *${getSetting("service.incidents.0.for")}*. These clients have learned their lesson.
      They use jitter, and make only *${getSetting("policy.attempts")} attempts*.`,
    question: "The freeze ends. When is the service back to normal?",
    choices: ["Within a minute", "After a few minutes", "Never"],
    findAnswerIndex: (jitter) => (jitter.verdict === "stuck" ? 2 : getMetricValue(jitter, "recovery_ms") < 60_000 ? 0 : 1),
    formatExplanation: (jitter, getOutcome) => [
      `The wait in the queue is now longer than the timeout, so every request is sent again, and the queue only grows. Only
        those from before the freeze are served: *${formatSuccessRate(jitter)}* with jitter, ${formatSuccessRate(getOutcome("retry"))} without.`,
      `Jitter moves retries about, but removes none. Something has to shed load: a service that bounds its queue serves
        *${formatSuccessRate(getOutcome("bounded-queue"))}*.`,
    ],
    conclusion: "Retries can keep a service down after the fault has gone.",
    formatScore: createScoreFormatter("normal in", "recovery_ms"),
  },
  {
    id: "budget",
    title: "Put retries on a budget",
    scenario: "budget",
    strategies: ["no-budget", "token-budget", "no-retries"],
    defaultStrategy: "token-budget",
    formatDescription: (getSetting) => `Another busy service, which fails the odd attempt at the best of times, freezes for
      *${getSetting("service.incidents.0.for")}*. This time the clients limit their retries. Each starts with
      *${getSetting("strategies.token-budget.budget.size")} tokens*. A retry costs *${getSetting("strategies.token-budget.budget.cost")}*,
      and a success earns *${getSetting("strategies.token-budget.budget.per_success")}*.`,
    question: "The budget forbids most retries. How many requests succeed?",
    choices: ["More than without a budget", "About as many", "Fewer"],
    findAnswerIndex: (budget, getOutcome) => findBucketIndex(getMetricValue(getOutcome("no-budget"), "success_rate") / getMetricValue(budget, "success_rate"), 0.9, 1.1),
    formatExplanation: (budget, getOutcome) => [
      `*${formatSuccessRate(budget)}*, against ${formatSuccessRate(getOutcome("no-budget"))}. When everything fails the tokens run out, so the load averages
        *${formatMetric(budget, "amplification")} attempts* a request instead of ${formatMetric(getOutcome("no-budget"), "amplification")}. The queue
        drains, and all is normal *${formatMetric(budget, "recovery_ms")}* after the freeze.`,
      `Never retrying ends the storm too, but lets every stray error through: it serves ${formatSuccessRate(getOutcome("no-retries"))}.`,
    ],
    conclusion: "Retry the odd failure. Do not retry an outage.",
    formatScore: createScoreFormatter("normal in", "recovery_ms"),
  },
  {
    id: "layers",
    title: "Everyone retries",
    scenario: "layers",
    strategies: ["every-layer", "client-only", "budget-in-each"],
    defaultStrategy: "every-layer",
    formatDescription: (getSetting) => `A client calls a service, which calls a back end, which calls a database. Each caller has a
      different team, and each team chose a modest *${getSetting("policy.attempts")} attempts*. Then the database goes down.`,
    question: "How many calls reach the database for one request?",
    choices: ["About a dozen", "Several dozen", "Several hundred"],
    findAnswerIndex: (every) => findBucketIndex(getMetricValue(every, DATABASE_LOAD), 24, 200),
    formatExplanation: (every, getOutcome) => [
      `*${formatMetric(every, DATABASE_LOAD)}.* The service gets ${formatMetric(every, "amplification")} calls and the back end
        ${formatMetric(every, "services.backend.load_per_request")}. The most lands on the one part that is already down.`,
      `Retry in one layer only, and it is *${formatMetric(getOutcome("client-only"), DATABASE_LOAD)}*. Give every layer a budget, and it is
        *${formatMetric(getOutcome("budget-in-each"), DATABASE_LOAD)}*.`,
    ],
    conclusion: "Retries multiply through layers. Pick one to do them.",
    formatScore: (outcome) => [`×${formatMetric(outcome, DATABASE_LOAD)}`, "load on the database"],
  },
  {
    id: "double-charge",
    title: "Did it go through?",
    scenario: "double-charge",
    strategies: ["retry", "never-retry-timeouts", "idempotency-key"],
    defaultStrategy: "retry",
    formatDescription: (getSetting) => `A payment service runs *${getSetting("service.incidents.0.slowdown")} times slower* for
      *${getSetting("service.incidents.0.for")}*. It has workers to spare, so there is no storm. The checkout waits
      *${getSetting("policy.timeout")}* for an answer, and then sends the payment again.`,
    question: "Nearly every payment succeeds. How many extra charges are made?",
    choices: ["None: a timeout is a failure", "A handful", "One in every few payments", "One for each payment"],
    findAnswerIndex: (retry) => findBucketIndex(getMetricValue(retry, "duplicates") / getMetricValue(retry, "requests"), Number.MIN_VALUE, 0.05, 0.7),
    formatExplanation: (retry, getOutcome) => [
      `*${formatMetric(retry, "duplicates")}*, on ${formatMetric(retry, "requests")} payments. A timeout only means that the caller stopped
        waiting. The service went on, and took the money.`,
      `Never retry a timeout, and *${formatMetric(getOutcome("never-retry-timeouts"), "failed")} customers* who paid are told that they did not.
        An idempotency key lets the service spot a repeat: ${formatSuccessRate(getOutcome("idempotency-key"))} succeed, with
        *${formatMetric(getOutcome("idempotency-key"), "duplicates")} extra charges*.`,
    ],
    conclusion: "Only retry what is safe to do twice.",
    formatScore: (outcome) => [`${formatMetric(outcome, "duplicates")} duplicates`, `${formatSuccessRate(outcome)} told “paid”`],
  },
  {
    id: "bad-replica",
    title: "One bad replica",
    scenario: "bad-replica",
    strategies: ["no-retries", "retry", "retry-elsewhere", "eject"],
    defaultStrategy: "retry",
    formatDescription: (getSetting) => `A load balancer sends each attempt to the next of *${getSetting("service.replicas")} replicas*. Then one of
      them starts to fail every attempt. The clients make *${getSetting("policy.attempts")} attempts*.`,
    question: "How many requests still fail?",
    choices: ["None: the retry goes elsewhere", "A few in a hundred", "As many as with no retry"],
    findAnswerIndex: (retry, getOutcome) => findBucketIndex((1 - getMetricValue(retry, FINAL_RATE)) / (1 - getMetricValue(getOutcome("no-retries"), FINAL_RATE)), 0.01, 0.75),
    formatExplanation: (retry, getOutcome) => [
      `*${formatMetric(retry, FINAL_RATE)}* are served, against ${formatMetric(getOutcome("no-retries"), FINAL_RATE)} with no retry. Other requests move
        the rotation on, so a retry can land on the bad replica again.`,
      `Send it to a replica not yet tried, and *${formatMetric(getOutcome("retry-elsewhere"), FINAL_RATE)}* are served. Eject the bad one too, and
        attempts per request fall from ${formatMetric(getOutcome("retry-elsewhere"), "amplification")} to *${formatMetric(getOutcome("eject"), "amplification")}*.`,
    ],
    conclusion: "A retry helps most when it goes to another replica.",
    formatScore: (outcome) => [`${formatMetric(outcome, FINAL_RATE)} served`, "with the bad replica"],
  },
  {
    id: "let-traffic-back",
    title: "Let traffic back in",
    scenario: "let-traffic-back",
    strategies: ["do-nothing", "all-at-once", "gradually"],
    defaultStrategy: "all-at-once",
    formatDescription: (getSetting) => `A freeze starts a storm and empties the cache, which makes work
      *${getSetting("service.warm_up.slowdown")} times slower*. You are on call. You block all traffic and flush the queue, and the
      service goes quiet. Then you lift the block.`,
    question: "All the traffic returns at once. What happens?",
    choices: ["The service is fine now", "It struggles, then recovers", "The storm starts again"],
    findAnswerIndex: (atOnce, getOutcome) => (atOnce.verdict === "stuck" ? 2 : getMetricValue(atOnce, "success_rate") > getMetricValue(getOutcome("gradually"), "success_rate") ? 0 : 1),
    formatExplanation: (atOnce, getOutcome) => [
      `The cache is still cold, so the queue outgrows the timeout before the cache can fill. At the end
        *${formatMetric(atOnce, FINAL_RATE)}* of requests are served. Doing nothing serves ${formatMetric(getOutcome("do-nothing"), FINAL_RATE)}.`,
      `Raise the rate limit gradually, and the first successes warm the cache for the rest: *${formatMetric(getOutcome("gradually"), FINAL_RATE)}*
        are served at the end.`,
    ],
    conclusion: "After an overload, let traffic back in gradually.",
    formatScore: (outcome) => [`${formatMetric(outcome, FINAL_RATE)} served`, `at the end: ${outcome.verdict}`],
  },
];
