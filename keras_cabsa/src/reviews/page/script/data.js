// Unpacks what explorer_data.py wrote.

/**
 * @typedef {object} Finding
 * @property {number} column
 * @property {[number, number][]} spans In code points. The aspect's comes first.
 * @property {string} kind
 * @property {string} topic
 * @property {string | null} problem
 * @property {string} wording By which a codebook knows it.
 *
 * @typedef {object} Review
 * @property {number} row
 * @property {string[]} texts
 * @property {string} date
 * @property {number | null} rating
 * @property {string} group
 * @property {string[]} kept
 * @property {Finding[]} findings
 * @property {string} [searched] Its texts as a search compares them, once one has.
 *
 * @typedef {object} Report
 * @property {string} name
 * @property {string[]} columns
 * @property {string[]} keptColumns
 * @property {Review[]} reviews
 * @property {string | null} groupColumn
 * @property {import("./codebook.js").Codebook} codebook
 */

/**
 * @param {string} packed
 * @returns {Promise<Report>}
 */
export async function unpack(packed) {
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  // As a blob, the bytes would be fetched, and the page's policy allows no request.
  const source = /** @type {ReadableStream} */ (new Response(bytes).body);
  const data = await new Response(
    source.pipeThrough(new DecompressionStream("gzip")),
  ).json();

  /** @type {string[][]} */
  const kept = Object.values(data.reviews.kept);
  /** @type {number[]} */
  const rows = data.reviews.row;
  /** @type {Review[]} */
  const reviews = rows.map((row, at) => ({
    row,
    texts: data.reviews.texts[at],
    date: data.reviews.date[at],
    rating: data.reviews.rating[at],
    group: data.reviews.group[at] ?? "",
    kept: kept.map((cells) => cells[at]),
    findings: [],
  }));
  const { review, column, spans, kind, topic, problem, wording } = data.findings;
  for (let at = 0; at < review.length; at++) {
    reviews[review[at]].findings.push({
      column: column[at],
      spans: spans[at],
      kind: kind[at],
      topic: topic[at],
      problem: problem[at],
      wording: wording[at],
    });
  }
  return {
    name: data.name,
    columns: data.columns,
    keptColumns: Object.keys(data.reviews.kept),
    reviews,
    groupColumn: data.groupColumn,
    codebook: data.codebook,
  };
}
