// The only way in which elements are made. A string always becomes text, never markup.

/** h("a.button", {href, onclick}, "text", [more]). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, children);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value") element.value = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Replaces the content. Lists are flattened, and what is false or empty is left out. */
export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...shown);
  return element;
}

/** Gives a function that redraws only when its data has changed, and keeps the focus. */
export function redrawing(element, draw) {
  let drawn;
  return (data) => {
    const key = JSON.stringify(data);
    if (key === drawn) return;
    drawn = key;
    const controls = () => [...element.querySelectorAll("a, button")];
    const focused = controls().indexOf(document.activeElement);
    fill(element, draw(data));
    controls()[focused]?.focus({ preventScroll: true });
  };
}

let made = 0;
export const newId = () => `id-${++made}`;
