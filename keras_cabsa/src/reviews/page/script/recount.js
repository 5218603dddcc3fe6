// Draws the summary's counts afresh, once a correction has made the written ones stale.

import { make } from "./elements.js";
import { addressOf } from "./views.js";

/** @import {Report, Review} from "./data.js" */
/** @import {View} from "./views.js" */

const PROBLEMS_OF_A_GROUP = 3;

/** @param {Report} report */
export function recounted(report) {
  const { reviews, groupColumn } = report;
  const sections = [
    ranking("Fix first", reviews, "problem", { kind: "complaint" }),
    ranking("Asked for", reviews, "problem", { kind: "request" }),
    ranking("Complained of", reviews, "topic", { kind: "complaint" }),
    ranking("Praised", reviews, "topic", { kind: "praise" }),
  ];
  /** @type {Map<string, Review[]>} */
  const groups = new Map();
  for (const review of groupColumn ? reviews : []) {
    if (!groups.has(review.group)) groups.set(review.group, []);
    groups.get(review.group)?.push(review);
  }
  groups.delete("");
  for (const [group, own] of groups) {
    const view = { kind: "complaint", group };
    sections.push(ranking(group, own, "problem", view, PROBLEMS_OF_A_GROUP));
  }
  return make("div", { className: "columns" }, ...sections);
}

/**
 * Lists problems or topics by how many of some reviews have them.
 * @param {string} title
 * @param {Review[]} reviews
 * @param {"problem" | "topic"} what
 * @param {View} view The filters that all the rows share.
 * @param {number} most How many to list, beside any that tie with the last.
 */
function ranking(title, reviews, what, view, most = Number.POSITIVE_INFINITY) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const review of reviews) {
    const findings = review.findings.filter((finding) => finding.kind === view.kind);
    for (const name of new Set(findings.map((finding) => finding[what]))) {
      if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
    }
  }
  const ranked = [...counts].sort(([, a], [, b]) => b - a);
  const [, least] = ranked[most - 1] ?? ["", 0];
  const rows = ranked
    .filter(([, count]) => count >= least)
    .map(([name, count], at) => {
      const href = addressOf({ ...view, [what]: name });
      const link = make("a", { href }, make("bdi", {}, name));
      const tally = make("a", { href, className: "tally" }, count.toLocaleString("en"));
      const percent = (100 * count) / reviews.length;
      const share = ` (${percent.toFixed(percent < 2 ? 1 : 0)}%)`;
      return make(
        "tr",
        {},
        make("td", {}, make("span", { className: "note" }, `${at + 1}. `), link),
        make("td", {}, tally, make("span", { className: "note" }, share)),
      );
    });
  return make(
    "section",
    { className: `card ${view.kind}`, hidden: !rows.length },
    make("h2", {}, make("bdi", {}, title)),
    make("table", {}, ...rows),
  );
}
