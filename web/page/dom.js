// Builds elements. Text only ever enters the page as text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} selector @returns {HTMLElement} */
export function find(selector) {
  const element = document.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** @param {string} text @param {() => void} action */
export function button(text, action) {
  return make("button", {type: "button", onclick: action}, text);
}

/** The program's messages start in lower case, and so does a key. @param {string} message */
export function sentence(message) {
  return /^[a-z]+[ :]/.test(message) ? message[0].toUpperCase() + message.slice(1) : message;
}

/** Hides the box if there is no message. @param {string} selector @param {string} message */
export function showProblem(selector, message = "") {
  Object.assign(find(selector), {textContent: sentence(message), hidden: !message});
}

/** @param {string[]} messages */
export function listItems(messages) {
  return messages.map(message => make("li", {}, sentence(message)));
}

/** @param {(Node | string)[]} headings @param {(Node | string)[][]} rows */
export function table(headings, rows) {
  return make(
    "table",
    {},
    make("thead", {}, make("tr", {}, ...headings.map(text => make("th", {scope: "col"}, text)))),
    make("tbody", {}, ...rows.map(row => make("tr", {}, ...row.map(cell => make("td", {}, cell))))),
  );
}

/** Three digits, as the program rounds. @param {number} value */
export function rounded(value) {
  return value.toLocaleString("en", {minimumSignificantDigits: 3, maximumSignificantDigits: 3});
}

/** @param {string} name @param {string} text */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], {type: "application/octet-stream"}));
  make("a", {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
