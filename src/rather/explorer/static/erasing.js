// Erasing words by hand: the margins move, and foils can be ranked for what is erased.

import { amend } from "./address.js";
import { call } from "./api.js";
import { $, button, errorBox, fill, h, pressable, warningBoxes } from "./dom.js";
import { nameOf } from "./question.js";
import { drop, start } from "./tasks.js";

const LISTED = 8;
const overlap = (a, b) => a[0] === b[0] && a[1] < b[2] && b[1] < a[2];
const between = (words, a, b) => words.slice(Math.min(a, b), Math.max(a, b) + 1);
const inOrder = (a, b) => a[0] - b[0] || a[1] - b[1];

export class Eraser {
  constructor(contest) {
    this.contest = contest;
    this.reset();
    $("restore").onclick = () => this.erase([]);
    $("rank").onclick = () => this.rank();
    addEventListener("mouseup", (event) => (this.drag ? this.endDrag() : this.takeSelection(event)));
  }

  reset(question) {
    this.question = question;
    this.panels = [];
    this.span = question?.state.span ?? [];
    $("tray").hidden = true;
  }

  /** A panel has `words`, and, if it is contrastive, its `foil` and a `meter`. */
  add(panel) {
    this.panels.push(panel);
    let last = 0;
    pressable(panel.words.map((word) => word.node), (index, event) => {
      const spans = this.tied(panel.words, panel.words[index]);
      const others = this.span.filter((each) => !spans.some((span) => overlap(each, span)));
      if (event.shiftKey) this.select(between(panel.words, last, index));
      else if (this.selected !== event.timeStamp) this.erase(others.length < this.span.length ? others : [...others, ...spans]);
      if (!event.shiftKey) last = index;
    });
    // A drag that begins on a focusable word does not select text reliably, so it is followed here.
    panel.words.forEach(({ node }, index) => {
      node.onmousedown = (event) => {
        if (event.button) return;
        event.preventDefault();
        node.focus({ preventScroll: true });
        this.drag = { words: panel.words, from: index, picked: [] };
      };
      node.onmouseenter = () => this.drag?.words === panel.words && this.pick(between(panel.words, this.drag.from, index));
    });
    this.strike();
  }

  /** A word's span; or all its spans, if it is in both of a ranker's texts. */
  tied(words, word) {
    const { model, state } = this.question;
    const text = ({ node }) => node.textContent.toLowerCase();
    const same = words.filter((each) => each.span[0] && text(each) === text(word)).map((each) => each.span);
    const ties = model.inputs.includes("rivals") && (state.tie_shared ?? model.reading.tie_shared) && (state.unit ?? "word") === "word";
    return ties && word.span[0] && same[0][0] !== same.at(-1)[0] ? same : [word.span];
  }

  /** An explanation with what is erased on the screen, for an export. */
  withErasure(result) {
    const erased = this.span.length && this.panels.find((panel) => panel.result === result)?.erased;
    return erased ? { ...result, erased } : result;
  }

  pick(picked) {
    this.drag.picked = picked;
    for (const word of this.drag.words) word.node.classList.toggle("picked", picked.includes(word));
  }

  endDrag() {
    const { picked } = this.drag;
    this.pick([]);
    this.drag = null;
    if (picked.length > 1) this.select(picked);
  }

  takeSelection(event) {
    const selection = getSelection();
    // Double and shift clicks select text too, but they are clicks.
    if (selection.isCollapsed || event.detail > 1 || event.shiftKey) return;
    const range = selection.getRangeAt(0);
    const panel = this.panels.find((each) => each.node.querySelector(".passages").contains(range.startContainer));
    const words = panel?.words.filter((word) => covers(range, word.node)) ?? [];
    if (!words.length) return;
    this.selected = event.timeStamp;
    this.select(words);
  }

  select(words) {
    getSelection().removeAllRanges();
    this.erase(words.map((word) => word.span), true);
  }

  strike() {
    for (const { node, span } of this.panels.flatMap((panel) => panel.words)) {
      node.ariaPressed = this.span.some((each) => overlap(each, span));
    }
  }

