// Asks the server what it has, and shows the view that the address names.

import { current, include, read, watch } from "./address.js";
import { get, remember } from "./api.js";
import { Citing } from "./citing.js";
import { $, errorBox, fill, h, warningBoxes } from "./dom.js";
import { Explorer } from "./explorer.js";
import { LABELS } from "./messages.js";
import { Rows } from "./rows.js";
import { drop } from "./tasks.js";

function begin(info) {
  const { name, task } = info.model ?? info.run.model;
  Object.assign(LABELS, info.model?.titles);
  const explorer = info.model && new Explorer(info);
  const citing = info.model?.cites && new Citing();
  const rows = info.run && new Rows(info);
  document.title = `${name} · rather`;
  fill($("model"), h("bdi", { title: name }, name), h("span.chip", {}, task));
  remember(info);
  const views = { rows, explorer, cite: citing };
  for (const [name, view] of Object.entries(views)) $(`to-${name}`).hidden = !view;
  $("views").hidden = Object.values(views).filter(Boolean).length < 2;

  function show() {
    fill($("notices"), warningBoxes(info.warnings));
    try {
      read();
    } catch {
      $("notices").append(errorBox("This link is damaged, so its question was not asked. Copy it again."));
    }
    const state = current();
    const usual = rows && (!explorer || state.input == null) ? "rows" : "explorer";
    const shown = views[state.view] ? state.view : usual;
    for (const [name, id] of Object.entries({ rows: "run", explorer: "explorer", cite: "cite" })) {
      if (name === shown && $(id).hidden) scrollTo(0, 0);
      $(id).hidden = name !== shown;
      $(`to-${name}`).ariaCurrent = name === shown ? "page" : null;
    }
    // Each tab returns to where it was left.
    if (location.hash) $(`to-${shown}`).href = location.hash;
    // The bar of progress goes where the work is.
    (shown === "cite" ? $("cite-status") : $("toolbar")).prepend($("status"));
    include(shown === "explorer" ? () => explorer.edited() : current);
    drop();
    views[shown].show(state);
  }
  watch(show);
  show();
}

get("info").then(begin, (error) => fill($("notices"), errorBox(error.message)));
