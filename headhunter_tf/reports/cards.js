// Renders questions. The script that follows it in a page declares `report`, and `view` as VIEWS[report.view].
// `report` has { models, corpora, date } and the result of AnswerFormatter.build_report_data:
// { view, metrics, calibration?, columns?, questions, ... }. `columns` has a [name, groups] for each extra column.
// Each question has { id, text, correct, confidence, abstained, truncated, supported?, closedBook?, extra? };
// only VIEWS[report.view] reads its other fields. In the mixed view, each question has its own `view`.
const NOT_FOUND_MESSAGE = "The answer was not found in the corpus.";
const FILTERS = {
  all: () => true,
  incorrect: (question) => question.correct === false,
  correct: (question) => question.correct,
  abstained: (question) => question.abstained,
  unsupported: (question) => question.supported === false,
  truncated: (question) => question.truncated,
};

const getElement = (id) => document.getElementById(id);
const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
const formatCount = (count) => count.toLocaleString("en");
const getStatus = (question) => ["abstained", "correct", "incorrect"].find((name) => FILTERS[name](question)) ?? "";

/** Skips falsy `children`. Strings become text nodes, so user text is never parsed as HTML. */
function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

function setFill(element, fraction) {
  element.style.setProperty("--fill", formatPercent(fraction));
  return element;
}

/** Returns the parts of `text` before, inside and after a span. */
function splitAtSpan(text, start, end) {
  // Span offsets count code points, whereas string indices count UTF-16 code units.
  const codePoints = [...text];
  return [[0, start], [start, end], [end]].map((range) => codePoints.slice(...range).join(""));
}

// Options view: each option has a probability bar and a list of [factIndex, weight, effect].
// If `supported` is not null, the facts are passages that were read for the whole question,
// and `evidence` is null or the [factIndex, start, end] of the deciding sentence.

const hasPassages = (question) => question.supported !== null;

const getChoiceQuestions = () => report.questions.filter((question) => question.options);

const getFactText = (option) => option.facts.flatMap(([index]) => report.facts[index]).join("\n").toLowerCase();

function createFactRow([factIndex, weight, effect]) {
  const [text, source] = report.facts[factIndex];
  const cells = [
    weight !== null && createElement("span", "weight", weight.toFixed(2)),
    createElement("span", "fact", text),
    effect !== null && createElement("span", "effect", `effect ${effect < 0 ? "" : "+"}${effect.toFixed(2)}`),
    createElement("span", "source", source),
  ];
  return setFill(createElement("li", "", ...cells), weight ?? 0);
}

function createOptionRow(question, index, searchTerms) {
  const option = question.options[index];
  const [isBest, isLabel] = [index === question.bestIndex, index === question.labelIndex];
  const name = createElement("span", "", createElement("span", "option", option.text));
  const bestBadge = question.supported === false ? "best guess" : !question.abstained && "chosen";
  if (isBest && bestBadge) name.append(createElement("span", "badge", bestBadge));
  if (isLabel) name.append(createElement("span", "badge correct", "correct answer"));
  const bar = setFill(createElement("span", "bar"), option.probability);
  const probability = createElement("span", "probability", formatPercent(option.probability));
  const className = isBest ? `best ${getStatus(question)}` : isLabel ? "correct" : "";
  if (hasPassages(question)) return createElement("div", `option-row ${className}`, name, bar, probability);
  const facts = option.facts.length ? option.facts.map(createFactRow) : [createElement("li", "note", "No facts")];
  const row = createElement("details", className);
  row.append(createElement("summary", "", name, bar, probability), createElement("ul", "", ...facts));
  const matchesSearch = searchTerms.some((term) => getFactText(option).includes(term));
  row.open = option.facts.length > 0 && (isBest || isLabel || matchesSearch);
  return row;
}

/** The first line of a passage of several lines has its title and headings. Without a span, nothing is marked. */
function createPassage(className, [text, source], start = Infinity, end = Infinity) {
  const [prefix, sentence, suffix] = splitAtSpan(text, start, end);
  const bodyStart = prefix.indexOf("\n") + 1;
  const headings = createElement("b", "headings", prefix.slice(0, bodyStart).trim());
  const title = createElement("p", "", headings, createElement("span", "source", source));
  const mark = sentence && createElement("mark", "", sentence);
  return createElement("blockquote", className, title, createElement("p", "", prefix.slice(bodyStart), mark, suffix));
}

function createPassageList({ options, evidence }, searchTerms) {
  const indices = options.flatMap(({ facts }) => facts.map(([index]) => index)).filter((i) => i !== evidence?.[0]);
  if (!indices.length) return null;
  const sources = [...new Set(indices.map((index) => report.facts[index][1] || "the input"))].join(", ");
  const label = createElement("span", "note", `${evidence ? "Also read" : "Passages read"}: ${sources}`);
  const passages = indices.map((index) => createPassage("", report.facts[index]));
  const list = createElement("details", "passages", createElement("summary", "", label), ...passages);
  const text = indices.flatMap((index) => report.facts[index]).join("\n").toLowerCase();
  list.open = searchTerms.some((term) => text.includes(term));
  return list;
}

