// The explorer: turns the state into requests, and their replies into a stack of panels.

import { change, current, go, link } from "./address.js";
import { call, post } from "./api.js";
import { Contest } from "./contest.js";
import { $, button, errorBox, fill, h, pressable } from "./dom.js";
import { Editor } from "./editor.js";
import { Eraser } from "./erasing.js";
import { meter, panel, withoutChoices } from "./panel.js";
import { MOST_FOILS, Question, REST } from "./question.js";
import { save } from "./saving.js";
import { showSettings } from "./settings.js";
import { cancel, start } from "./tasks.js";

const CANDIDATES = 6;
const NEW_TOKENS = 40;

export class Explorer {
  constructor(info) {
    this.info = info;
    this.model = info.model;
    this.editor = new Editor(this.model);
    this.contest = new Contest(this.model);
    this.eraser = new Eraser(this.contest);
    this.explanations = [];
    // A ranker's fact and foil are a part of its input.
    this.ranks = this.model.inputs.includes("rivals");
    $("rank").hidden = $("hint-rank").hidden = this.ranks;

    fill($("examples"), this.model.examples.map(example));
    $("generate").hidden = !this.model.generates;
    $("generate").onclick = () => this.generate();
    $("form").onsubmit = (event) => {
      event.preventDefault();
      go(this.edited());
      reveal();
    };
    $("cancel").onclick = cancel;
    addEventListener("keydown", (event) => event.key === "Escape" && cancel());
    for (const format of ["html", "json"]) {
      $(`export-${format}`).onclick = () => save(this.explanations.map((each) => this.eraser.withErasure(each)), format).catch((error) => problem(error.message));
    }
    $("copy").onclick = copyLink;
  }

  /** The state with the editor's input, less whatever pointed into the old one. */
  edited() {
    const [state, typed] = [current(), this.editor.read()];
    const key = ({ input, prefix, at }) => JSON.stringify([input, prefix, at]);
    if (key(state) === key(typed) || (state.input == null && !wordsOf(typed).size)) return state;
    const sides = state.word == null && related(state, typed) ? {} : { fact: undefined, foils: [] };
    return { ...withoutSpans(state), ...typed, ...sides, answer: undefined, word: undefined, cut: undefined };
  }

  /** A new answer starts afresh. A longer one keeps the word that was picked. */
  generate(tokens = NEW_TOKENS) {
    const edited = this.edited();
    const longer = tokens > NEW_TOKENS && edited.answer;
    const state = longer ? edited : { ...withoutSpans(edited), fact: undefined, foils: [], word: undefined };
    const work = async (task) => {
      const body = { ...new Question(this.model, state).reading, max_new_tokens: tokens };
      const { answer, cut } = (await call("generate", body, task)).result;
      if (!answer.trim()) throw new Error("The model wrote nothing but white space. Change the input.");
      go({ ...state, answer, cut: cut ? tokens : undefined });
      reveal();
    };
    $("toolbar").hidden = false;
    problem();
    start("generate", "Generating", work, problem);
  }

  show(state) {
    problem();
    const asked = state.input != null;
    const question = new Question(this.model, state);
    this.editor.show(state);
    this.eraser.reset(question);
    this.finish([]);
    showSettings(this.info, state);
    $("welcome").hidden = asked;
    $("toolbar").hidden = !asked;
    $("answer").hidden ||= !state.answer;
    // What is on the page answers the last question until the first new panel replaces it.
    $("panels").inert = true;
    const place = JSON.stringify(question.position);
    if (place !== this.place && !this.ranks) this.contest.show(state);
    this.place = place;
    if (!asked) {
      $("contest").hidden = true;
      return fill($("panels"));
    }
    start("explain", "Finding candidates", (task) => this.ask(question, task), (message) => {
      if ($("panels").inert) fill($("panels"));
      problem(message, button("Try again", () => this.show(current())));
    });
  }

