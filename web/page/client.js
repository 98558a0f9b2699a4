// Asks the program questions.

/**
 * @typedef {{message: string, key?: string, blamed?: string, legal?: string[]}} Problem
 * @typedef {{done: number, total: number, what: string}} Progress
 * @typedef {{error?: Problem} & Record<string, any>} Answer
 */

/** @param {Response} response @param {(progress: Progress) => void} onProgress @returns {Promise<Answer>} */
async function lastLine(response, onProgress) {
  if (!response.body) throw new Error("no answer");
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = part.value.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop() ?? "";
    for (const line of lines) {
      const parsed = JSON.parse(line);
      if (!parsed.progress) return parsed;
      onProgress(parsed.progress);
    }
  }
  throw new Error("no answer");
}

/** Has one question under way at a time, so that a stale answer never replaces a newer one. */
export class Channel {
  #latest = new AbortController();

  /** The program stops its work when the connection closes. */
  cancel() {
    this.#latest.abort();
  }

  /**
   * @param {string} question
   * @param {object} request
   * @param {(progress: Progress) => void} onProgress
   * @returns {Promise<Answer | null>} null if it was cancelled, or a newer question was asked.
   */
  async ask(question, request, onProgress = () => {}) {
    this.cancel();
    const {signal} = (this.#latest = new AbortController());
    const body = new Blob([JSON.stringify(request)], {type: "application/json"});
    // The program would close the connection before the browser has read why.
    if (body.size > 2 ** 20)
      return {error: {message: "it is too large for this page: the limit is 1 MiB."}};
    const answer = await fetch(`api/${question}`, {method: "POST", body, signal})
      .then(response => lastLine(response, onProgress))
      .catch(() => ({
        error: {message: "the program doesn't answer. Is `stepcast explore` still running?"},
      }));
    return signal.aborted ? null : answer;
  }
}
