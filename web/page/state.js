// The page's state. It lives in the address, so that reloading and the back button work.

/**
 * @typedef {Record<string, string>} Keys Dotted keys, with values as `--set` takes them.
 * @typedef {Record<string, any>} Entry One item of a config's `compare` or `jobs`.
 * @typedef {{keys: Keys, compare: Entry[], jobs: Entry[], pins: Keys[], view: string, keepsLayout: boolean}} State
 */

/** @type {State} */
export let state = {keys: {}, compare: [], jobs: [], pins: [], view: "step", keepsLayout: false};

/** @type {(edited: string) => void} */
let onChange = () => {};
let lastEdited = "";

/** Separates a config's lists from its keys. @param {Record<string, any>} all */
export function jobOf({compare = [], jobs = [], ...keys}) {
  return {keys, compare, jobs};
}

/** The entries to compare. One with neither a name nor a base is the job's own cluster. */
export function namedEntries() {
  const name = state.keys["cluster.name"] ?? state.keys["cluster.base"] ?? "own cluster";
  return state.compare.map(entry => (entry.name || entry.base ? entry : {name, ...entry}));
}

/** @param {unknown} value */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {State} initial @returns {State | null} null if the address is damaged. */
function stateOfAddress(initial) {
  if (!location.hash) return initial;
  try {
    const read = {...initial, ...JSON.parse(decodeURIComponent(location.hash.slice(1)))};
    const lists = [read.compare, read.jobs, read.pins];
    return isObject(read.keys) && lists.every(list => list.every(isObject)) ? read : null;
  } catch {
    return null;
  }
}

/**
 * @param {Record<string, any>} keys The job of an address that holds none.
 * @param {(edited: string) => void} listener
 * @param {() => void} onDamage
 */
export function followAddress(keys, listener, onDamage) {
  const initial = {...state, ...jobOf(keys)};
  onChange = listener;
  const load = () => {
    const read = stateOfAddress(initial);
    state = read ?? initial;
    lastEdited = "";
    onChange("");
    if (!read) onDamage();
  };
  addEventListener("popstate", load);
  load();
}

/**
 * @param {Partial<State>} changes
 * @param {string} edited The field that is being typed in. Its keystrokes are one step of history.
 */
export function update(changes, edited = "") {
  state = {...state, ...changes};
  const address = "#" + encodeURIComponent(JSON.stringify(state));
  history[edited && edited === lastEdited ? "replaceState" : "pushState"](null, "", address);
  lastEdited = edited;
  onChange(edited);
}

/** Makes the next change a step of history of its own. */
export function endEdit() {
  lastEdited = "";
}

/** @param {Keys} keys @param {(key: string) => boolean} isKept */
export function only(keys, isKept) {
  return Object.fromEntries(Object.entries(keys).filter(([key]) => isKept(key)));
}

/** They count one model's layers, and so go when it does. */
export const modelBoundKeys = [
  "training.recomputed_layer_ids",
  "training.recompute_layers",
  "training.offload_layers",
  "training.frozen_layers",
  "parallel.stage_split",
];

/** An empty value removes the key. @param {string} key @param {string} value */
export function setKey(key, value) {
  // Another preset replaces its section, or the old one's keys would hide it.
  const section = key.endsWith(".base") ? key.slice(0, -"base".length) : null;
  const goesWithIt = (/** @type {string} */ other) =>
    (section && other.startsWith(section) && other !== "cluster.devices") ||
    (key === "model.base" && modelBoundKeys.includes(other)) ||
    (key === "cluster.devices" && other === "cluster.unused_devices");
  const keys = only(state.keys, other => other !== key && !goesWithIt(other));
  update({keys: value.trim() ? {...keys, [key]: value} : keys}, key);
}
