// One of a job's figures. It is shown as an image, in which nothing can run.

import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { fileStem } from "../lib/format.js";
import { button, downloadButton, openDialog } from "./actions.js";
import { later } from "./blocks.js";

const FORMATS = ["svg", "png", "pdf"];

// The server draws one at a time anyway, and the browser's other connections stay free for clicks.
let queue = Promise.resolve();

export function figure(job, { name, title, caption }, signal, heading = title) {
  const path = `/v1/jobs/${job.id}/figures/${name}`;
  const picture = queue.then(async () => {
    const src = URL.createObjectURL(await (await request("GET", `${path}.svg`, { signal })).blob());
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    const image = () => h("img", { src, alt: caption });
    return button(image(), () => enlarge(title, image()), {
      style: "picture",
      label: `Enlarge: ${title}`,
    });
  });
  queue = picture.catch(() => {});
  const files = FORMATS.map((format) => {
    const text = format.toUpperCase();
    const filename = `${fileStem(job)}-${name}.${format}`;
    return downloadButton(text, `${path}.${format}`, filename, `${title} as ${text}`);
  });
  return h(
    "figure.card",
    h("header", h("h3", heading), h("div.actions", files)),
    later(picture, "Drawing…"),
    h("figcaption.muted", caption),
  );
}

function enlarge(title, image) {
  const close = button("Close", () => dialog.close());
  const dialog = openDialog(title, [h("div.enlarged", image), h("div.actions.end", close)], "wide");
}
