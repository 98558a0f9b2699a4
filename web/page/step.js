// The view of one step, which follows every change.

import {Channel} from "./client.js";
import {button, download, find, listItems, make, rounded, showProblem, table} from "./dom.js";
import {enableZoom, svgElement, zoom} from "./figures.js";
import {refreshForm, showAtField} from "./form.js";
import {namedEntries, state, update} from "./state.js";

const runs = new Channel();
const fixes = new Channel();

/** @type {Record<string, string>} */
const fileNames = {
  config: "job.yaml",
  command: "launch.sh",
  csv: "results.csv",
  report: "report.html",
};
const stageColumns = {
  layers: "Layers",
  compute_s: "Compute (s)",
  exposed_comm_s: "Exposed communication (s)",
  bubble_s: "Bubble (s)",
  activations_gib: "Activations (GiB)",
  peak_memory_gib: "Peak (GiB)",
};

/** @param {Record<string, any>} run */
function showNumbers(run) {
  const range = (/** @type {string} */ field) =>
    `${rounded(run[field.replace("*", "low")])} to ${rounded(run[field.replace("*", "high")])}`;
  const texts = {
    "step-time": `${rounded(run.step_time_s)} s`,
    "step-range": `Expect ${range("step_time_*_s")} s`,
    throughput: `${rounded(run.tokens_per_s)} tokens/s`,
    mfu: `MFU ${(100 * run.mfu).toFixed(1)}% of the 16-bit peak`,
    memory: `${rounded(run.peak_memory_gib)} of ${rounded(run.device_memory_gib)} GiB`,
    "memory-range": `${run.fits ? "Fits" : "Does not fit"}. Expect ${range("peak_memory_*_gib")}`,
    days: run.days ? `${rounded(run.days)} days` : "",
    cost:
      (run.days_low ? `Expect ${range("days_*")}` : "") +
      (run.cost ? `, for ${run.currency} ${rounded(run.cost)}` : ""),
    glance: `${rounded(run.step_time_s)} s a step, ${rounded(run.peak_memory_gib)} GiB: ${run.fits ? "fits" : "does not fit"}`,
  };
  for (const [id, text] of Object.entries(texts)) find("#" + id).textContent = text;
  find("#days-card").hidden = !run.days;
  find("#memory-card").classList.toggle("over", !run.fits);
  find("#caveats").replaceChildren(...listItems([...run.warnings, ...run.caveats]));
  find("#stage-table").replaceChildren(
    table(
      ["Stage", ...Object.values(stageColumns)],
      run.stages.map((/** @type {Record<string, number>} */ stage) => [
        String(stage.stage),
        ...Object.keys(stageColumns).map(name =>
          name === "layers" ? String(stage[name]) : rounded(stage[name]),
        ),
      ]),
    ),
  );
}

/** @param {string} reason */
async function offerFixes(reason) {
  const box = find("#fixes");
  const say = (/** @type {string} */ text) => make("p", {}, `It does not fit: ${reason}. ${text}`);
  box.replaceChildren(say("Looking for changes that would help."));
  const answer = await fixes.ask("fixes", {keys: state.keys});
  if (!answer) return;
  /** @type {{fits: boolean, peak_memory_gib: number, step_time_s: number, changes: Record<string, string>}[]} */
  const found = answer.fixes ?? [];
  const none = answer.error
    ? "The search for fixes has stopped."
    : "No change that was tried fits it on these devices, so add some.";
  box.replaceChildren(
    say(found[0]?.fits ? "It fits on the same devices with:" : none),
    ...found.map(fix => {
      const changes = Object.entries(fix.changes)
        .map(([key, value]) => `${key.split(".").pop()} ${value}`)
        .join(", ");
      return button(
        `${changes}: ${rounded(fix.peak_memory_gib)} GiB, ${rounded(fix.step_time_s)} s`,
        () => {
          update({keys: {...state.keys, ...fix.changes}});
          find("#find").focus();
        },
      );
    }),
  );
}

/** @param {string} edited The key that was changed, if it was one. */
export async function predict(edited = "") {
  const view = find("#answer");
  fixes.cancel();
  // Numbers that belong to an earlier job must not pass for this one's.
  const markStale = (/** @type {string} */ text) => {
    view.classList.add("stale");
    find("#glance").textContent = text;
  };
  const answer = await runs.ask("run", {keys: state.keys, edited, zoom}, () =>
    markStale("Simulating"),
  );
  if (!answer) return;
  showProblem("#problem", answer.error?.message);
  showAtField(answer.error);
  find("#fixes").hidden = answer.result?.fits ?? true;
  if (answer.error) return markStale("This job is not valid");
  view.hidden = false;
  view.classList.remove("stale");
  refreshForm(answer.resolved);
  showNumbers(answer.result);
  for (const [id, svg] of Object.entries(answer.figures))
    find("#" + id).replaceChildren(svgElement(svg));
  if (!answer.result.fits) await offerFixes(answer.result.reason);
}

export function setUpStep() {
  enableZoom(predict);
  for (const [what, name] of Object.entries(fileNames)) {
    find(`[data-download=${what}]`).onclick = async () => {
      const keys =
        what === "config" ? {...state.keys, compare: namedEntries(), jobs: state.jobs} : state.keys;
      const answer = await new Channel().ask("download", {keys, what});
      showProblem("#problem", answer?.error?.message);
      find("#notices").replaceChildren(...listItems(answer?.warnings ?? []));
      if (answer?.text) download(name, answer.text);
    };
  }
}
