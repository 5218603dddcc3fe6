// Applies a reader's correction to the findings and to the codebook, which entries.py reads.

/** @import {Finding} from "./data.js" */

/**
 * @typedef {{examples: string[], filed: string[]}} Phrases
 * @typedef {Phrases & {name: string}} Topic
 * @typedef {Topic & {kind: string, topic: string | null}} Problem
 *
 * @typedef {object} Codebook
 * @property {Problem[]} problems
 * @property {Phrases} no_problem
 * @property {Topic[]} topics
 * @property {boolean} adds_topics
 *
 * @typedef {{what: "topic", from: string, to: string}} TopicStep
 * @typedef {{what: "problem", from: string, to: string, topic: string}} ProblemStep
 * @typedef {object} FindingStep
 * @property {"finding"} what
 * @property {string} wording
 * @property {string} kind
 * @property {string} topic
 * @property {string | null} problem
 * @typedef {TopicStep | ProblemStep | FindingStep} Step
 */

/**
 * @param {Step} step
 * @param {Codebook} codebook
 * @param {Finding[]} findings
 */
export function applyStep(step, codebook, findings) {
  if (step.what === "topic") renameTopic(step, codebook, findings);
  else if (step.what === "problem") renameProblem(step, codebook, findings);
  else moveFinding(step, codebook, findings);
}

/**
 * @param {TopicStep} step
 * @param {Codebook} codebook
 * @param {Finding[]} findings
 */
function renameTopic({ from, to }, codebook, findings) {
  if (from === to) return;
  const old = topicNamed(codebook, from);
  codebook.topics = codebook.topics.filter((topic) => topic !== old);
  const joined = topicNamed(codebook, to);
  absorb(joined, old);
  // A topic that a user named takes the findings that have its name.
  if (!codebook.adds_topics) joined.examples.push(from);
  for (const each of [...codebook.problems, ...findings]) {
    if (each.topic === from) each.topic = to;
  }
}

/**
 * @param {ProblemStep} step
 * @param {Codebook} codebook
 * @param {Finding[]} findings
 */
function renameProblem({ from, to, topic }, codebook, findings) {
  const old = codebook.problems.find((problem) => problem.name === from);
  if (!old) return;
  codebook.problems = codebook.problems.filter((problem) => problem !== old);
  const joined = problemNamed(codebook, to, old.kind, old.topic);
  absorb(joined, old);
  const isMoved = topic !== old.topic || topic !== joined.topic;
  joined.topic = topic;
  for (const finding of findings) {
    if (finding.problem === from) finding.problem = to;
  }
  const own = findings.filter((finding) => finding.problem === to);
  if (isMoved) putUnderTopic(codebook, own, topic);
}

/**
 * @param {FindingStep} step
 * @param {Codebook} codebook
 * @param {Finding[]} findings
 */
function moveFinding({ wording, kind, topic, problem }, codebook, findings) {
  const own = findings.filter((x) => x.wording === wording && x.kind === kind);
  putUnderTopic(codebook, own, topic);
  if (own.every((finding) => finding.problem === problem)) return;
  for (const entry of [...codebook.problems, codebook.no_problem]) {
    entry.examples = entry.examples.filter((example) => example !== wording);
    entry.filed = entry.filed.filter((filed) => filed !== wording);
  }
  const entry = problem
    ? problemNamed(codebook, problem, kind, topic)
    : codebook.no_problem;
  entry.examples.push(wording);
  for (const finding of own) finding.problem = problem;
}

/**
 * @param {Codebook} codebook
 * @param {Finding[]} findings
 * @param {string} name
 */
function putUnderTopic(codebook, findings, name) {
  const wordings = new Set(findings.map((finding) => finding.wording));
  for (const topic of codebook.topics) {
    topic.examples = topic.examples.filter((example) => !wordings.has(example));
  }
  absorb(topicNamed(codebook, name), { examples: [...wordings], filed: [] });
  for (const finding of findings) finding.topic = name;
}

/**
 * @param {Phrases} entry
 * @param {Phrases} other
 */
function absorb(entry, other) {
  entry.examples = entry.examples.concat(other.examples);
  entry.filed = entry.filed.concat(other.filed);
}

/**
 * Returns the topic of a name, and adds it if there is none.
 * @param {Codebook} codebook
 * @param {string} name
 */
function topicNamed(codebook, name) {
  const known = codebook.topics.find((topic) => topic.name === name);
  const topic = known ?? { name, examples: [], filed: [] };
  if (!known) codebook.topics.push(topic);
  return topic;
}

/**
 * Returns the problem of a name, and adds it if there is none.
 * @param {Codebook} codebook
 * @param {string} name
 * @param {string} kind
 * @param {string | null} topic
 */
function problemNamed(codebook, name, kind, topic) {
  const known = codebook.problems.find((problem) => problem.name === name);
  const problem = known ?? { name, kind, topic, examples: [], filed: [] };
  if (!known) codebook.problems.push(problem);
  return problem;
}
