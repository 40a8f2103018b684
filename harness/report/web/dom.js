// Building elements. Strings always become text nodes, so nothing that a model or a user wrote is parsed as HTML.

/** `h("a.quiet", {href, onclick}, ...children)`. Children that are null, false or "" are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

/** The one place where HTML enters the page. It comes from `markdown.py`, which escapes everything in its input. */
function markdown(html) {
  const element = h(".prose");
  element.innerHTML = html;
  for (const block of element.querySelectorAll("p, li, td, th, h1, h2, h3, h4, h5, h6")) block.dir = "auto";
  return element;
}

const plainText = (text) => h(".plain", { dir: "auto" }, text);
const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);
const folded = (summary, ...content) => h("details", h("summary", summary), content);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const failure = (error) => h("p.caution", { role: "alert" }, error.message);

/** A labelled menu of `[value, text]` pairs. */
function menu(label, options, chosen, choose) {
  const entries = options.map(([value, text]) => h("option", { value, selected: String(value) === String(chosen) }, text));
  const select = h("select", { "aria-label": label, onchange: (event) => choose(event.target.value) }, entries);
  return h("label.field", h("span", label), select);
}

/** An element that holds a placeholder until `promise` gives its content. */
function later(promise, placeholder = "Loading…") {
  const element = h("", h("p.quiet", placeholder));
  promise.then(
    (content) => fill(element, content),
    (error) => fill(element, failure(error)),
  );
  return element;
}

function download(name, url) {
  h("a", { href: url, download: name.replace(/[^\w.-]+/g, "-") }).click();
}
