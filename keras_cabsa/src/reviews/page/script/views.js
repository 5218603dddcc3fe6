// A view is a set of filters, and its address is the page's own with those after "#".

/** @import {Finding, Report, Review} from "./data.js" */
/** @typedef {Record<string, string>} View */

export const FILTERS =
  "search kind topic problem group lowest highest since until order".split(" ");
export const NO_PROBLEM = "(no problem)";
const PREFIX = "#reviews?";

/**
 * Returns null for an address within the summary.
 * @param {string} address
 * @returns {View | null}
 */
export function viewAt(address) {
  if (!address.startsWith(PREFIX)) return null;
  const { rating, ...view } = Object.fromEntries(
    new URLSearchParams(address.slice(PREFIX.length)),
  );
  return rating ? { lowest: rating, highest: rating, ...view } : view;
}

/** @param {View} view */
export function addressOf(view) {
  return PREFIX + new URLSearchParams(Object.entries(view).filter(([, value]) => value));
}

/** @param {string} text */
export function folded(text) {
  return text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/\p{Diacritic}|['‘’]/gu, "")
    .replace(/\s/g, " ");
}

/**
 * Returns a search's words, and its phrases in quotes, as they are compared.
 * @param {View} view
 */
export function searchTerms(view) {
  const terms = folded(view.search ?? "").match(/["“”][^"“”]*["“”]?|[^ "“”]+/g) ?? [];
  return terms.map((term) => term.replace(/["“”]/g, "").trim()).filter(Boolean);
}

/** @type {Record<string, (a: Review, b: Review) => number>} */
const ORDERS = {
  newest: (a, b) => b.date.localeCompare(a.date),
  oldest: (a, b) => (a.date || "9").localeCompare(b.date || "9"),
  worst: (a, b) => (a.rating ?? 1e9) - (b.rating ?? 1e9),
  best: (a, b) => (b.rating ?? -1e9) - (a.rating ?? -1e9),
};

/** @param {Review} review */
export function roundedRating(review) {
  return review.rating === null ? "" : String(Math.round(review.rating));
}

/**
 * @param {Finding} finding
 * @param {View} view
 */
export function isShown(finding, view) {
  return (
    (!view.kind || finding.kind === view.kind) &&
    (!view.topic || finding.topic === view.topic) &&
    (!view.problem || (finding.problem ?? NO_PROBLEM) === view.problem)
  );
}

/**
 * @param {Report} report
 * @param {View} view
 */
export function reviewsIn(report, view) {
  const words = searchTerms(view);
  const needsFinding = view.kind || view.topic || view.problem;
  const reviews = report.reviews.filter((review) => {
    if (view.row && String(review.row) !== view.row) return false;
    if (view.group && review.group !== view.group) return false;
    const rating = Math.round(review.rating ?? Number.NaN);
    if (view.lowest && !(rating >= Number(view.lowest))) return false;
    if (view.highest && !(rating <= Number(view.highest))) return false;
    if (view.since && review.date < view.since) return false;
    if (view.until && (!review.date || review.date > view.until)) return false;
    if (needsFinding && !review.findings.some((x) => isShown(x, view))) return false;
    return words.every((word) => {
      review.searched ??= folded(review.texts.join(" "));
      return review.searched.includes(word);
    });
  });
  return Object.hasOwn(ORDERS, view.order) ? reviews.sort(ORDERS[view.order]) : reviews;
}
