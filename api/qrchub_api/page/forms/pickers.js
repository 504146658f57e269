// Controls for fields that hold the id of a dataset or a job.

import { get } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { count, moment, titleOf } from "../lib/format.js";
import { settingText } from "../lib/settings.js";
import { button, openDialog, toastError } from "../parts/actions.js";
import { uploader } from "../parts/uploader.js";
import { asTyped } from "./typed_text.js";

const RECENT = { scope: "all", limit: 100 };

/** Gives a control for `x-refers-to`, as {control, beside, below}. */
export function pickers(forms, signal) {
  let datasets;
  const loadDatasets = () => (datasets ??= get("/v1/datasets", { query: RECENT, signal }));

  function dataset(schema, slot, required) {
    const below = h("p.help");
    const control = h("select", { onchange: () => choose(control.value) });
    let known = [];

    function draw() {
      const chosen = slot.get() ?? "";
      const found = known.find(({ id }) => id === chosen);
      const builtIn = schema["x-built-in"];
      const options = [
        ["", required ? "Choose…" : "none"],
        ...known.map((each) => [each.id, `${each.filename} (${count(each.rows)} rows)`]),
        ...builtIn.map((name) => [name, `${name} (built in)`]),
        ...(chosen && !found && !builtIn.includes(chosen) ? [[chosen, chosen]] : []),
      ];
      fill(
        control,
        options.map(([value, text]) => h("option", { value }, text)),
      ).value = chosen;
      fill(below, found && `Columns: ${settingText(found.columns.map(asTyped))}`);
    }

    function choose(id) {
      slot.set(id || (required ? "" : undefined));
      draw();
    }

    function askForFile() {
      const use = (stored) => () => {
        datasets = undefined;
        known = [stored, ...known];
        dialog.close();
        choose(stored.id);
      };
      const actionsFor = (stored) => button("Use this dataset", use(stored), { style: "primary" });
      const close = button("Close", () => dialog.close());
      const content = [uploader({ forms, signal, actionsFor }), h("div.actions.end", close)];
      const dialog = openDialog("Upload a dataset", content, "wide");
    }

    draw();
    loadDatasets().then(({ items }) => {
      known = items;
      draw();
    }, toastError);
    return { control, beside: button("Upload…", askForFile), below };
  }

  function job(_, slot, required) {
    const list = h("datalist", { id: newId() });
    const suggest = async () => {
      const { items } = await get("/v1/jobs", { query: { ...RECENT, state: "succeeded" }, signal });
      const option = (each) =>
        h("option", { value: each.id }, `${titleOf(each)}, ${moment(each.created_at)}`);
      fill(list, items.map(option));
    };
    const control = h("input", {
      value: slot.get(),
      list: list.id,
      placeholder: "A job's id",
      spellcheck: "false",
      onfocus: () => suggest().catch(toastError),
      oninput: () => slot.set(control.value.trim() || (required ? "" : undefined)),
    });
    return { control, below: list };
  }

  return { dataset, job };
}
