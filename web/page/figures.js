// Shows the program's SVG figures, with tips under the pointer, and zooms the pipeline.

import {find, make} from "./dom.js";

/** @param {string} svg */
export function svgElement(svg) {
  const root = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  // A browser shows a title only after a pause.
  for (const title of root.querySelectorAll("title")) {
    title.parentElement?.setAttribute("data-tip", title.textContent ?? "");
    title.remove();
  }
  return root;
}

/** @param {string} svg */
export function figure(svg) {
  return make("figure", {}, svgElement(svg));
}

export function showTips() {
  const tip = find("#tip");
  addEventListener("pointermove", ({target, clientX, clientY}) => {
    tip.textContent = target instanceof SVGElement ? (target.dataset.tip ?? "") : "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${clientY - 34}px`;
  });
}

/** The part of the step that the pipeline shows, in shares of the whole. */
export let zoom = [0, 1];

/** @param {() => void} redraw */
export function enableZoom(redraw) {
  /** In shares of what is shown now. @param {number} from @param {number} to */
  const show = (from, to) => {
    const span = zoom[1] - zoom[0];
    const width = Math.min(1, Math.max(1e-5, span * (to - from)));
    const start = Math.max(0, Math.min(1 - width, zoom[0] + span * from));
    zoom = [start, Math.min(1, start + width)];
    redraw();
  };
  find("#zoom-in").onclick = () => show(0.25, 0.75);
  find("#zoom-out").onclick = () => show(-0.5, 1.5);
  find("#zoom-left").onclick = () => show(-0.5, 0.5);
  find("#zoom-right").onclick = () => show(0.5, 1.5);
  find("#zoom-reset").onclick = () => show(-1e6, 1e6);

  const chart = find("#pipeline");
  const selection = find("#selection");
  chart.onpointerdown = down => {
    const svg = chart.querySelector("svg");
    if (!svg || down.button !== 0) return;
    const box = svg.getBoundingClientRect();
    const [left, right] = (svg.dataset.xAxis ?? "")
      .split(" ")
      .map(edge => box.left + (Number(edge) * box.width) / svg.viewBox.baseVal.width);
    const ends = (/** @type {PointerEvent} */ event) =>
      [down.clientX, event.clientX]
        .map(x => Math.max(left, Math.min(right, x)))
        .sort((a, b) => a - b);
    chart.setPointerCapture(down.pointerId);
    chart.onpointermove = move => {
      const [from, to] = ends(move);
      selection.hidden = false;
      Object.assign(selection.style, {
        left: `${from}px`,
        width: `${to - from}px`,
        top: `${box.top}px`,
        height: `${box.height}px`,
      });
    };
    chart.onpointerup = chart.onpointercancel = up => {
      chart.onpointermove = chart.onpointerup = chart.onpointercancel = null;
      selection.hidden = true;
      const [from, to] = ends(up).map(x => (x - left) / (right - left));
      if (up.type === "pointerup" && to - from > 0.005) show(from, to);
    };
  };
}
