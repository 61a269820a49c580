// Sends labels, asks the server's questions, and undoes labels.

class Labeller {
  #history = []; // the trials as they were before each label of this page
  #reopenedId = null; // the trial whose label was undone, and may be replaced with no reason
  #lastCorrectionReason = "";

  // Returns the trial after the label, or null if the reviewer cancelled a question.
  async storeLabel(detail, outcome, failureMode) {
    const isUndo = detail.row.id === this.#reopenedId;
    const result = await this.#sendLabel(detail, outcome, failureMode, isUndo);
    if (result) {
      this.#history.push({ before: detail, version: result.version });
      this.#reopenedId = null;
    }
    return result;
  }

  // Returns the id of the last labelled trial and a message, or null if there is nothing to undo.
  // An earlier outcome is restored. A first label cannot be removed, so it waits to be replaced.
  async undoLabel() {
    const entry = this.#history.pop();
    if (!entry) return null;
    const { id, outcome, failure_mode: failureMode } = entry.before.row;
    this.#reopenedId = id;
    if (!outcome) return { id, message: `Trial ${id} keeps this label until you give another.` };
    const current = { ...entry.before, version: entry.version };
    const row = (await this.#sendLabel(current, outcome, failureMode, true))?.row;
    const message = row && `Undone. Trial ${id}: ${formatOutcome(row.outcome, row.failure_mode)}.`;
    return { id, message: message ?? "" };
  }

  async #sendLabel({ row, version }, outcome, failureMode, isUndo) {
    const request = { outcome, failure_mode: failureMode, version, is_undo: isUndo };
    for (;;) {
      const { question, detail } = await requestJson(buildUrl(`/api/trials/${row.id}`), request);
      if (!question) return detail;
      const answer = await this.#askQuestion(question);
      if (answer === null) return null;
      Object.assign(request, question.kind === "confirm" ? { is_confirmed: true } : { reason: answer });
    }
  }

  // Resolves to the reason, to "" for a confirmation, or to null if the reviewer cancels.
  #askQuestion({ kind, text }) {
    const [dialog, input] = [getElement("question"), getElement("reason")];
    getElement("question-text").textContent = text;
    input.hidden = input.disabled = kind === "confirm";
    input.required = true;
    // Each dismissal of a collision needs a reason of its own.
    input.value = kind === "correction" ? this.#lastCorrectionReason : "";
    dialog.showModal();
    (input.hidden ? getElement("store") : input).focus();
    input.select();
    return new Promise((resolve) => {
      const finish = (answer) => (event) => {
        event.preventDefault();
        dialog.close();
        if (answer && kind === "correction") this.#lastCorrectionReason = input.value;
        resolve(answer ? input.value : null);
      };
      getElement("answer").onsubmit = finish(true);
      getElement("cancel").onclick = dialog.oncancel = finish(false);
    });
  }
}
