// Asks a reader for corrections, keeps them in the browser, and saves the codebook.

import { applyStep } from "./codebook.js";
import { byId, counted, every, field, make } from "./elements.js";
import { download } from "./files.js";
import { recounted } from "./recount.js";
import { NO_PROBLEM } from "./views.js";

/** @import {Step} from "./codebook.js" */
/** @import {Finding, Report} from "./data.js" */

function storageKey() {
  return `keras-cabsa ${byId("data").dataset.digest}`;
}

/**
 * Returns the corrections that this browser holds for this very report.
 * @returns {Step[]}
 */
export function storedSteps() {
  try {
    return JSON.parse(localStorage.getItem(storageKey()) ?? "[]");
  } catch {
    return [];
  }
}

export class Corrections {
  /**
   * @param {Report} report
   * @param {(step: Step, isUndone: boolean) => void} redraw
   */
  constructor(report, redraw) {
    this.report = report;
    this.redraw = redraw;
    this.findings = report.reviews.flatMap((review) => review.findings);
    this.uncorrected = this.findings.map(({ topic, problem }) => ({ topic, problem }));
    this.codebook = report.codebook;
    this.steps = storedSteps();
    this.isKept = true;
    this.dialog = /** @type {HTMLDialogElement} */ (byId("correction"));
    byId("cancel").onclick = () => this.dialog.close();
    byId("undo").onclick = () => this.undo();
    byId("save-corrections").onclick = () => this.save();
    addEventListener("beforeunload", (event) => this.isKept || event.preventDefault());
    if (this.steps.length) this.replay();
  }

  save() {
    download("codebook.json", JSON.stringify(this.codebook, null, 1), "application/json");
    this.isKept = true;
  }

  /** @param {Step} step */
  add(step) {
    this.steps.push(step);
    this.replay();
    this.redraw(step, false);
  }

  undo() {
    const step = this.steps.pop();
    this.replay();
    if (step) this.redraw(step, true);
  }

  /** Applies all the steps to the report as it was written, and stores them. */
  replay() {
    this.codebook = structuredClone(this.report.codebook);
    this.findings.forEach((finding, at) => {
      Object.assign(finding, this.uncorrected[at]);
    });
    for (const step of this.steps) applyStep(step, this.codebook, this.findings);
    const isCorrected = this.steps.length > 0;
    try {
      if (isCorrected) localStorage.setItem(storageKey(), JSON.stringify(this.steps));
      else localStorage.removeItem(storageKey());
    } catch {
      this.isKept = !isCorrected;
    }
    document.body.classList.toggle("is-corrected", isCorrected);
    byId("recounted").hidden = !isCorrected;
    byId("recounted").replaceChildren(isCorrected ? recounted(this.report) : "");
    byId("corrected").hidden = !isCorrected;
    every("#corrected span")[0].textContent =
      `${counted(this.steps.length, "correction")} made, so costs, changes and trends ` +
      "are hidden. To renew them, save the codebook and run the report again with " +
      "--topics codebook.json.";
  }

  /** @param {string} from */
  editTopic(from) {
    this.ask("Rename or merge a topic", from, undefined, null, (to) =>
      this.add({ what: "topic", from, to }),
    );
  }

  /** @param {string} from */
  editProblem(from) {
    const own = this.findings.find((finding) => finding.problem === from);
    if (!own) return;
    const earlier = this.problemLike(from)?.topic ?? own.topic;
    this.ask("Rename or merge a problem", earlier, from, own.kind, (topic, to) =>
      this.add({ what: "problem", from, to: to ?? from, topic }),
    );
  }

  /** @param {Finding} finding */
  move(finding) {
    const { wording, kind } = finding;
    const earlier = ["complaint", "request"].includes(kind) ? finding.problem : undefined;
    this.ask("Move a finding", finding.topic, earlier, kind, (topic, problem) =>
      this.add({ what: "finding", wording, kind, topic, problem }),
    );
  }

  /** @param {string} name */
  problemLike(name) {
    return this.codebook.problems.find((problem) => isSameName(problem.name, name));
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
    const topics = this.codebook.topics.map((each) => each.name);
    const problems = this.codebook.problems.filter((each) => each.kind === kind);
    suggest("topic-names", topics);
    suggest(
      "problem-names",
      problems.map((each) => each.name),
    );
    this.dialog.onsubmit = (event) => {
      event.preventDefault();
      const typedTopic = tidied(topicField.value);
      const typedProblem = tidied(problemField.value.replace(NO_PROBLEM, ""));
      const joined = this.problemLike(typedProblem);
      if (joined && joined.kind !== kind) {
        problemField.setCustomValidity(`That is the name of a ${joined.kind}.`);
        problemField.oninput = () => problemField.setCustomValidity("");
        problemField.reportValidity();
        return;
      }
      this.dialog.close();
      // A renaming may change only the case. Otherwise, a name in any case is joined.
      const others = topics.filter((name) => kind !== null || name !== topic);
      let newTopic = others.find((name) => isSameName(name, typedTopic)) ?? typedTopic;
      const isJoining = joined && joined.name !== problem;
      if (isJoining && newTopic === topic) newTopic = joined.topic ?? topic;
      apply(newTopic, isJoining ? joined.name : typedProblem || null);
    };
    problemField.setCustomValidity("");
    this.dialog.showModal();
  }
}

/** @param {string} name */
function tidied(name) {
  return name.trim().replace(/\s+/g, " ");
}

/**
 * @param {string} first
 * @param {string} second
 */
function isSameName(first, second) {
  return first.toLowerCase() === second.toLowerCase();
}

/**
 * @param {string} id
 * @param {string[]} names
 */
function suggest(id, names) {
  const options = [...names].sort().map((value) => make("option", { value }));
  byId(id).replaceChildren(...options);
}
