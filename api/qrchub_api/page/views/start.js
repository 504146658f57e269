// Where a new job begins: with a file, a preset or a kind.

import { kindsOf } from "../forms/schema.js";
import { get, loadForms } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { upload } from "../lib/transfers.js";
import { fileButton } from "../parts/actions.js";
import { heading, prose, section } from "../parts/blocks.js";
import { usesOf } from "../parts/dataset_preview.js";
import { uploader } from "../parts/uploader.js";

const choice = (href, title, about) =>
  h("a.card.choice", { href }, h("strong", title), h("span.muted", prose(about)));

export async function startView({ query, signal }) {
  const forms = await loadForms(signal);
  const kinds = Object.entries(kindsOf(forms.spec)).map(([kind, { description }]) =>
    choice(`#/new/${kind}${query.size ? `?${query}` : ""}`, kind, description.split("\n\n")[0]),
  );
  if (query.has("dataset")) {
    const id = encodeURIComponent(query.get("dataset"));
    const { filename } = await get(`/v1/datasets/${id}`, { signal });
    return [heading(`New job on ${filename}`), h("div.choices", kinds)];
  }
  const sources = Map.groupBy(Object.entries(forms.presets), ([, preset]) => preset.source);
  const presetChoice = ([name, { spec, title, about }]) =>
    choice(`#/new/${spec.kind}?preset=${name}`, title, about);
  const importModel = async (file) => {
    location.hash = `#/jobs/${(await upload("/v1/models", file, { signal })).id}`;
  };
  return [
    heading("New job", fileButton("Import a model", importModel)),
    section("Your own data", uploader({ forms, signal, actionsFor: (d) => usesOf(d, forms) })),
    [...sources].map(([source, presets]) =>
      section(source, h("div.choices", presets.map(presetChoice))),
    ),
    section("Every kind, with its defaults", h("div.choices", kinds)),
  ];
}
