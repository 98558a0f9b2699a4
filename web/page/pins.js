// Runs that are kept to be compared side by side.

import {Channel} from "./client.js";
import {button, find, make, sentence, showProblem, table} from "./dom.js";
import {figure} from "./figures.js";
import {state, update} from "./state.js";

const channel = new Channel();
let shown = "";

/** @param {import("./client.js").Answer} answer */
function sideBySide(answer) {
  const {pins} = state;
  const differing = [...new Set(pins.flatMap(Object.keys))]
    .sort()
    .filter(key => pins.some(pin => pin[key] !== pins[0][key]));
  const rows = differing
    .map(key => [
      key,
      ...pins.map((pin, index) => answer.resolved?.[index][key] ?? pin[key] ?? "(default)"),
    ])
    .filter(([, ...values]) => new Set(values).size > 1);
  /** @type {{cells: string[], layout: string}[]} */
  const runs = answer.table?.rows ?? [];
  /** @type {{text: string}[]} */
  const headings = answer.table?.headings ?? [];
  /** @type {Record<string, any>[]} */
  const results = answer.result?.results ?? [];
  const line = (/** @type {string} */ name, /** @type {(Node | string)[]} */ cells) => [
    make("b", {}, name),
    ...cells,
  ];
  return table(
    ["", ...pins.map((_, index) => String.fromCharCode(65 + index))],
    [
      ...(runs.length
        ? [
            line(
              "Job",
              results.map(run => `${run.model} on ${run.devices} x ${run.cluster}`),
            ),
            line(
              "Layout",
              runs.map(run => run.layout),
            ),
            line(
              "Fits",
              results.map(run => (run.fits ? "yes" : "no")),
            ),
          ]
        : []),
      ...headings.map((heading, column) =>
        line(
          heading.text,
          runs.map(run => run.cells[column]),
        ),
      ),
      ...rows,
      [
        "",
        ...pins.map((keys, index) =>
          make(
            "div",
            {},
            button("Load", () => {
              update({keys, view: "step"});
              find("#pin").focus();
            }),
            " ",
            button("Remove", () => {
              update({pins: pins.filter((_, at) => at !== index)});
              find("[data-view=pins]").focus();
            }),
          ),
        ),
      ],
    ],
  );
}

export async function refreshPins() {
  const {pins} = state;
  find("#pin-count").textContent = pins.length ? `(${pins.length})` : "";
  if (state.view !== "pins" || shown === JSON.stringify(pins)) return;
  shown = JSON.stringify(pins);
  const box = find("#pinned");
  channel.cancel();
  box.replaceChildren(
    make(
      "p",
      {className: "hint"},
      pins.length ? "Simulating" : "Pin runs under One step, and they stand side by side here.",
    ),
  );
  const answer = pins.length ? await channel.ask("pins", {pins}) : null;
  if (!answer) return;
  box.replaceChildren(
    answer.error ? make("p", {className: "problem"}, sentence(answer.error.message)) : "",
    make("div", {className: "scroll"}, sideBySide(answer)),
    ...(answer.figures ?? []).map(figure),
  );
}

/** @param {number} maxPins */
export function setUpPins(maxPins) {
  find("#pin").onclick = () => {
    if (find("#answer").classList.contains("stale")) return;
    const sorted = (/** @type {object} */ keys) => JSON.stringify(Object.entries(keys).sort());
    if (state.pins.some(pin => sorted(pin) === sorted(state.keys))) return;
    if (state.pins.length >= maxPins)
      return showProblem("#problem", `the page holds ${maxPins} pinned runs. Remove one first.`);
    update({pins: [...state.pins, state.keys]});
  };
}
