// The job's form, from the config's JSON Schema.

import {button, find, make, sentence} from "./dom.js";
import {endEdit, setKey, state} from "./state.js";

/**
 * @typedef {{description?: string, default?: unknown, examples?: string[], anyOf?: {enum?: unknown[]}[], "x-level"?: string}} Definition
 * @typedef {HTMLInputElement | HTMLSelectElement} Control
 */

const titles = {
  model: "Model",
  cluster: "Cluster",
  software: "Software",
  training: "Training",
  parallel: "Layout",
  simulation: "Simulation",
  purchase: "Purchase",
};
const levels = {
  everyday: "",
  advanced: "Advanced",
  fitted: "Fitted costs",
  "pass-through": "Only for launch commands",
};

/** @type {Record<string, Definition>} */
let definitions = {};
/** What the last run resolved each key to. @type {Record<string, string>} */
let resolved = {};

/** A section's presets, a choice's values, or nothing. @param {string} key */
export function choicesOf(key) {
  const {examples, anyOf} = definitions[key];
  return [...new Set((examples ?? anyOf?.[0].enum ?? []).map(String))];
}

/** @param {string} key @param {string} label */
export function field(key, label = key.slice(key.indexOf(".") + 1).replace(/\.?base$/, "")) {
  const choices = choicesOf(key);
  /** @type {Control} */
  const control = choices.length
    ? make(
        "select",
        {},
        make("option", {value: ""}),
        ...choices.map(value => make("option", {value}, value)),
      )
    : make("input", {spellcheck: false});
  control.name = key;
  control.addEventListener("input", () => {
    if (choices.length) endEdit();
    setKey(key, control.value);
  });
  control.addEventListener("blur", endEdit);
  fill(control);
  const className = label ? "field" : "field wide";
  const title = `${key}: ${definitions[key].description}`;
  if (!label) control.ariaLabel = key.split(".")[0];
  return make("label", {className, title}, make("span", {}, label), control);
}

/** What a picker stands for while it has no value. @param {string} key @param {string} usual */
function emptyChoice(key, usual) {
  if (state.keys[key] === "") return "(choose one)";
  if (state.keys[key]) return "(default)";
  if (key === "model.base" || key === "cluster.base")
    return `${state.keys[key.replace("base", "name")] ?? ""} (your own)`;
  return `(${usual || "default"})`;
}

/** @param {Control} control */
function fill(control) {
  const key = control.name;
  const value = state.keys[key] ?? "";
  const usual = resolved[key.replace(/base$/, "name")] ?? String(definitions[key].default ?? "");
  if (control instanceof HTMLInputElement) {
    control.placeholder = value ? "" : usual;
  } else {
    control.options[0].text = emptyChoice(key, usual);
    control.classList.toggle("unset", !value);
    // A config may spell a choice in another way.
    if (![...control.options].some(option => option.value === value))
      control.add(make("option", {value}, value));
  }
  if (control.value.trim() !== value.trim()) control.value = value;
}

/** @param {string[]} keys @param {string} section */
function foldedFields(keys, section) {
  const grid = make("div", {className: "grid"});
  const details = make("details", {}, make("summary"), grid);
  details.dataset.section = section;
  // Hundreds of fields that nobody sees would slow every update.
  details.addEventListener("toggle", () => {
    if (grid.firstChild) return;
    for (const [level, heading] of Object.entries(levels)) {
      const own = keys.filter(key => (definitions[key]["x-level"] ?? "advanced") === level);
      if (own.length && heading) grid.append(make("h3", {}, heading));
      grid.append(...own.map(key => field(key)));
    }
  });
  return details;
}

/** @param {{definitions: Record<string, Definition>}} schema */
export function buildForm(schema) {
  definitions = schema.definitions;
  const all = Object.keys(definitions).filter(
    key =>
      !key.includes("*") &&
      key !== "parallel.cp" &&
      (definitions[key]["x-level"] || definitions[key].examples?.length),
  );
  for (const [section, title] of Object.entries(titles)) {
    const keys = all.filter(key => key.startsWith(section + "."));
    // A preset settles its section's keys, so only the job's size stands beside it.
    const first = keys.includes(section + ".base")
      ? keys.filter(key => key === section + ".base" || key === "cluster.devices")
      : keys.filter(key => definitions[key]["x-level"] === "everyday" && section !== "purchase");
    const fieldset = make(
      "fieldset",
      {className: first.length > 2 || !first.length ? "long" : ""},
      make("legend", {}, title),
      make("div", {className: "grid"}, ...first.map(key => field(key))),
      foldedFields(
        keys.filter(key => !first.includes(key)),
        section,
      ),
    );
    find("#form").append(fieldset);
  }
  find("#form").addEventListener("submit", event => event.preventDefault());
}

/** @returns {NodeListOf<Control>} */
function controls() {
  return document.querySelectorAll(".field > [name]");
}

/** @param {Record<string, string>} values What the last run resolved each key to. */
export function refreshForm(values = resolved) {
  resolved = values;
  controls().forEach(fill);
  for (const details of find("#form").querySelectorAll("details")) {
    const isInFront = (/** @type {string} */ key) =>
      details.previousElementSibling?.querySelector(`[name="${CSS.escape(key)}"]`);
    const set = Object.keys(state.keys).filter(
      key => key.startsWith(details.dataset.section + ".") && !isInFront(key),
    );
    details.children[0].textContent = set.length ? `More keys (${set.length} set)` : "More keys";
  }
}

/**
 * Shows a cause and the nearest legal values at their field, or with no problem clears them.
 * @param {import("./client.js").Problem} [problem]
 */
export function showAtField(problem) {
  document.getElementById("field-problem")?.remove();
  for (const control of controls()) {
    control.ariaInvalid = null;
    control.removeAttribute("aria-describedby");
  }
  const key = problem?.key;
  if (!problem || !key) return;
  const controlOfKey = () => [...controls()].find(control => control.name === key);
  const details = [...find("#form").querySelectorAll("details")].find(each =>
    key.startsWith(each.dataset.section + "."),
  );
  if (!controlOfKey() && details) {
    details.open = true;
    details.dispatchEvent(new Event("toggle"));
  }
  const control = controlOfKey();
  if (!control) return;
  const {blamed} = problem;
  const choose = (/** @type {string} */ value) => {
    endEdit();
    setKey(key, value);
    control.focus();
  };
  control.closest("details")?.setAttribute("open", "");
  control.ariaInvalid = "true";
  control.setAttribute("aria-describedby", "field-problem");
  // The message goes under the field's whole row, so that no field moves sideways.
  let last = /** @type {HTMLElement} */ (control.parentElement);
  const bottomOf = (/** @type {Element} */ element) =>
    Math.round(element.getBoundingClientRect().bottom);
  while (
    last.nextElementSibling instanceof HTMLLabelElement &&
    bottomOf(last.nextElementSibling) === bottomOf(last)
  )
    last = last.nextElementSibling;
  last.after(
    make(
      "div",
      {id: "field-problem", className: "problem"},
      make("p", {}, sentence(problem.message)),
      ...(problem.legal ?? []).map(value => button(`Use ${value}`, () => choose(value))),
      // The cause may be a key that is folded away.
      blamed && blamed !== key && state.keys[blamed]
        ? button(`Clear ${blamed}`, () => setKey(blamed, ""))
        : "",
    ),
  );
}
