// A question with its documents: each claim of the answer, linked to its sources.

import { go } from "./address.js";
import { call } from "./api.js";
import { $, button, errorBox, fill, h, warningBoxes } from "./dom.js";
import { passages, phrase } from "./panel.js";
import { save } from "./saving.js";
import { start } from "./tasks.js";

const EMPTY = { title: "", text: "" };

export class Citing {
  constructor() {
    this.fields = $("cite-form").elements;
    $("add-document").onclick = () => {
      this.draw([...this.documents(), EMPTY]);
      $("documents").lastElementChild.querySelector("textarea").focus();
    };
    $("cite-form").onsubmit = (event) => {
      event.preventDefault();
      const [question, answer, foil] = ["question", "answer", "foil"].map((name) => this.fields[name].value.trim());
      const documents = this.documents().filter((each) => each.text.trim());
      go({ view: "cite", question, documents, answer, foils: foil ? [foil] : [], unit: this.fields.unit.value });
    };
  }

  documents() {
    return [...$("documents").children].map((row) => ({ title: row.firstChild.value, text: row.lastChild.value }));
  }

  draw(documents) {
    const row = ({ title, text }, n) =>
      h(
        "div.fields",
        {},
        h("input", { value: title, dir: "auto", placeholder: `Title (by default, “document ${n}”)`, "aria-label": `Title of document ${n}` }),
        h("textarea", { dir: "auto", rows: 3, placeholder: "Text", "aria-label": `Document ${n}` }, text),
      );
    fill($("documents"), (documents.length ? documents : [EMPTY, EMPTY]).map(row));
  }

  show({ question = "", documents = [], answer, foils: [foil], unit = "sentence" }) {
    for (const [name, value] of Object.entries({ question, answer, foil, unit })) this.fields[name].value = value ?? "";
    this.draw(documents);
    fill($("citation"), !question && h("p.r-muted", {}, "Give a question and some documents, and see which parts gave the answer."));
    if (!question) return;
    const work = async (task) => {
      fill($("citation"), card(await call("cite", { question, documents, answer, foil, unit }, task)));
      $("citation").scrollIntoView({ block: "nearest" });
    };
    start("cite", "Citing", work, (message) => fill($("citation"), errorBox(message)));
  }
}

/** `file` names its exports, and `above` goes before its title. */
export function card({ result, display }, file = "citation", above = null) {
  const sources = h("div.sources", { "aria-live": "polite" });
  const claims = display.claims.map(({ name }, n) => button(phrase(name), () => pick(n), {}, "claim"));
  function pick(chosen) {
    claims.forEach((claim, n) => (claim.ariaPressed = n === chosen));
    fill(sources, display.claims[chosen].blocks.map(block));
  }
  pick(0);
  const saving = (format) => button(format.toUpperCase(), () => save([result], format, file), { "aria-label": `Export ${format.toUpperCase()}` });
  return h(
    "article.card.panel",
    {},
    above,
    h("div.card-head", {}, h("h2", {}, phrase(display.question)), h("div.actions", {}, ["html", "json"].map(saving))),
    display.blocks.map(block),
    claims.length > 1 && h("div.claims", { role: "group", "aria-label": "Claims" }, claims),
    sources,
    display.notes.map((note) => h("p.note", {}, phrase(note.phrase))),
  );
}

function block(each) {
  if (each.warnings) return warningBoxes(each.warnings);
  if (each.passages) return passages(each.passages);
  if (each.rows) return h("div.listed", {}, each.rows.flat().map((cell) => h("span", {}, phrase(cell))));
  if (each.keys) return h("p.note", {}, each.keys.map(({ tone, meaning }) => [h(`i.r-ramp.r-${tone}`), phrase(meaning), " · "]), each.remark);
  return h(each.strong ? "p.verdict" : "p.note", {}, each.strong ? h("strong", {}, phrase(each.phrase)) : phrase(each.phrase));
}