  async ask(question, task) {
    const { state } = question;
    if (state.foils.length > MOST_FOILS) throw new Error(`${MOST_FOILS} foils at most. Remove some.`);
    if (state.answer) await showAnswer(state, task);
    $("answer-cut").hidden = !state.cut;
    $("go-on").hidden = state.cut >= this.info.limits.max_new_tokens;
    $("go-on").onclick = () => this.generate(Math.min(2 * state.cut, this.info.limits.max_new_tokens));
    if (!this.ranks) this.contest.show(state, await call("candidates", { ...question.position, count: CANDIDATES }, task));

    const [explanations, errors] = [[], new Set()];
    const place = (node) => {
      if ($("panels").inert) fill($("panels"));
      $("panels").inert = false;
      $("panels").append(node);
    };
    const explain = async (foil, contrastive) => {
      task.doing(contrastive && foil ? `Explaining against “${foil}”` : "Explaining");
      try {
        const reply = await call("explain", contrastive ? question.explaining(foil) : question.plain(explanations[0]), task);
        if (!explanations.length) {
          question.settle(reply.result);
          if (!this.ranks) this.contest.settle(reply.result);
        }
        explanations.push(reply.result);
        place(contrastive ? this.contrastive(reply, foil) : this.plain(reply));
        if (foil && foil === this.contest.added) {
          this.contest.added = undefined;
          $("panels").lastElementChild.scrollIntoView({ block: "nearest" });
        }
      } catch (error) {
        task.signal.throwIfAborted();
        const remove = contrastive && foil && button(`Remove “${foil}”`, () => this.contest.removeFoil(foil));
        if (!errors.has(error.message)) place(errorBox(error.message, remove));
        errors.add(error.message);
      }
    };
    for (const foil of question.foils) await explain(foil, true);
    if (!explanations.length) return;
    if (!this.ranks && !this.contest.foils.includes(REST)) await explain(undefined, false);
    this.finish(explanations);
    this.eraser.erase();
  }

  contrastive(reply, foil) {
    const [gauge, said] = [meter(reply), h("div")];
    const flip = () => this.eraser.flip(foil, (node) => fill(said, node));
    const action = h(
      "div.actions",
      {},
      reply.result.margin >= 0 && button("Find the flip", flip, { title: "Find a few words whose erasure makes the foil win" }),
      foil && button("×", () => this.contest.removeFoil(foil), { "aria-label": `Remove ${foil}` }, "close"),
    );
    const drawn = panel(reply.display, { action, extra: [gauge.node, said] });
    this.eraser.add({ ...drawn, foil, result: reply.result, meter: gauge, warnings: reply.display.warnings });
    return drawn.node;
  }

  plain({ display }) {
    const drawn = panel(withoutChoices(display), { plain: true });
    this.eraser.add(drawn);
    return drawn.node;
  }

  finish(explanations) {
    this.explanations = explanations;
    $("exports").hidden = $("hint").hidden = !explanations.length;
  }
}

const withoutSpans = (state) => ({ ...state, span: undefined, unit: Array.isArray(state.unit) ? undefined : state.unit });

const wordsOf = ({ input = "" }) =>
  new Set([input].flat().flatMap((part) => (part.content ?? part).toLowerCase().match(/\p{Script=Han}|[\p{L}\p{N}]+/gu) ?? []));

/** Whether one input is an edit of the other, so that the same fact and foils still make sense. */
function related(one, other) {
  const [ours, theirs] = [wordsOf(one), wordsOf(other)];
  return [...ours].filter((word) => theirs.has(word)).length >= Math.max(ours.size, theirs.size) / 2;
}

const problem = (message, action) => fill($("problem"), message && errorBox(message, action));

/** On a narrow screen the answers are below the form, and may be out of sight. */
function reveal() {
  if ($("answers").getBoundingClientRect().top > innerHeight / 2) $("answers").scrollIntoView();
}

async function showAnswer({ answer, word }, task) {
  const { pieces } = await post("words", { answer }, task.signal);
  const words = [];
  const piece = ({ text, word: index }) => {
    if (index == null) return text;
    return (words[index] = h("span.word", { "aria-pressed": index === word, "data-key": `word${index}` }, text));
  };
  const nodes = pieces.map(piece);
  pressable(words, (index) => change((state) => state.answer && { ...withoutSpans(state), word: index, fact: undefined, foils: [] }), word);
  $("answer").hidden = false;
  fill($("answer-text"), nodes);
}

function example(state) {
  const texts = [state.input].flat().map((part) => h("span", {}, part.content ?? part));
  const sides = state.fact && [
    h("span.r-name.r-fact", {}, state.fact),
    " rather than ",
    h("span.r-name.r-foil", {}, state.foils.join(" or ")),
  ];
  const prefix = state.prefix && h("span.r-muted", {}, `${state.prefix} …`);
  return h("a.card.example", { href: link(state) }, texts, prefix, sides && h("span.small.r-muted", {}, sides));
}

async function copyLink() {
  // Browsers withhold the clipboard from a plain http page on another machine.
  const copied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  if (!copied) return problem("The browser will not copy it. Copy the address from its bar.");
  $("copy").textContent = "Copied";
  setTimeout(() => ($("copy").textContent = "Copy link"), 1500);
}