const OPTIONS_VIEW = {
  searchPlaceholder: "Search questions, options, facts and sources",
  getSearchFields: ({ options }) => options.flatMap((option) => [option.text, getFactText(option)]),
  getDefaultCorpus: () => (getChoiceQuestions().some(hasPassages) ? "none" : "the run's default"),
  createBody(question, searchTerms) {
    const rows = question.options.map((_, index) => createOptionRow(question, index, searchTerms));
    if (!hasPassages(question)) return rows;
    const [factIndex, ...span] = question.evidence ?? [];
    const warning = question.closedBook
      ? "There is no corpus or context, so this is a guess without evidence."
      : NOT_FOUND_MESSAGE;
    return [
      !question.supported && createElement("p", "warning", warning),
      ...rows,
      question.evidence && createPassage("evidence", report.facts[factIndex], ...span),
      createPassageList(question, searchTerms),
    ];
  },
  renderOverview({ count, accuracy, interval, calibration_error: error }) {
    const legend = getElement("legend");
    if (report.questions.some((question) => question.evidence)) {
      legend.append("The highlighted sentence decided the answer. ");
    }
    if (!getChoiceQuestions().every(hasPassages)) {
      legend.append("Open an option to see its facts. The stronger a fact's shade, the higher its attention weight.");
    }
    const hasEffects = (option) => option.facts.some(([, , effect]) => effect !== null);
    if (getChoiceQuestions().some(({ options }) => options.some(hasEffects))) {
      legend.append(" Its effect is the decrease in the option's probability when it is removed.");
    }
    if (!count) return;
    const [low, high] = interval.map(formatPercent);
    addTile("accuracy", "Accuracy", formatPercent(accuracy), `95% interval ${low} to ${high}`);
    addTile("calibration-error", "Calibration error", formatPercent(error), "mean gap between confidence and accuracy");
  },
};

// Passage view: the best span is highlighted in its passage.

const PASSAGE_VIEW = {
  searchPlaceholder: "Search questions and passages",
  getSearchFields: (question) => [report.passages[question.passageIndex], question.source],
  getDefaultCorpus: () => "none",
  createBody({ passageIndex, span: [start, end], abstained, confidence, labels, f1, supported, source }) {
    const [prefix, span, suffix] = splitAtSpan(report.passages[passageIndex], start, end);
    const prediction = `${abstained ? "Best span" : "Answer"}: ${span} (${formatPercent(confidence)})`;
    const expected = labels?.length ? labels.join(" | ") : "no answer";
    const passage = source
      ? createPassage(abstained ? "" : "evidence", [report.passages[passageIndex], source], start, end)
      : createElement("p", "context", prefix, createElement("mark", "", span), suffix);
    let answer = [passage, createElement("p", "prediction", prediction)];
    if (abstained && supported === false) {
      const label = createElement("summary", "", createElement("span", "note", "Closest passage"));
      answer = [createElement("details", "passages", label, ...answer)];
    }
    return [
      supported === false && createElement("p", "warning", NOT_FOUND_MESSAGE),
      ...(span ? answer : []),
      labels && createElement("p", "note", `Expected: ${expected}. F1 ${(100 * f1).toFixed(0)}`),
    ];
  },
  renderOverview(metrics) {
    for (const [prefix, name] of Object.entries({ "": "F1", HasAns_: "F1, answerable", NoAns_: "F1, unanswerable" })) {
      const [f1, exact, total] = ["f1", "exact", "total"].map((key) => metrics[prefix + key]);
      if (!total) continue;
      addTile(`${prefix}f1`, name, f1.toFixed(1), `exact match ${exact.toFixed(1)}, of ${formatCount(total)}`);
    }
  },
};

// Mixed view: each question has its own view, and `metrics` is the union of theirs.

const MIXED_VIEW = {
  ...OPTIONS_VIEW,
  getSearchFields: (question) => VIEWS[question.view].getSearchFields(question),
  createBody: (question, searchTerms) => VIEWS[question.view].createBody(question, searchTerms),
  renderOverview: (metrics) => [OPTIONS_VIEW, PASSAGE_VIEW].forEach((each) => each.renderOverview(metrics)),
};

// Shared by all views.

const VIEWS = { options: OPTIONS_VIEW, passage: PASSAGE_VIEW, mixed: MIXED_VIEW };

function addTile(id, name, value, note) {
  const cells = [createElement("dt", "", name), createElement("dd", "value", value), createElement("dd", "", note)];
  getElement("tiles").append(Object.assign(createElement("div", "", ...cells), { id }));
}

function createQuestionCard(question, searchTerms) {
  const status = getStatus(question);
  const badge = status && createElement("span", `badge ${status}`, status);
  const truncation = question.truncated && createElement("span", "badge warning", "truncated");
  const heading = createElement("div", "heading", createElement("span", "id", question.id), truncation, badge);
  const context = question.context && createElement("p", "context", question.context);
  const title = createElement("h2", "", question.text);
  return createElement("article", "", heading, context, title, ...view.createBody(question, searchTerms));
}
