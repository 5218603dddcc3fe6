// A reader's corrections. They change the page at once, and corrections.py replays them.

import { byId, counted, every, field, make } from "./elements.js";
import { download } from "./files.js";
import { addressOf, reviewsIn, viewAt } from "./views.js";

/** @import {Finding, Report, Review} from "./data.js" */

export class Corrections {
  /**
   * @param {Report} report
   * @param {() => void} redraw
   */
  constructor(report, redraw) {
    this.report = report;
    this.redraw = redraw;
    this.findings = report.reviews.flatMap((review) => review.findings);
    this.made = 0;
    this.isSaved = true;
    this.dialog = /** @type {HTMLDialogElement} */ (byId("correction"));
    byId("cancel").onclick = () => this.dialog.close();
    byId("save-corrections").onclick = () => this.save();
    addEventListener("beforeunload", (event) => this.isSaved || event.preventDefault());
  }

  save() {
    const text = JSON.stringify(this.report.saved, null, 1);
    download("corrections.json", text, "application/json");
    this.isSaved = true;
  }

  /** @param {string} from */
  editTopic(from) {
    this.ask("Rename or merge a topic", from, undefined, null, (to) => {
      this.pin("topic", to);
      this.record({ what: "topic", from, to, phrases: this.join("topic", from, to) });
      for (const finding of this.findings) {
        if (finding.topic === from) finding.topic = to;
      }
    });
  }

  /** @param {string} from */
  editProblem(from) {
    const own = this.findings.filter((finding) => finding.problem === from);
    const { kind, topic: earlier } = own[0];
    this.ask("Rename or merge a problem", earlier, from, kind, (topic, problem) => {
      const to = problem ?? from;
      this.pin("problem", to);
      // Without a topic, the problem stays under the one that a later run gives it.
      const moved = topic === earlier ? null : topic;
      if (moved) this.pin("topic", moved);
      const phrases = this.join("problem", from, to);
      this.record({ what: "problem", from, to, kind, topic: moved, phrases });
      for (const finding of own) Object.assign(finding, { topic, problem: to });
    });
  }

  /**
   * @param {Review} review
   * @param {Finding} finding
   */
  move(review, finding) {
    const canBeProblem = ["complaint", "request"].includes(finding.kind);
    const earlier = canBeProblem ? finding.problem : undefined;
    this.ask("Move a finding", finding.topic, earlier, finding.kind, (topic, problem) => {
      const [text, start] = [review.texts[finding.column], finding.spans[0][0]];
      this.record({ what: "finding", text, start, topic, problem });
      Object.assign(finding, { topic, problem });
    });
  }

  /**
   * @param {string} title
   * @param {string} topic
   * @param {string | null | undefined} problem Undefined where there can be none.
   * @param {string | null} kind Of the problems that can be joined.
   * @param {(topic: string, problem: string | null) => void} apply
   */
  ask(title, topic, problem, kind, apply) {
    const topicField = field("correction", "topic");
    const problemField = field("correction", "problem");
    byId("correction-title").textContent = title;
    topicField.value = topic;
    problemField.value = problem ?? "";
    /** @type {HTMLElement} */ (problemField.parentElement).hidden =
      problem === undefined;
    const problems = this.findings.filter((x) => x.kind === kind && x.problem);
    suggest(
      "topic-names",
      this.findings.map((x) => x.topic),
    );
    suggest(
      "problem-names",
      problems.map((x) => x.problem ?? ""),
    );
    this.dialog.onsubmit = (event) => {
      event.preventDefault();
      const name = problemField.value.trim() || null;
      const joined = this.findings.find(
        (x) => name && name !== problem && x.problem === name,
      );
      if (joined && joined.kind !== kind) {
        problemField.setCustomValidity(`That is the name of a ${joined.kind}.`);
        problemField.oninput = () => problemField.setCustomValidity("");
        problemField.reportValidity();
        return;
      }
      this.dialog.close();
      apply(joined?.topic ?? topicField.value.trim(), name);
      this.show();
    };
    problemField.setCustomValidity("");
    this.dialog.showModal();
  }

  /** @param {object} step */
  record(step) {
    this.report.saved.corrections.push(step);
  }

  /**
   * Makes what is joined keep its name among new reviews, so that it is joined there too.
   * @param {"topic" | "problem"} what
   * @param {string} name
   */
  pin(what, name) {
    const phrases = this.report.phrases[what].get(name);
    const kind = this.findings.find((finding) => finding[what] === name)?.kind;
    const more = what === "problem" ? { kind, topic: null } : {};
    if (phrases && kind) this.record({ what, from: name, to: name, phrases, ...more });
  }

  /**
   * Gives one name's phrases, links and place in the summary to another.
   * @param {"topic" | "problem"} what
   * @param {string} from
   * @param {string} to
   * @returns {string[]} The phrases.
   */
  join(what, from, to) {
    const known = this.report.phrases[what];
    const phrases = known.get(from) ?? [];
    if (from === to) return phrases;
    const key = what === "topic" ? "sectionOf" : "rowOf";
    for (const element of every("[data-section-of], [data-row-of]")) {
      if (element.dataset[key] !== from) continue;
      element.dataset[key] = to;
      element.hidden ||= known.has(to);
    }
    for (const name of every(`[data-${what}]`)) {
      if (name.dataset[what] === from) name.textContent = name.dataset[what] = to;
    }
    /** @param {string} address */
    const renamed = (address) => {
      const view = viewAt(address);
      return view?.[what] === from ? addressOf({ ...view, [what]: to }) : address;
    };
    for (const attribute of ["href", "data-count"]) {
      for (const link of every(`#summary [${attribute}]`)) {
        link.setAttribute(attribute, renamed(link.getAttribute(attribute) ?? ""));
      }
    }
    history.replaceState(null, "", renamed(location.hash));
    known.set(to, [...(known.get(to) ?? []), ...phrases]).delete(from);
    return phrases;
  }

  show() {
    this.made += 1;
    this.isSaved = false;
    for (const number of every(".tally, [data-count]")) {
      const view = viewAt(number.dataset.count ?? number.getAttribute("href") ?? "");
      if (!view?.topic && !view?.problem) continue;
      number.textContent = reviewsIn(this.report, view).length.toLocaleString("en");
    }
    byId("corrected").hidden = false;
    every("#corrected span")[0].textContent =
      `${counted(this.made, "correction")} made. To keep them, and to renew the shares, ` +
      "costs and trends, save them and run the report again with --topics corrections.json.";
    this.redraw();
  }
}

/**
 * @param {string} id
 * @param {string[]} names
 */
function suggest(id, names) {
  const options = [...new Set(names)].sort().map((value) => make("option", { value }));
  byId(id).replaceChildren(...options);
}
