// A form for one schema: it holds the document, and shows errors at their fields.

import { fill, h } from "../lib/dom.js";
import { groupFields } from "./fields.js";
import { alternatives, dottedNames, fitsGroup } from "./schema.js";

export function schemaForm(root, initial, { pickers, onchange } = {}) {
  let value;
  const element = h("div.schema-form");
  const groups = alternatives(root, root);
  const groupOf = (document) =>
    groups.length === 1 ? groups[0] : groups.find((each) => fitsGroup(document, each));
  const fieldNames = () => dottedNames(groupOf(value), root, value);
  const slot = {
    path: "",
    get: () => value,
    set(changed) {
      value = changed;
      onchange?.();
    },
  };

  /** The innermost field that the dotted name lies in. */
  function placeOf(name) {
    const holds = ({ dataset: { path } }) => name === path || name.startsWith(`${path}.`);
    return [...element.querySelectorAll("[data-path]")].findLast(holds);
  }

  const controlOf = (place) => place.querySelector("input, select, textarea");

  const form = {
    element,
    value: () => value,
    canShow: (document) => Boolean(groupOf(document)),

    replace(document) {
      value = document;
      fill(element, groupFields(groupOf(value), slot, { root, pickers, fieldNames }));
    },

    /** The dotted names of the required fields that are still empty. */
    unfilled: () =>
      [...element.querySelectorAll("[aria-required]")]
        .filter((control) => !(control.matches(".map") ? controlOf(control) : control)?.value)
        .map((control) => control.closest("[data-path]").dataset.path),

    showErrors(errors) {
      for (const old of element.querySelectorAll(".field-error")) old.textContent = "";
      for (const old of element.querySelectorAll("[aria-invalid]")) old.ariaInvalid = null;
      for (const { field, message } of errors) {
        const place = placeOf(field);
        if (!place) continue;
        const rest = field.slice(place.dataset.path.length + 1);
        place.querySelector(".field-error").append(`${rest && `${rest}: `}${message} `);
        if (place.matches(".field") && controlOf(place)) controlOf(place).ariaInvalid = "true";
        for (let fold = place; (fold = fold.parentElement.closest("details"));) fold.open = true;
      }
    },

    focus(name) {
      const place = placeOf(name);
      if (place) controlOf(place)?.focus();
    },
  };
  form.replace(initial);
  return form;
}
