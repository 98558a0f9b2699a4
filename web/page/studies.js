// The views that take a while: the search for a layout, and the comparison of clusters.

import {Channel} from "./client.js";
import {button, download, find, listItems, make, sentence, table} from "./dom.js";
import {figure} from "./figures.js";
import {choicesOf, field} from "./form.js";
import {endEdit, namedEntries, only, state, update} from "./state.js";

/**
 * @typedef {import("./client.js").Answer} Answer
 * @typedef {import("./state.js").Entry} Entry
 * @typedef {{label: string, layout: string, cells: string[], remark: string, notes: number[]}} ShownRow
 */

/** The keys that a search chooses. @type {string[]} */
let searchedKeys = [];

/** @param {Answer} answer @param {(index: number) => Node | string} actionOf */
function rowsTable({table: {headings, rows, notes}}, actionOf) {
  const isShown = (/** @type {unknown} */ _, /** @type {number} */ column) =>
    !headings[column].is_detail;
  const lines = rows.map((/** @type {ShownRow} */ row, /** @type {number} */ index) => {
    const asides = [
      row.layout === row.label ? "" : row.layout,
      row.remark,
      row.notes.length ? `note ${row.notes.join(", ")}` : "",
    ];
    return [
      make("div", {}, row.label, make("small", {}, asides.filter(Boolean).join("; "))),
      ...row.cells.filter(isShown),
      actionOf(index),
    ];
  });
  const texts = headings
    .filter(isShown)
    .map((/** @type {{text: string}} */ heading) => heading.text);
  return [
    make("div", {className: "scroll"}, table(["", ...texts, ""], lines)),
    make("ol", {className: "notes"}, ...listItems(notes)),
  ];
}

/**
 * The tab's storage keeps a study's last answer over a reload. It may be full, or turned off.
 * @param {(storage: Storage) => any} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

class Study {
  #channel = new Channel();
  #asked = "";

  /**
   * @param {string} view
   * @param {string} question
   * @param {() => Record<string, unknown>} keysOf
   * @param {(answer: Answer, index: number) => Node | string} actionOf
   */
  constructor(view, question, keysOf, actionOf) {
    this.box = find(`#${view} .study`);
    this.starter = find(`#${view} .start`);
    this.starter.onclick = () => this.start();
    this.question = question;
    this.keysOf = keysOf;
    this.actionOf = actionOf;
    /** @type {{asked: string, answer: Answer} | null} */
    this.last = withStorage(storage => JSON.parse(storage[question]));
  }

  async start() {
    const keys = this.keysOf();
    const asked = (this.#asked = this.#subject());
    const bar = make("progress", {ariaLabel: "Progress"});
    const count = make("span", {className: "hint"});
    const cancel = button("Cancel", () => {
      this.#channel.cancel();
      this.box.replaceChildren(make("p", {className: "hint"}, "It was cancelled."));
      this.starter.focus();
    });
    this.box.replaceChildren(make("div", {className: "actions"}, cancel, bar, count));
    const answer = await this.#channel.ask(this.question, {keys}, ({done, total, what}) => {
      if (total === 0) return;
      Object.assign(bar, {max: total, value: done});
      count.textContent = done < total ? `${done} of ${total} ${what}` : "Tuning the best";
    });
    if (!answer) return;
    this.box.replaceChildren(...this.#view(answer));
    if (answer.error) return;
    this.last = {asked, answer};
    withStorage(storage => storage.setItem(this.question, JSON.stringify(this.last)));
  }

  /** The path tells one start of the program from the next, which may predict otherwise. */
  #subject() {
    const entries = Object.entries(this.keysOf()).sort(([a], [b]) => a.localeCompare(b));
    return location.pathname + JSON.stringify(entries);
  }

  /** An answer for another job goes, and so does the work on one. It returns with its job. */
  followJob() {
    const subject = this.#subject();
    if (subject === this.#asked) return;
    this.#channel.cancel();
    if (subject === this.last?.asked) {
      this.#asked = subject;
      this.box.replaceChildren(...this.#view(this.last.answer));
    } else if (this.#asked) {
      this.#asked = "";
      this.box.replaceChildren(
        make("p", {className: "hint"}, "The job has changed, so start again."),
      );
    }
  }

  /** @param {Answer} answer */
  #view(answer) {
    if (answer.error)
      return [make("p", {className: "problem", role: "alert"}, sentence(answer.error.message))];
    const downloads = [
      ["CSV", "results.csv", answer.csv],
      ["Report", "report.html", answer.report],
    ]
      .filter(([, , text]) => text)
      .map(([label, name, text]) => button(label, () => download(name, text)));
    return [
      make(
        "div",
        {className: "verdict", role: "status"},
        ...answer.sentences.map((/** @type {string} */ text) => make("p", {}, sentence(text))),
      ),
      ...(answer.table ? rowsTable(answer, index => this.actionOf(answer, index)) : []),
      make(
        "div",
        {className: "actions"},
        make("span", {className: "push"}, "Download"),
        ...downloads,
      ),
      ...answer.figures.map(figure),
    ];
  }
}

