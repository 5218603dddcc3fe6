// The files that a reader can save.

import { make } from "./elements.js";
import { isShown } from "./views.js";

/** @import {Report, Review} from "./data.js" */
/** @import {View} from "./views.js" */

/**
 * @param {string} name
 * @param {string} text
 * @param {string} type
 */
export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * A spreadsheet would run a cell that starts as a formula does, but for the apostrophe.
 * Where its separator is a semicolon, a cell may also start after one, or on a new line.
 * @param {string | number | null} value
 */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const inert = value.replace(/(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${inert.replaceAll('"', '""')}"`;
}

/**
 * @param {Report} report
 * @param {Review[]} reviews
 * @param {View} view
 */
export function csvOf(report, reviews, view) {
  const header = [
    "review number",
    "date",
    "rating",
    report.groupColumn ?? "group",
    ...report.keptColumns,
  ];
  const rows = reviews.map((review) => {
    const findings = review.findings.filter((finding) => isShown(finding, view));
    const listed = /** @type {const} */ (["kind", "topic", "problem"]).map((name) =>
      [...new Set(findings.map((finding) => finding[name]))].filter(Boolean).join(" | "),
    );
    const { row, date, rating, group, kept, texts } = review;
    return [row + 1, date, rating, group, ...kept, ...texts, ...listed];
  });
  const table = [[...header, ...report.columns, "kinds", "topics", "problems"], ...rows];
  return `\ufeff${table.map((cells) => cells.map(csvCell).join(",")).join("\r\n")}\r\n`;
}
