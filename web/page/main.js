// Joins the form and the views.

import {Channel} from "./client.js";
import {find, listItems, showProblem} from "./dom.js";
import {showTips} from "./figures.js";
import {buildForm, refreshForm} from "./form.js";
import {refreshPins, setUpPins} from "./pins.js";
import {followAddress, jobOf, modelBoundKeys, only, state, update} from "./state.js";
import {predict, setUpStep} from "./step.js";
import {refreshStudies, setUpStudies} from "./studies.js";

const views = ["step", "layouts", "pins", "clusters"];
let predictedKeys = "";

/** @param {string[]} messages */
function showNotices(messages) {
  find("#notices").replaceChildren(...listItems(messages));
}

/** @param {string} edited */
function refresh(edited) {
  const view = views.includes(state.view) ? state.view : views[0];
  for (const name of views) {
    find("#" + name).hidden = name !== view;
    find(`[data-view=${name}]`).ariaCurrent = String(name === view);
  }
  if (predictedKeys !== JSON.stringify(state.keys)) predict(edited);
  predictedKeys = JSON.stringify(state.keys);
  refreshForm();
  refreshStudies(edited);
  refreshPins();
}

/** Whatever the pasted text doesn't describe stays as it is. @param {Record<string, any>} all */
function usePasted(all) {
  const pasted = jobOf(all);
  const has = (/** @type {string} */ prefix) =>
    Object.keys(pasted.keys).some(key => key.startsWith(prefix) && pasted.keys[key]);
  // The layout and the software of one job don't carry over to another.
  const isJob = has("training.global_batch") || has("training.micro_batch");
  const isKept = (/** @type {string} */ key) => {
    const section = key.split(".")[0];
    if (key === "training.seq_len" || key === "training.global_batch") return true;
    if (key === "cluster.devices" || key === "cluster.unused_devices")
      return !has("cluster.devices") && !has("parallel.dp");
    if (section === "cluster") return !has("cluster.base") && !has("cluster.device.");
    if (has("model.") && modelBoundKeys.includes(key)) return false;
    return !has(section) && key !== "name" && (section === "model" || !isJob);
  };
  const kept = only(state.keys, isKept);
  // A key that the text leaves open has no value, unless the form has one for it.
  const added = only(
    pasted.keys,
    key => !!pasted.keys[key] || !(key in kept || (key.startsWith("model.") && !has("model."))),
  );
  update({
    ...((isJob || pasted.compare.length) && pasted),
    keys: {...kept, ...added},
    view: "step",
  });
}

function setUpPaste() {
  const dialog = /** @type {HTMLDialogElement} */ (find("#paste"));
  const text = /** @type {HTMLTextAreaElement} */ (find("#paste-text"));
  const channel = new Channel();
  find("#open-paste").onclick = () => dialog.showModal();
  find("#close-paste").onclick = () => dialog.close();
  dialog.onclose = () => channel.cancel();
  find("#use-paste").onclick = async () => {
    const answer = await channel.ask("paste", {
      text: text.value,
      machine: only(state.keys, key => key.startsWith("cluster.")),
    });
    if (!answer) return;
    showProblem("#paste-problem", answer.error?.message);
    if (answer.error) return;
    dialog.close();
    usePasted(answer.keys);
    // The form asks for each open key at its field.
    showNotices(
      answer.warnings.filter(
        (/** @type {string} */ text) => !/^undetermined: [a-z_]+[.:,]/.test(text),
      ),
    );
  };
}

const start = await (await fetch("start")).json();
buildForm(start.schema);
setUpStep();
setUpStudies(start.searched_keys);
setUpPins(start.max_pins);
setUpPaste();
showTips();
for (const view of views) find(`[data-view=${view}]`).onclick = () => update({view});
showNotices(location.hash ? [] : start.warnings);
followAddress(start.keys, refresh, () =>
  showNotices(["the address is damaged, so the page starts afresh."]),
);
