// The report's overview, filters and search. It follows cards.js in the page.
const PAGE_SIZE = 50; // Questions and groups are rendered in pages, so that large reports stay responsive.
const SEARCH_DEBOUNCE_MS = 120;

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Replaces the children of `list` with one page of `items`; `moreButton` appends the next page. */
function renderPages(list, moreButton, items, createItem) {
  const renderNextPage = () => {
    const offset = list.childElementCount;
    list.append(...items.slice(offset, offset + PAGE_SIZE).map(createItem));
    moreButton.hidden = list.childElementCount === items.length;
  };
  list.replaceChildren();
  renderNextPage();
  moreButton.onclick = renderNextPage;
}

function renderProvenance({ models, corpora, date }) {
  const corpus = corpora.join(", ") || (models.length && view.getDefaultCorpus());
  for (const [name, value] of Object.entries({ Model: models.join(", "), Corpus: corpus, Date: date })) {
    const entry = value && createElement("div", "", createElement("dt", "", name), createElement("dd", "", value));
    if (entry) getElement("provenance").append(entry);
  }
}

function renderCountTiles({ questions, metrics: { accuracy_answered: accuracy, supported, truncated } }) {
  const labelledCount = questions.filter((question) => question.correct !== null).length;
  addTile("count", "Questions", formatCount(questions.length), `${formatCount(labelledCount)} labelled`);
  const abstainedCount = questions.filter(FILTERS.abstained).length;
  if (abstainedCount) {
    const note = accuracy == null ? "" : `${formatPercent(accuracy)} correct on the rest`;
    addTile("abstained", "Abstained", formatCount(abstainedCount), note);
  } else if (questions.length) {
    const mean = questions.reduce((sum, question) => sum + question.confidence, 0) / questions.length;
    addTile("confidence", "Mean confidence", formatPercent(mean), "of the chosen answer");
  }
  if (supported !== undefined) {
    const note = `${formatCount(questions.filter(FILTERS.unsupported).length)} not found in the corpus`;
    addTile("supported", "Supported", formatPercent(supported), note);
  }
  if (truncated) addTile("truncated", "Truncated", formatCount(truncated), "exceeded the model's token budget");
}

function setGroupFilter(predicate, label) {
  groupFilter = predicate;
  Object.assign(getElement("group-filter"), { textContent: `× ${label}`, hidden: !label });
  renderQuestions();
}

function createGroupRow(column, [value, count, accuracy, low, high]) {
  const button = Object.assign(createElement("button", "", value || "(blank)"), { title: "Show these questions" });
  const hasValue = (question) => (new Map(question.extra).get(column) ?? "") === value;
  button.onclick = () => setGroupFilter(hasValue, `${column}: ${button.textContent}`);
  const bar = setFill(createElement("div", "bar"), accuracy);
  const interval = `${formatPercent(low)} to ${formatPercent(high)}`;
  const cells = [button, formatCount(count), formatPercent(accuracy), bar, interval];
  return createElement("tr", "", ...cells.map((cell) => createElement("td", "", cell)));
}

/** Every extra column can be selected. The first one of `metrics.accuracy_by` is selected initially. */
function initializeGroups({ columns = [], metrics: { accuracy_by: summaries = {} } }) {
  const select = getElement("group-column");
  select.add(new Option("no column"));
  for (const [name, groups] of columns) select.add(new Option(`${name} (${formatCount(groups.length)})`));
  select.selectedIndex = 1 + columns.findIndex(([name]) => Object.hasOwn(summaries, name));
  const collator = new Intl.Collator("en", { numeric: true });
  select.onchange = () => {
    const [name, groups] = columns[select.selectedIndex - 1] ?? ["", []];
    groups.sort(([first], [second]) => collator.compare(first, second));
    getElement("group-table").hidden = !groups.length;
    renderPages(...["group-rows", "show-more-groups"].map(getElement), groups, (group) => createGroupRow(name, group));
  };
  select.onchange();
  getElement("group-filter").onclick = () => setGroupFilter(FILTERS.all, "");
  getElement("groups").hidden = !columns.length;
}

