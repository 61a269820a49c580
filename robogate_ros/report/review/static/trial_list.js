// The filters and the list of trials. Only the visible rows are in the document.

const ROW_HEIGHT_PX = 28;
const FILTERS = {
  "Needs label": (row) => row.needs_label,
  Disagreement: (row) => row.has_disagreement,
  Success: (row) => row.outcome === "success",
  Failure: (row) => row.outcome === "failure",
  Void: (row) => row.outcome === "void",
  Violation: (row) => row.has_violation,
  All: () => true,
};

function describeSource(row) {
  if (row.has_disagreement) return "disagreement";
  return row.outcome || !row.prediction ? row.source : `${row.prediction[0]}?`;
}

class TrialList {
  filterName = "Needs label";
  selectedId = null;
  #rows = [];
  #listedRows = [];
  // Trials that were labelled under this filter. They stay listed, so that the list does not shift.
  #retainedIds = new Set();
  #onSelect;

  // `onSelect` receives the id of the trial to show, or null if none matches the filter.
  constructor(onSelect) {
    this.#onSelect = onSelect;
    for (const name of Object.keys(FILTERS)) {
      const button = createElement("button", { "data-filter": name });
      button.onclick = () => this.selectFilter(name);
      getElement("filters").append(button);
    }
    getElement("list").onscroll = () => this.#drawRows();
    new ResizeObserver(() => this.#drawRows()).observe(getElement("list"));
  }

  countRows(filterName) {
    return this.#rows.filter(FILTERS[filterName]).length;
  }

  setRows(rows) {
    this.#rows = rows;
    this.#applyFilter();
  }

  getRow(id) {
    return this.#rows.find((row) => row.id === id);
  }

  // Replaces the row of a trial that has just been labelled.
  updateRow(updatedRow) {
    this.#retainedIds.add(updatedRow.id);
    this.setRows(this.#rows.map((row) => (row.id === updatedRow.id ? updatedRow : row)));
  }

  selectFilter(name) {
    [this.filterName, this.selectedId] = [name, null];
    this.#retainedIds.clear();
    this.#applyFilter();
    this.#onSelect(this.findNextId());
  }

  // Returns the next trial that matches the filter, or null. Those that need a label are a queue,
  // so that search continues from the top.
  findNextId() {
    const matches = this.#listedRows.filter(FILTERS[this.filterName]);
    const later = matches.find((row) => row.id > (this.selectedId ?? 0));
    const isQueue = this.filterName === "Needs label";
    return (later ?? (isQueue ? matches[0] : null))?.id ?? null;
  }

  // Shows the trial `offset` rows from the selected one, whatever its label.
  moveSelection(offset) {
    const index = this.#listedRows.findIndex((row) => row.id === this.selectedId);
    const row = index < 0 ? this.#listedRows.at(offset > 0 ? 0 : -1) : this.#listedRows[index + offset];
    if (row) this.#onSelect(row.id);
  }

  // Marks the trial `id`, or with null none, and scrolls to it.
  markSelected(id) {
    this.selectedId = id;
    this.#applyFilter();
    const list = getElement("list");
    const top = this.#listedRows.findIndex((row) => row.id === id) * ROW_HEIGHT_PX;
    if (top >= 0) {
      const minScroll = top + 3 * ROW_HEIGHT_PX - list.clientHeight;
      list.scrollTop = Math.min(Math.max(list.scrollTop, minScroll), top);
    }
  }

  #applyFilter() {
    const isMatch = FILTERS[this.filterName];
    this.#listedRows = this.#rows.filter(
      (row) => isMatch(row) || row.id === this.selectedId || this.#retainedIds.has(row.id),
    );
    for (const button of getElement("filters").children) {
      const name = button.dataset.filter;
      button.textContent = `${name} ${this.countRows(name).toLocaleString("en")}`;
      button.setAttribute("aria-pressed", name === this.filterName);
    }
    getElement("rows").style.height = `${this.#listedRows.length * ROW_HEIGHT_PX}px`;
    this.#drawRows();
  }

  #drawRows() {
    const { scrollTop, clientHeight } = getElement("list");
    const start = Math.floor(scrollTop / ROW_HEIGHT_PX);
    const visibleRows = this.#listedRows.slice(start, start + clientHeight / ROW_HEIGHT_PX + 2);
    const elements = visibleRows.map((row, index) => {
      const element = createElement(
        "div",
        { class: "row", "aria-current": row.id === this.selectedId },
        createElement("b", {}, String(row.id)),
        createElement(
          "span",
          { class: row.outcome ?? "unlabelled" },
          formatOutcome(row.outcome, row.failure_mode),
        ),
        row.has_violation
          ? createElement("small", { class: "bad" }, "safety")
          : createElement("small", {}, describeSource(row)),
      );
      element.style.top = `${(start + index) * ROW_HEIGHT_PX}px`;
      // Not a click, since a poll may replace the element before the button is released.
      element.onpointerdown = () => this.#onSelect(row.id);
      return element;
    });
    getElement("rows").replaceChildren(...elements);
  }
}
