// Connects the list, the player and the labels to the keyboard and to the server.

const POLL_PERIOD_MS = 1500;
const STEP_S = 0.1;
const MODE_KEYS = [..."1234567890qwertyiop"];

const player = new Player();
const labeller = new Labeller();
const list = new TrialList((id) => runAction(() => showTrial(id)));
const buttonsByKey = new Map();
let shownDetail = null;
let revision = null;
let isEditable = false;
let runningActionCount = 0;
let latestRequestId = 0;
let storedLabelCount = 0;

function showMessage(text, tone = "") {
  Object.assign(getElement("message"), { textContent: text, className: tone });
}

// Runs an asynchronous `action`, and shows its error. No label is accepted meanwhile, since it would
// apply to a trial that the reviewer has not seen.
async function runAction(action) {
  runningActionCount++;
  try {
    await action();
  } catch (error) {
    showMessage(error.message, "bad");
  } finally {
    runningActionCount--;
  }
}

async function showTrial(id) {
  const requestId = ++latestRequestId;
  const isOtherTrial = id !== list.selectedId;
  if (isOtherTrial) list.markSelected(id);
  let detail = null;
  try {
    detail = id === null ? null : await requestJson(buildUrl(`/api/trials/${id}`));
  } finally {
    if (requestId === latestRequestId) drawTrial(detail);
  }
}

function drawTrial(detail) {
  shownDetail = detail;
  getElement("trial").hidden = !detail;
  getElement("empty").hidden = Boolean(detail);
  updateButtons();
  if (!detail) {
    const isQueue = list.filterName === "Needs label";
    const text = isQueue ? "No trial needs a label." : "No further trial matches this filter.";
    getElement("empty").textContent = `${text} New trials appear as they finish.`;
    player.clearTrial();
    return;
  }
  const { row } = detail;
  getElement("trial-name").textContent = `Trial ${row.id}`;
  getElement("subtitle").textContent = detail.subtitle;
  Object.assign(getElement("trial-outcome"), {
    className: `badge ${row.outcome ?? "unlabelled"}`,
    textContent: formatOutcome(row.outcome, row.failure_mode) + (row.source && `, by ${row.source}`),
  });
  const alerts = detail.alerts.map((text) => createElement("p", { class: "bad" }, text));
  getElement("alerts").replaceChildren(...alerts);
  const tables = Object.entries(detail.tables).filter(([, entries]) => entries.length);
  const createEntry = ([name, text]) => [createElement("dt", {}, name), createElement("dd", {}, text)];
  getElement("tables").replaceChildren(
    ...tables.flatMap(([heading, entries]) => [
      createElement("h3", {}, heading),
      createElement("dl", {}, ...entries.flatMap(createEntry)),
    ]),
  );
  player.showTrial(detail);
}

function updateButtons() {
  for (const button of document.querySelectorAll("[data-label]")) {
    button.disabled = !shownDetail || !isEditable;
  }
  const agreeButton = buttonsByKey.get("a");
  const prediction = shownDetail?.row.prediction;
  agreeButton.disabled ||= !prediction;
  agreeButton.lastChild.textContent = ` Agree${prediction ? `: ${formatOutcome(...prediction)}` : ""}`;
  buttonsByKey.get("u").disabled = !isEditable;
}

function labelTrial(outcome, failureMode = null) {
  if (runningActionCount) return;
  runAction(async () => {
    const { id } = shownDetail.row;
    const detail = await labeller.storeLabel(shownDetail, outcome, failureMode).catch(async (error) => {
      await showTrial(id);
      throw error;
    });
    if (!detail) return;
    const { row } = detail;
    storedLabelCount++;
    list.updateRow(row);
    showMessage(`Trial ${id}: ${formatOutcome(row.outcome, row.failure_mode)}.`, row.outcome);
    if (list.selectedId === id) await showTrial(list.findNextId());
  });
}

function undoLabel() {
  if (runningActionCount) return;
  runAction(async () => {
    const result = await labeller.undoLabel();
    showMessage(result ? result.message : "There is no label to undo.", "warn");
    if (!result) return;
    storedLabelCount++;
    await showTrial(result.id);
    if (shownDetail) list.updateRow(shownDetail.row);
  });
}

function addButton(parentId, key, text, attributes, action) {
  const keyElement = key ? createElement("kbd", {}, key.toUpperCase()) : "";
  const button = createElement("button", attributes, keyElement, ` ${text}`);
  button.onclick = action;
  buttonsByKey.set(key, button);
  getElement(parentId).append(button);
}

