// The question page. It follows reports/cards.js, which renders the answer from `report` and `view`.
let report, view, reportUrl;
let pendingRequest = new AbortController();

function showStatus(message, className = "note") {
  Object.assign(getElement("status"), { textContent: message, className });
}

/** Cancels the previous request, posts `body`, and shows the elements that `renderResponse` returns. */
async function submitRequest(url, body, progressMessage, renderResponse) {
  pendingRequest.abort();
  const { signal } = (pendingRequest = new AbortController());
  showStatus(progressMessage);
  getElement("result").replaceChildren();
  URL.revokeObjectURL(reportUrl);
  try {
    const apiKey = getElement("api-key").value.trim();
    const headers = apiKey ? { authorization: `Bearer ${apiKey}` } : {};
    const response = await fetch(url, { method: "POST", body, headers, signal });
    if (response.status === 401) {
      getElement("api-key").focus();
      throw new Error("the API key is missing or wrong");
    }
    if (!response.ok) {
      // A proxy's error page is not JSON.
      throw new Error((await response.json().catch(() => ({}))).error ?? `status ${response.status}`);
    }
    getElement("result").replaceChildren(...(await renderResponse(response)));
    showStatus("");
    getElement("result").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (!signal.aborted) showStatus(`Error: ${error.message}`, "warning incorrect");
  }
}

function askQuestion() {
  const [question, options, context] = ["question", "options", "context"].map((id) => getElement(id).value.trim());
  const body = { question, options: options.split("\n").map((line) => line.trim()).filter(Boolean), context };
  submitRequest("page/answer", JSON.stringify(body), "Answering…", async (response) => {
    report = await response.json();
    view = VIEWS[report.view];
    return [createQuestionCard({ ...report.questions[0], id: "" }, [])];
  });
}

function uploadQuiz(file) {
  const format = /\.([a-z0-9]{1,10}(\.gz)?)$/i.exec(file.name)?.[1] ?? "txt";
  submitRequest(`v1/report?format=${format}`, file, `Answering ${file.name}…`, async (response) => {
    reportUrl = URL.createObjectURL(await response.blob());
    const link = createElement("a", "", "Save the report");
    const frame = createElement("iframe", "");
    Object.assign(link, { href: reportUrl, download: "report.html" });
    Object.assign(frame, { sandbox: "allow-scripts", src: reportUrl, title: `Report of ${file.name}` });
    return [createElement("p", "", link), frame];
  });
}

const form = getElement("ask-form");
form.onsubmit = (event) => {
  event.preventDefault();
  askQuestion();
};
form.onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
};
getElement("choose-file").onclick = () => getElement("file").click();
getElement("file").onchange = ({ target }) => {
  if (target.files.length) uploadQuiz(target.files[0]);
  target.value = ""; // Otherwise, choosing the same file again fires no event.
};
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") uploadQuiz(event.dataTransfer.files[0]);
  });
}