/** The job as it would be on all its devices, with no layout chosen. */
function openKeys() {
  const {"cluster.unused_devices": unused, ...keys} = only(
    state.keys,
    key => !searchedKeys.includes(key),
  );
  if (unused) keys["cluster.devices"] = String(Number(keys["cluster.devices"]) + Number(unused));
  // The degrees may have been all that gave the job's size.
  if (!keys["cluster.devices"] && state.keys["parallel.dp"]) {
    const degrees = ["dp", "tp", "pp", "sp"].map(axis =>
      Number(state.keys["parallel." + axis] ?? 1),
    );
    keys["cluster.devices"] = String(degrees.reduce((product, degree) => product * degree));
  }
  return keys;
}

const entryColumns = {
  name: "Name",
  base: "Cluster",
  devices: "Devices",
  price_per_device_hour: "Rent for a device-hour",
  price_per_device: "Price of a device",
  precision: "Precision",
};

/** @param {Entry} entry @param {string} column @param {string} value @returns {Entry} */
function withValue(entry, column, value) {
  const [key, owner] =
    column === "precision" ? ["training.precision", entry.set ?? {}] : [column, entry];
  const changed = {
    ...only(owner, other => other !== key),
    ...(value.trim() && {
      [key]: column === "devices" && value.includes(",") ? value.split(/,\s+/) : value,
    }),
  };
  if (column !== "precision") return changed;
  return Object.keys(changed).length
    ? {...entry, set: changed}
    : only(entry, other => other !== "set");
}

/** @param {Entry} entry @param {number} index */
function entryRow(entry, index) {
  const cells = Object.entries(entryColumns).map(([column, heading]) => {
    const choices = {base: choicesOf("cluster.base"), precision: choicesOf("training.precision")}[
      column
    ];
    const given = column === "precision" ? entry.set?.["training.precision"] : entry[column];
    const value = [given ?? ""].flat().join(", ");
    const control = choices
      ? make(
          "select",
          {},
          ...[...new Set(["", ...choices, value])].map(each =>
            make("option", {value: each}, each || "(same)"),
          ),
        )
      : make("input");
    Object.assign(control, {
      value,
      name: column,
      ariaLabel: `${heading} of option ${index + 1}`,
      onblur: endEdit,
    });
    control.addEventListener("input", () =>
      update(
        {
          compare: state.compare.map((each, at) =>
            at === index ? withValue(each, column, control.value) : each,
          ),
        },
        `compare ${index} ${column}`,
      ),
    );
    return control;
  });
  return [
    ...cells,
    button("Remove", () => {
      update({compare: state.compare.filter((_, at) => at !== index)});
      find("#add-entry").focus();
    }),
  ];
}

/** @type {Study[]} */
let studies = [];

/** @param {string} edited */
export function refreshStudies(edited) {
  Object.assign(find("#keep-layout"), {checked: state.keepsLayout});
  for (const study of studies) study.followJob();
  if (edited.startsWith("compare ")) return;
  const jobs = state.jobs.map(job => job.name).join(", ");
  find("#entries").replaceChildren(
    state.compare.length
      ? table([...Object.values(entryColumns), ""], state.compare.map(entryRow))
      : "",
    jobs && make("p", {className: "hint"}, `Each runs these jobs of the config: ${jobs}.`),
  );
}

/** @param {string[]} keys The keys that a search chooses. */
export function setUpStudies(keys) {
  searchedKeys = keys;
  find("#keep-layout").onchange = () => update({keepsLayout: !state.keepsLayout});
  const layoutKeys = () => (state.keepsLayout ? state.keys : openKeys());
  const search = new Study("layouts", "search", layoutKeys, (answer, index) =>
    button("Load", () => {
      const chosen = {...layoutKeys(), ...answer.result.results[index].changes};
      // Left open, dp follows later changes of the other degrees.
      if (chosen["cluster.devices"]) delete chosen["parallel.dp"];
      update({keys: chosen, view: "step"});
      find("#pin").focus();
    }),
  );
  const compare = new Study(
    "clusters",
    "compare",
    () => ({...openKeys(), compare: namedEntries(), ...(state.jobs.length && {jobs: state.jobs})}),
    () => "",
  );
  studies = [search, compare];

  find("#find").onclick = () => {
    update({view: "layouts"});
    search.starter.focus();
    search.start();
  };
  find("#goal").append(
    field("training.tokens", "Tokens to train, as in 2T"),
    field("training.deadline", "Deadline, as in 30 days"),
    field("training.budget", "Budget for the run"),
    field("purchase.capital", "Capital to buy with"),
    field("purchase.power", "Power cap, as in 5 MW"),
  );
  find("#add-entry").onclick = () => {
    // Without a base, it is the job's own cluster, with its rates and prices.
    update({
      compare: [...state.compare, {devices: openKeys()["cluster.devices"] ?? "64"}],
    });
  };
}