function addModeButtons(failureModes) {
  const freeKeys = [...MODE_KEYS];
  getElement("modes").append(createElement("span", { class: "hint" }, "Failure by"));
  for (const mode of failureModes) {
    const key = mode === "collision" ? "c" : freeKeys.shift();
    const action = () => labelTrial("failure", mode);
    addButton("modes", key, formatIdentifier(mode), { "data-label": "" }, action);
  }
}

function drawOverview(overview) {
  document.title = `${overview.title}: robogate review`;
  getElement("title").textContent = overview.title;
  Object.assign(getElement("headline"), {
    textContent: overview.headline,
    className: `badge ${overview.tone}`,
    hidden: !overview.headline,
  });
  Object.assign(getElement("summary"), { textContent: overview.summary, title: overview.summary });
  const notices = overview.notices.map((text) => createElement("p", { class: "warn" }, text));
  getElement("notices").replaceChildren(...notices);
  if (!getElement("modes").firstChild) addModeButtons(overview.failure_modes);
  isEditable = overview.is_editable;
  updateButtons();
}

async function refreshTrials() {
  const [isFirstPoll, labelCount] = [revision === null, storedLabelCount];
  const response = await requestJson(buildUrl("/api/trials", { revision }));
  // The response may be older than a label that was stored meanwhile.
  if (!response.rows || runningActionCount || labelCount !== storedLabelCount) return;
  revision = response.revision;
  list.setRows(response.rows);
  if (isFirstPoll) {
    list.selectFilter(list.countRows("Needs label") || !response.rows.length ? "Needs label" : "All");
  } else if (shownDetail) {
    const { row } = shownDetail;
    const hasChanged = JSON.stringify(row) !== JSON.stringify(list.getRow(row.id));
    if (hasChanged) await runAction(() => showTrial(row.id));
  } else if (list.filterName === "Needs label") {
    await runAction(() => showTrial(list.findNextId()));
  }
}

async function pollServer() {
  try {
    await refreshTrials();
    drawOverview(await requestJson(buildUrl("/api/overview")));
  } catch (error) {
    // A verdict that cannot be confirmed is not shown.
    getElement("headline").hidden = true;
    getElement("summary").textContent = "";
    getElement("notices").replaceChildren(createElement("p", { class: "bad" }, error.message));
  }
  setTimeout(pollServer, POLL_PERIOD_MS);
}

const NAVIGATION_ACTIONS = new Map([
  ["j", () => list.moveSelection(1)],
  ["k", () => list.moveSelection(-1)],
  ["arrowdown", () => list.moveSelection(1)],
  ["arrowup", () => list.moveSelection(-1)],
  ["arrowright", (event) => player.stepBy(event.shiftKey ? 1 : STEP_S)],
  ["arrowleft", (event) => player.stepBy(event.shiftKey ? -1 : -STEP_S)],
  ["home", () => player.seekTo(0)],
  ["end", () => player.seekTo(Infinity)],
  [" ", () => player.togglePlayback()],
  ["x", () => player.selectNextRate()],
]);

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  // A key that is held down must not label, or confirm, one trial after another.
  if (event.repeat && key === "enter") event.preventDefault();
  if (getElement("question").open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (NAVIGATION_ACTIONS.has(key)) NAVIGATION_ACTIONS.get(key)(event);
  else if (!buttonsByKey.has(key)) return;
  else if (!event.repeat) buttonsByKey.get(key).click();
  event.preventDefault();
});
// After a mouse click, Space and Enter must not press that button again.
document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
getElement("play").onclick = NAVIGATION_ACTIONS.get(" ");
getElement("end").onclick = NAVIGATION_ACTIONS.get("end");
getElement("speed").onclick = NAVIGATION_ACTIONS.get("x");

for (const [key, text] of [["s", "Success"], ["f", "Failure"], ["v", "Void"]]) {
  const outcome = text.toLowerCase();
  addButton("outcomes", key, text, { class: outcome, "data-label": "" }, () => labelTrial(outcome));
}
addButton("outcomes", "a", "Agree", { "data-label": "" }, () => labelTrial(...shownDetail.row.prediction));
getElement("outcomes").append(createElement("span", { id: "message", role: "status" }));
addButton("outcomes", "u", "Undo", {}, undoLabel);
addButton("outcomes", "k", "Previous", {}, NAVIGATION_ACTIONS.get("k"));
addButton("outcomes", "j", "Next", {}, NAVIGATION_ACTIONS.get("j"));
updateButtons();
pollServer();
