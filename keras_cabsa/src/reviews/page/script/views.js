// A view is a set of filters, and its address is the page's own with those after "#".

/** @import {Finding, Report, Review} from "./data.js" */
/** @typedef {Record<string, string>} View */

export const FILTERS = "search kind topic problem group rating since until".split(" ");
const PREFIX = "#reviews?";

/**
 * Returns null for an address within the summary.
 * @param {string} address
 * @returns {View | null}
 */
export function viewAt(address) {
  if (!address.startsWith(PREFIX)) return null;
  return Object.fromEntries(new URLSearchParams(address.slice(PREFIX.length)));
}

/** @param {View} view */
export function addressOf(view) {
  return PREFIX + new URLSearchParams(Object.entries(view).filter(([, value]) => value));
}

/** @param {string} text */
function folded(text) {
  return text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/\p{Diacritic}|’/gu, "");
}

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
    (!view.problem || finding.problem === view.problem)
  );
}

/**
 * @param {Report} report
 * @param {View} view
 */
export function reviewsIn(report, view) {
  const words = folded(view.search ?? "")
    .split(/\s+/)
    .filter(Boolean);
  const needsFinding = view.kind || view.topic || view.problem;
  return report.reviews.filter((review) => {
    if (view.row && String(review.row) !== view.row) return false;
    if (view.group && review.group !== view.group) return false;
    if (view.rating && roundedRating(review) !== view.rating) return false;
    if (view.since && review.date < view.since) return false;
    if (view.until && (!review.date || review.date > view.until)) return false;
    if (needsFinding && !review.findings.some((x) => isShown(x, view))) return false;
    return words.every((word) => {
      review.searched ??= folded(review.texts.join(" "));
      return review.searched.includes(word);
    });
  });
}