  erase(span = this.span, ranking = false) {
    drop("erase", "rank", "flip");
    this.span = span.toSorted(inOrder);
    amend({ span: span.length ? this.span : undefined });
    this.strike();
    fill($("ranking"));
    fill($("tray-notes"));
    $("tray").hidden = !span.length;
    const contests = this.panels.filter((panel) => panel.meter);
    const restore = () => contests.forEach((panel) => panel.meter.move());
    for (const panel of contests) panel.erased = null;
    if (!span.length || !contests.length) return restore();
    fill($("erased"), "Erasing…");

    const work = async (task) => {
      const body = this.question.erasing(this.span, contests.map((panel) => panel.foil));
      const { result, display } = await call("erase", body, task);
      contests.forEach((panel, n) => {
        panel.meter.move(result.margins_after[n], display.margins_after[n]);
        panel.erased = { units: result.units, margin_after: result.margins_after[n] };
      });
      const words = display.words.slice(0, LISTED).map((word) => [" ", h("bdi.chip", {}, word)]);
      const more = display.words.length - words.length;
      fill($("erased"), h("span.r-muted", {}, `Erased (${result.erase})`), words, more > 0 && ` and ${more} more`);
      fill($("tray-notes"), warningBoxes(display.warnings.filter((text) => !contests[0].warnings.includes(text))));
      if (ranking && !$("rank").hidden) this.rank();
    };
    start("erase", "Erasing", work, (message) => {
      restore();
      fill($("erased"), "The margins are those of the whole input.");
      fill($("tray-notes"), errorBox(message));
    });
  }

  flip(foil, say) {
    say();
    const work = async (task) => {
      const { result, display } = await call("flip", this.question.flipping(foil), task);
      // Erasing them below would not show that deleting them fails.
      if (result.status !== "found" || (result.margin_deleted ?? -1) >= 0) say(h("p.note", { role: "status" }, display.said));
      if (result.status !== "found") return;
      this.erase(result.units.map((unit) => [unit.segment, unit.start, unit.end]));
    };
    start("flip", "Searching for a flip", work, (message) => say(errorBox(message)));
  }

  rank() {
    const { contest, question } = this;
    // A classifier has all its labels ranked; a language model, the outcomes in the list.
    const refused = question.state.foils.filter((foil) => !this.panels.some((panel) => panel.foil === foil));
    const listed = new Set([...contest.foils, ...contest.rows.map((row) => row.text)]);
    const foils = [...listed].filter((name) => name !== contest.fact && !refused.includes(name));
    const body = question.erasing(this.span, question.model.labels.length ? [] : foils);
    const work = async (task) => {
      const { result, display } = await call("rank-foils", body, task);
      const row = ({ foil, value, share, change }, n) => {
        const asked = question.model.multi_label ? nameOf({ rest: true }) : result.effects[n].foil;
        return h(
          "div.ranked",
          {},
          button(h("bdi", {}, foil), () => contest.addFoil(asked), { title: "Add as a foil" }, "link"),
          h("div.track", {}, h(`i.bar.r-${share < 0 ? "foil" : "fact"}`, { style: `left:${50 + 50 * Math.min(share, 0)}%;right:${50 - 50 * Math.max(share, 0)}%` })),
          h("b.r-score", {}, value),
          h("span.r-score.r-muted", {}, change),
        );
      };
      fill(
        $("ranking"),
        h("h2", {}, "Which foils are these words used against?"),
        h("p.note", {}, "δ: how much erasing them lowers the chance of ", h("bdi.r-name.r-fact", {}, display.fact), " in a contest with that foil alone."),
        h("div.ranking", {}, display.rows.map(row)),
      );
    };
    start("rank", "Ranking foils", work, (message) => fill($("ranking"), errorBox(message)));
  }
}

/** Whether the range holds at least one character of the node, and does not merely touch it. */
function covers(range, node) {
  if (!range.intersectsNode(node)) return false;
  const text = node.firstChild;
  const startsAfter = range.startContainer === text && range.startOffset === text.length;
  return !startsAfter && !(range.endContainer === text && range.endOffset === 0);
}
