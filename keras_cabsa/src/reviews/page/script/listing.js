// Draws one review, with the findings that a view asks for marked in it.

import { directionOf, make } from "./elements.js";
import { addressOf, folded, isShown, searchTerms } from "./views.js";

/** @import {Corrections} from "./corrections.js" */
/** @import {Finding, Report, Review} from "./data.js" */
/** @import {View} from "./views.js" */

// Of a longer text, only this much on each side of a mark is shown at first.
const MARGIN = 140;

/**
 * @param {Report} report
 * @param {Review} review
 * @param {View} view
 * @param {Corrections} corrections
 * @param {boolean} isWhole Whether to shorten nothing.
 */
export function reviewItem(report, review, view, corrections, isWhole) {
  const findings = review.findings.filter((finding) => isShown(finding, view));
  const rating = review.rating === null ? "" : `rated ${review.rating}`;
  const facts = [review.date, rating, review.group, ...review.kept].filter(Boolean);
  const href = addressOf({ row: String(review.row) });
  const heading = make(
    "p",
    { className: "note" },
    make("a", { href }, `Review ${review.row + 1}`),
  );
  for (const fact of facts) heading.append(" · ", make("bdi", {}, fact));
  const item = make("li", {}, heading);
  review.texts.forEach((text, column) => {
    if (!text) return;
    const own = findings.filter((finding) => finding.column === column);
    const title = report.columns.length > 1 ? report.columns[column] : "";
    const terms = searchTerms(view);
    const spans = terms.length ? matches(text, terms) : own.flatMap((x) => x.spans);
    item.append(passage(title, text, spans, isWhole));
  });
  const lines = findings.map((x) => findingLine(review, x, corrections));
  const summary = make("summary", { className: "note" }, `${lines.length} findings`);
  const isFolded = lines.length > 3 && !isWhole;
  item.append(...(isFolded ? [make("details", {}, summary, ...lines)] : lines));
  return item;
}

/**
 * Returns where a search's terms stand in a text, in code points.
 * @param {string} text
 * @param {string[]} terms
 */
function matches(text, terms) {
  /** @type {[number, number][]} */
  const spans = [];
  if (!terms.length) return spans;
  const letters = [...text].map(folded);
  const origins = letters.flatMap((letter, at) => Array(letter.length).fill(at));
  const searched = letters.join("");
  for (const term of terms) {
    let start = searched.indexOf(term);
    while (start >= 0) {
      spans.push([origins[start], origins[start + term.length - 1] + 1]);
      start = searched.indexOf(term, start + term.length);
    }
  }
  return spans;
}

/**
 * @param {string} title
 * @param {string} text
 * @param {[number, number][]} spans
 * @param {boolean} isWhole
 */
function passage(title, text, spans, isWhole) {
  const letters = [...text];
  const paragraph = make("p", { className: "text", dir: directionOf(text) });
  if (title)
    paragraph.append(make("span", { className: "note also" }, make("bdi", {}, title)));
  const edges = [...new Set([0, letters.length, ...spans.flat()])].sort((a, b) => a - b);
  let isCut = false;
  edges.slice(1).forEach((end, at) => {
    const start = edges[at];
    /** @type {(from: number, to: number) => string} */
    const slice = (from, to) => letters.slice(from, to).join("");
    if (spans.some(([first, last]) => first <= start && start < last)) {
      paragraph.append(make("mark", {}, slice(start, end)));
    } else if (isWhole || end - start <= 2.5 * MARGIN) {
      paragraph.append(slice(start, end));
    } else {
      const head = start > 0 || !spans.length ? slice(start, start + MARGIN) : "";
      const tail = end < letters.length ? slice(end - MARGIN, end) : "";
      paragraph.append(`${head.replace(/ \S*$/, "")} … ${tail.replace(/^\S* /, "")}`);
      isCut = true;
    }
  });
  if (isCut) {
    const onclick = () => paragraph.replaceWith(passage(title, text, spans, true));
    paragraph.append(" ", make("button", { type: "button", onclick }, "Whole text"));
  }
  return paragraph;
}

/**
 * @param {Review} review
 * @param {Finding} finding
 * @param {Corrections} corrections
 */
function findingLine(review, finding, corrections) {
  const letters = [...review.texts[finding.column]];
  const words = finding.spans.map(([start, end]) => letters.slice(start, end).join(""));
  const line = make("p", { className: `note finding ${finding.kind}` });
  line.append(make("q", {}, make("bdi", {}, words.join(" · "))), ` ${finding.kind}`);
  for (const what of /** @type {const} */ (["topic", "problem"])) {
    const name = finding[what];
    if (!name) continue;
    line.append(
      " › ",
      make("a", { href: addressOf({ [what]: name }) }, make("bdi", {}, name)),
    );
  }
  const onclick = () => corrections.move(finding);
  line.append(
    " ",
    make("button", { type: "button", className: "move", onclick }, "Move"),
  );
  return line;
}
