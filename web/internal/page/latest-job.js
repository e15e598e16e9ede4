// Runs only the latest of a sequence of jobs, such as those that slider input triggers.

/** The maximum time that a job may run without rendering before a newer job cancels it. */
const GRACE_MS = 250;

/** @typedef {(signal: AbortSignal, onRendered: () => void) => Promise<void>} Job */

/**
 * Runs the most recent job. A job that has not rendered is cancelled only after a grace period of GRACE_MS,
 * because immediate cancellation would block rendering during a slider drag. Earlier queued jobs are skipped.
 */
export class LatestJob {
  #controller = new AbortController();
  #grace = Promise.resolve();
  #generation = 0;

  /**
   * Resolves when `job` completes or is superseded. Rejects only if `job` fails while it is the latest.
   * @param {Job} job
   */
  async runJob(job) {
    const generation = ++this.#generation;
    await this.#grace;
    if (generation !== this.#generation) return;
    this.#controller.abort();
    this.#controller = new AbortController();
    let onRendered = () => {};
    this.#grace = new Promise((resolve) => {
      onRendered = () => resolve();
      setTimeout(onRendered, GRACE_MS);
    });
    try {
      await job(this.#controller.signal, onRendered);
    } catch (error) {
      if (generation === this.#generation) throw error;
    } finally {
      onRendered();
    }
  }

  cancelJob() {
    this.#generation++;
    this.#controller.abort();
  }
}
