// Browsing the rows of a saved run.

import { amend, change, current, link } from "./address.js";
import { checkServer, get } from "./api.js";
import { card } from "./citing.js";
import { $, button, errorBox, fill, h, option, warningBoxes } from "./dom.js";
import { worded } from "./messages.js";
import { meter, panel, withoutChoices } from "./panel.js";
import { nameOf } from "./question.js";
import { save } from "./saving.js";

const PAGE = 20;
const SHOW = { all: "All rows", "foil-wins": "The foil wins", warnings: "With a warning", bad: "Bad rows" };
const DEFAULTS = { search: "", show: "all", pairing: "", order: "file" };
const count = (number) => number.toLocaleString("en");

export class Rows {
  constructor({ run, model }) {
    this.explorable = Boolean(model);
    const { counts, size, done } = run;
    const what = run.kind === "errors" ? "mistakes" : "rows";
    fill($("run-title"), run.data ?? "A saved run");
    fill($("run-about"), `${count(counts.all - counts.bad)} ${what} explained by ${run.model.name}.`);
    fill(
      $("run-notes"),
      done < size && warningBoxes([`Only ${count(done)} of ${count(size)} rows were done when this server started.`]),
      run.notes.length > 0 && h("details", {}, h("summary", {}, "How the data was read"), run.notes.map((note) => h("p.note", {}, worded(note)))),
    );

    const fields = $("filters").elements;
    const kinds = Object.keys(SHOW).filter((kind) => kind === "all" || counts[kind]);
    fill(fields.show, kinds.map((kind) => option(kind, `${SHOW[kind]} (${count(counts[kind])})`)));
    const pairing = ({ fact, foil, rows }) => option(JSON.stringify([fact, foil]), `${fact} / ${foil} (${count(rows)})`);
    fill(fields.pairing, option("", "Any"), run.pairings.map(pairing));
    $("filters").onsubmit = (event) => event.preventDefault();
    $("filters").oninput = () => {
      amend({ ...Object.fromEntries(new FormData($("filters"))), view: "rows", offset: undefined });
      $("to-rows").href = location.hash;
      this.show(current());
    };
    for (const [id, step] of [["previous", -PAGE], ["next", PAGE]]) {
      $(id).onclick = () => {
        change({ offset: Math.max(0, (current().offset ?? 0) + step) });
        scrollTo(0, 0);
      };
    }
  }

  async show(state) {
    this.controller?.abort();
    const { signal } = (this.controller = new AbortController());
    const { search, show, pairing, order, offset = 0 } = { ...DEFAULTS, ...state };
    for (const [name, value] of Object.entries({ search, show, pairing, order })) {
      if ($("filters").elements[name].value !== value) $("filters").elements[name].value = value;
    }
    try {
      const query = new URLSearchParams({ search, show, order, offset, limit: PAGE });
      if (pairing) JSON.parse(pairing).forEach((name, n) => query.set(n ? "foil" : "fact", name));
      await checkServer(signal);
      const { rows, total } = await get(`rows?${query}`, signal);
      fill($("rows"), rows.length ? rows.map((row) => this.row(row)) : h("p.empty", {}, "No row matches."));
      fill($("range"), rows.length > 0 && `${count(offset + 1)}–${count(offset + rows.length)} of ${count(total)}`);
      $("previous").disabled = !offset;
      $("next").disabled = offset + PAGE >= total;
    } catch (error) {
      if (!signal.aborted) fill($("rows"), errorBox(error.message));
    }
  }

  row({ line, id, label, problem, explanation, citation, display, question }) {
    const named = (name, value) => value != null && [` · ${name} `, h("bdi", {}, value)];
    const place = h("p.place", {}, `Line ${line}`, named("id", id), named("label", label));
    if (!explanation) return h("article.card", {}, place, h("div.error", {}, worded(problem)));
    if (citation) return card({ result: explanation, display }, `line-${line}`, place);

    const download = (format) =>
      save([explanation], format, `line-${line}`).catch((error) => node.append(errorBox(error.message)));
    const action = h(
      "div.actions",
      {},
      this.explorable && question && h("a.button", { href: link(stateOf(question)) }, "Open in the explorer"),
      ["HTML", "JSON"].map((name) => button(name, () => download(name.toLowerCase()), { "aria-label": `Export ${name}` })),
    );
    const { node } = panel(withoutChoices(display), {
      action,
      extra: meter({ result: explanation, display }).node,
    });
    node.prepend(place);
    return node;
  }
}

const stateOf = ({ fact, foil, ...rest }) => ({ ...rest, fact: nameOf(fact), foils: foil ? [nameOf(foil)] : [] });
