// Shows the summary, or the reviews that the address asks for.

import { Corrections } from "./corrections.js";
import { unpack } from "./data.js";
import { byId, counted, every, field, make } from "./elements.js";
import { csvOf, download } from "./files.js";
import { reviewItem } from "./listing.js";
import { addressOf, FILTERS, reviewsIn, roundedRating, viewAt } from "./views.js";

/** @import {Report} from "./data.js" */
/** @import {View} from "./views.js" */

const REVIEWS_AT_ONCE = 50;

class Explorer {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.corrections = new Corrections(report, () => {
      this.choices = this.listChoices();
      this.draw(byId("list").childElementCount);
    });
    this.choices = this.listChoices();
    const filters = byId("filters");
    filters.onsubmit = (event) => event.preventDefault();
    filters.oninput = () => {
      const view = Object.fromEntries(FILTERS.map((x) => [x, field("filters", x).value]));
      history.replaceState(null, "", addressOf(view));
      this.list(view, REVIEWS_AT_ONCE);
    };
    filters.onchange = (event) => {
      if (event.target instanceof HTMLSelectElement)
        filters.dispatchEvent(new Event("input"));
    };
  }

  /** @returns {Record<string, string[]>} */
  listChoices() {
    const { reviews } = this.report;
    const { findings } = this.corrections;
    const { compare } = new Intl.Collator("en", { numeric: true });
    /** @param {(string | null)[]} values */
    const distinct = (values) =>
      [...new Set(values)]
        .map((x) => x ?? "")
        .filter(Boolean)
        .sort(compare);
    return {
      kind: distinct(findings.map((finding) => finding.kind)),
      topic: distinct(findings.map((finding) => finding.topic)),
      problem: distinct(findings.map((finding) => finding.problem)),
      group: distinct(reviews.map((review) => review.group)),
      rating: distinct(reviews.map(roundedRating)),
    };
  }

  draw(count = REVIEWS_AT_ONCE) {
    const view = viewAt(location.hash);
    if (!view) return;
    for (const name of FILTERS) {
      const value = view[name] ?? "";
      if (name in this.choices) {
        const values = [...new Set(["", ...this.choices[name], value])];
        const options = values.map((x) => make("option", { value: x }, x || "any"));
        field("filters", name).replaceChildren(...options);
      }
      field("filters", name).value = value;
    }
    this.list(view, count);
  }

  /**
   * @param {View} view
   * @param {number} count
   */
  list(view, count) {
    const { report, corrections } = this;
    const reviews = reviewsIn(report, view);
    const list = byId("list");
    /** @param {number} more */
    const extend = (more) => {
      const next = reviews.slice(list.childElementCount).slice(0, more);
      list.append(...next.map((review) => reviewItem(report, review, view, corrections)));
      byId("more").hidden = list.childElementCount === reviews.length;
    };
    list.replaceChildren();
    extend(Math.max(count, REVIEWS_AT_ONCE));
    const subject = view.problem || view.topic;
    byId("found").replaceChildren(counted(reviews.length, "review"));
    if (subject) byId("found").append(": ", make("bdi", {}, subject));
    byId("more").onclick = () => extend(REVIEWS_AT_ONCE);
    byId("save-rows").onclick = () =>
      download("reviews.csv", csvOf(report, reviews, view), "text/csv");
    byId("rename-topic").hidden = !this.choices.topic.includes(view.topic);
    byId("rename-topic").onclick = () => corrections.editTopic(view.topic);
    byId("rename-problem").hidden = !this.choices.problem.includes(view.problem);
    byId("rename-problem").onclick = () => corrections.editProblem(view.problem);
  }
}

/** @type {Promise<Explorer> | undefined} */
let opening;
/** @type {{scroll: number, focus: Element | null}} */
let left = { scroll: 0, focus: null };

async function route() {
  const isExploring = viewAt(location.hash) !== null;
  const wasExploring = byId("summary").hidden;
  if (isExploring && !wasExploring)
    left = { scroll: scrollY, focus: document.activeElement };
  byId("summary").hidden = isExploring;
  byId("explorer").hidden = !isExploring;
  if (isExploring) {
    // The summary need not wait for the reviews, which may be many.
    opening ??= unpack(byId("data").textContent ?? "").then((x) => new Explorer(x));
    (await opening).draw();
    scrollTo(0, 0);
    byId("found").focus({ preventScroll: true });
  } else if (wasExploring) {
    if (left.focus instanceof HTMLElement) left.focus.focus();
    scrollTo(0, left.scroll);
  }
}

addEventListener("hashchange", route);
addEventListener("beforeprint", () => {
  const closed = every("#summary details:not([open])");
  const toggle = () => {
    for (const details of closed) details.toggleAttribute("open");
  };
  toggle();
  addEventListener("afterprint", toggle, { once: true });
});
route();