function renderCalibrationChart(bins) {
  const scaleX = (fraction) => 48 + 276 * fraction;
  const scaleY = (fraction) => 194 - 184 * fraction;
  const chart = getElement("calibration").querySelector("svg");
  const addShape = (...parameters) => chart.append(createSvgElement(...parameters));
  const addLine = (className, x1, y1, x2, y2) =>
    addShape("line", { class: className, x1: scaleX(x1), y1: scaleY(y1), x2: scaleX(x2), y2: scaleY(y2) });
  for (const tick of [0, 0.25, 0.5, 0.75, 1]) {
    addLine("grid", 0, tick, 1, tick);
    addShape("text", { x: scaleX(tick), y: scaleY(0) + 15 }, `${100 * tick}%`);
    addShape("text", { x: scaleX(0) - 18, y: scaleY(tick) + 3 }, `${100 * tick}%`);
  }
  addLine("ideal", 0, 0, 1, 1);
  addShape("text", { x: scaleX(0.5), y: scaleY(0) + 30 }, "confidence");
  addShape("text", { transform: `translate(9 ${scaleY(0.5)}) rotate(-90)` }, "accuracy");
  const maxCount = Math.max(...bins.map((bin) => bin.count));
  for (const { count, confidence, accuracy, interval } of bins) {
    const title = `${formatCount(count)} at ${formatPercent(confidence)} confidence`;
    const circle = { cx: scaleX(confidence), cy: scaleY(accuracy), r: 2.5 + 4 * Math.sqrt(count / maxCount) };
    addLine("interval", confidence, interval[0], confidence, interval[1]);
    addShape("circle", circle, createSvgElement("title", {}, `${title}: ${formatPercent(accuracy)} correct`));
  }
  getElement("calibration").hidden = !bins.length;
}

function getSearchText(question) {
  const { id, context, text } = question;
  return (question.searchText ??= [id, context, text, ...view.getSearchFields(question)].join("\n").toLowerCase());
}

function renderQuestions() {
  const searchTerms = getElement("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const sortDirection = Number(getElement("order").value);
  const matches = report.questions
    .filter(FILTERS[getElement("filter").value])
    .filter(groupFilter)
    .filter((question) => searchTerms.every((term) => getSearchText(question).includes(term)))
    .sort((first, second) => sortDirection * (first.confidence - second.confidence));
  const [list, moreButton, groups, overview] = ["questions", "show-more", "groups", "overview"].map(getElement);
  renderPages(list, moreButton, matches, (match) => createQuestionCard(match, searchTerms));
  getElement("match-count").value = `${formatCount(matches.length)} of ${formatCount(report.questions.length)}`;
  // Scroll back to the first result if the previous list was scrolled past it.
  const summary = groups.hidden ? overview : groups;
  scrollTo(0, Math.min(scrollY, summary.offsetTop + summary.offsetHeight));
}

function initializeControls() {
  for (const option of getElement("filter").options) {
    option.disabled = option.value !== "all" && !report.questions.some(FILTERS[option.value]);
  }
  let debounceTimer;
  getElement("search").placeholder = view.searchPlaceholder;
  getElement("search").oninput = () => {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(renderQuestions, SEARCH_DEBOUNCE_MS);
  };
  getElement("filter").onchange = getElement("order").onchange = renderQuestions;
  let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  getElement("theme").onclick = () => {
    isDark = !isDark;
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  };
}

function decodeReport(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const report = await decodeReport(getElement("report").textContent);
const view = VIEWS[report.view];
let groupFilter = FILTERS.all;
renderProvenance(report);
view.renderOverview(report.metrics);
renderCountTiles(report);
renderCalibrationChart(report.calibration ?? []);
initializeGroups(report);
initializeControls();
renderQuestions();
