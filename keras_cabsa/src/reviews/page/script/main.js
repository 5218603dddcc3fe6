// Shows the summary, or the reviews that the address asks for.

import { Corrections, storedSteps } from "./corrections.js";
import { unpack } from "./data.js";
import { byId, counted, every, field, make } from "./elements.js";
import { csvOf, download } from "./files.js";
import { reviewItem } from "./listing.js";
import {
  addressOf,
  FILTERS,
  NO_PROBLEM,
  reviewsIn,
  roundedRating,
  viewAt,
} from "./views.js";

/** @import {Report} from "./data.js" */
/** @import {View} from "./views.js" */

const REVIEWS_AT_ONCE = 50;
const ADDRESS_DELAY = 400;

class Explorer {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    /** @type {View} */
    this.view = {};
    this.addressTimer = 0;
    this.corrections = new Corrections(report, (step, isUndone) => {
      this.choices = this.listChoices();
      if (byId("explorer").hidden) return;
      if (step.what !== "finding") {
        const [old, name] = isUndone ? [step.to, step.from] : [step.from, step.to];
        if (this.view[step.what] === old) this.view[step.what] = name;
      }
      const place = every(".move").indexOf(
        /** @type {HTMLElement} */ (document.activeElement),
      );
      this.writeAddress();
      this.draw(byId("list").childElementCount);
      const buttons = every(".move");
      if (place >= 0) (buttons[place] ?? buttons.at(-1) ?? byId("found")).focus();
    });
    this.choices = this.listChoices();
    const filters = byId("filters");
    filters.onsubmit = (event) => event.preventDefault();
    filters.oninput = () => {
      const view = Object.fromEntries(FILTERS.map((x) => [x, field("filters", x).value]));
      this.list(view, REVIEWS_AT_ONCE);
      // Safari throws if the address changes on every key.
      clearTimeout(this.addressTimer);
      this.addressTimer = setTimeout(() => this.writeAddress(), ADDRESS_DELAY);
    };
    filters.onchange = (event) => {
      if (event.target instanceof HTMLSelectElement)
        filters.dispatchEvent(new Event("input"));
    };
  }

  writeAddress() {
    history.replaceState(null, "", addressOf(this.view));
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
      problem: [...distinct(findings.map((finding) => finding.problem)), NO_PROBLEM],
      group: distinct(reviews.map((review) => review.group)),
      lowest: distinct(reviews.map(roundedRating)),
      highest: distinct(reviews.map(roundedRating)),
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
   * @param {boolean} isWhole
   */
  list(view, count, isWhole = Boolean(view.row)) {
    this.view = view;
    const { report, corrections } = this;
    const reviews = reviewsIn(report, view);
    const list = byId("list");
    /** @param {number} more */
    const extend = (more) => {
      const next = reviews.slice(list.childElementCount).slice(0, more);
      list.append(
        ...next.map((review) => reviewItem(report, review, view, corrections, isWhole)),
      );
      byId("more").hidden = list.childElementCount === reviews.length;
    };
    list.replaceChildren();
    extend(Math.max(count, REVIEWS_AT_ONCE));
    const subject = view.problem || view.topic;
    byId("found").replaceChildren(counted(reviews.length, "review"));
    if (subject) byId("found").append(": ", make("bdi", {}, subject));
    byId("more").onclick = () => extend(REVIEWS_AT_ONCE);
    const unknown = ["topic", "problem"].find(
      (what) => view[what] && !this.choices[what].includes(view[what]),
    );
    byId("notice").hidden = !unknown;
    byId("notice").textContent =
      `No finding here has that ${unknown}. The address may come from a page with ` +
      "other corrections, which stay in the browser that made them.";
    const filters = Object.entries(view).filter(([, value]) => value);
    byId("printed-filters").textContent = filters.map((x) => x.join(": ")).join(" · ");
    byId("save-rows").onclick = () => {
      download("reviews.csv", csvOf(report, reviews, view), "text/csv");
      byId("csv-note").hidden = false;
    };
    byId("rename-topic").hidden = !this.choices.topic.includes(view.topic);
    byId("rename-topic").onclick = () => corrections.editTopic(view.topic);
    byId("rename-problem").hidden =
      view.problem === NO_PROBLEM || !this.choices.problem.includes(view.problem);
    byId("rename-problem").onclick = () => corrections.editProblem(view.problem);
  }
}

/** @type {Promise<Explorer> | undefined} */
let opening;
/** @type {Explorer | undefined} */
let explorer;
/**
 * Where the reader was at each address, so that going back finds the place again.
 * @type {Map<string, {scroll: number, count: number, focus: Element | null}>}
 */
const places = new Map();

/** The summary need not wait for the reviews, which may be many, so this runs late. */
async function openReviews() {
  try {
    opening ??= unpack(byId("data").textContent ?? "").then((x) => new Explorer(x));
    explorer = await opening;
  } catch (error) {
    byId("found").textContent = "The reviews cannot be opened";
    byId("notice").hidden = false;
    byId("notice").textContent =
      `This browser may be too old, or the file may be damaged (${error}).`;
  }
}

async function route() {
  const isExploring = viewAt(location.hash) !== null;
  const wasExploring = byId("summary").hidden;
  clearTimeout(explorer?.addressTimer);
  places.set(wasExploring ? addressOf(explorer?.view ?? {}) : "", {
    scroll: scrollY,
    count: byId("list").childElementCount,
    focus: document.activeElement,
  });
  const view = viewAt(location.hash);
  const place = places.get(view ? addressOf(view) : "");
  byId("summary").hidden = isExploring;
  byId("explorer").hidden = !isExploring;
  if (isExploring) {
    await openReviews();
    const isBack = wasExploring && place;
    explorer?.draw(isBack ? place.count : REVIEWS_AT_ONCE);
    scrollTo(0, isBack ? place.scroll : 0);
    byId("found").focus({ preventScroll: true });
  } else if (wasExploring) {
    if (place?.focus instanceof HTMLElement) place.focus.focus();
    scrollTo(0, place?.scroll ?? 0);
  }
}

/** Opens all that is folded, and lists every review in full, until the printing ends. */
function unfoldForPrint() {
  const closed = every("#summary details:not([open])");
  const count = byId("list").childElementCount;
  const listing = byId("explorer").hidden ? undefined : explorer;
  for (const details of closed) details.toggleAttribute("open");
  listing?.list(listing.view, Number.POSITIVE_INFINITY, true);
  const fold = () => {
    for (const details of closed) details.toggleAttribute("open");
    listing?.list(listing.view, count);
  };
  addEventListener("afterprint", fold, { once: true });
}

addEventListener("hashchange", route);
addEventListener("beforeprint", unfoldForPrint);
if (storedSteps().length) openReviews();
route();
