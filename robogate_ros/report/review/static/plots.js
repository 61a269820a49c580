// The plots of one trial, which share a time axis and a cursor.

const PLOT_MARGIN = { left: 40, right: 12, top: 18, bottom: 20, gap: 8 };

// Returns about `count` round values from `low` to `high`.
function computeTicks(low, high, count) {
  const rawStep = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(rawStep));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rawStep);
  const ticks = [];
  for (let index = Math.ceil(low / step); index * step <= high; index++) {
    ticks.push(Number((index * step).toPrecision(6)));
  }
  return ticks;
}

// Returns the ticks of `series`, and a function from a value to its fraction of the axis.
function buildValueAxis(series) {
  const values = series.values.filter((value) => value !== null);
  const peak = Math.max(...values);
  if (series.is_logarithmic) {
    const [low, high] = [0.4, Math.max(2 * peak, 4)];
    const ticks = (high < 12 ? [1, 2, 5] : [1, 10, 100, 1000]).filter((tick) => tick < high);
    const toFraction = (value) => Math.log(Math.max(value, low) / low) / Math.log(high / low);
    return { ticks, toFraction, hasLimit: series.limit !== null };
  }
  // A limit far above the peak would flatten the curve.
  const hasLimit = series.limit !== null && peak > series.limit / 3;
  const low = Math.min(0, ...values);
  const high = 1.2 * Math.max(peak, hasLimit ? series.limit : 0, 1);
  const toFraction = (value) => (value - low) / (high - low);
  return { ticks: computeTicks(low, high, 4), toFraction, hasLimit };
}

class Plots {
  #svg = getElement("plots");
  #detail = null;
  #durationS = 1;
  #width = 0;
  #readouts = [];

  // `onSeek` receives the time in seconds to which the reviewer has dragged the cursor.
  constructor(onSeek) {
    const seekToPointer = (event) => {
      if (event.buttons !== 1) return;
      this.#svg.setPointerCapture(event.pointerId);
      const x = event.clientX - this.#svg.getBoundingClientRect().left;
      onSeek((x - PLOT_MARGIN.left) / (this.#toX(1) - PLOT_MARGIN.left));
    };
    this.#svg.addEventListener("pointerdown", seekToPointer);
    this.#svg.addEventListener("pointermove", seekToPointer);
  }

  // Draws `detail` on a time axis from 0 to `durationS`.
  drawTrial(detail, durationS) {
    [this.#detail, this.#durationS, this.#readouts] = [detail, durationS, []];
    const { top, bottom, gap } = PLOT_MARGIN;
    const heightFraction = detail.cameras.length ? 0.105 : 0.22;
    const panelHeight = Math.max(Math.round(heightFraction * innerHeight), 60);
    const axisY = top + Math.max(detail.series.length * (panelHeight + gap) - gap, 12);
    this.#svg.setAttribute("height", axisY + bottom);
    this.#width = this.#svg.getBoundingClientRect().width;
    this.#svg.replaceChildren();
    this.#drawStages(axisY);
    for (const tick of computeTicks(0, durationS, 10)) {
      const x = this.#toX(tick);
      this.#add("line", { class: "grid", x1: x, x2: x, y1: top, y2: axisY });
      this.#add("text", { x, y: axisY + 14, "text-anchor": "middle" }, `${tick} s`);
    }
    detail.series.forEach((series, index) => {
      this.#drawSeries(series, index, top + index * (panelHeight + gap), panelHeight);
    });
    for (const alarm of detail.alarms) {
      const x = this.#toX(alarm.t);
      const title = createSvgElement("title", {}, alarm.text);
      this.#add("line", { class: "alarm", x1: x, x2: x, y1: top, y2: axisY }, title);
    }
    this.#add("line", { id: "cursor", y1: top - 3, y2: axisY + 3 });
  }

  // Moves the cursor to `timeS`, and shows each series' value there.
  moveCursor(timeS) {
    for (const name of ["x1", "x2"]) getElement("cursor").setAttribute(name, this.#toX(timeS));
    const index = this.#detail.t.findLastIndex((sampleTime) => sampleTime <= timeS);
    this.#detail.series.forEach((series, seriesIndex) => {
      const value = series.values[index] ?? null;
      const text = value === null ? "" : `: ${Number(value.toPrecision(3))}`;
      this.#readouts[seriesIndex].textContent = series.label + text;
    });
  }

  #toX(timeS) {
    const { left, right } = PLOT_MARGIN;
    return left + (timeS / this.#durationS) * (this.#width - left - right);
  }

  #add(tag, attributes, ...children) {
    return this.#svg.appendChild(createSvgElement(tag, attributes, ...children));
  }

  #drawStages(axisY) {
    const { top } = PLOT_MARGIN;
    let labelEndX = 0;
    const intervals = [...this.#detail.intervals].sort((a, b) => a.start - b.start);
    intervals.forEach((interval, index) => {
      const [x, name] = [this.#toX(interval.start), formatIdentifier(interval.kind)];
      const size = { width: Math.max(this.#toX(interval.end) - x, 1), height: axisY - top };
      const style = index % 2 ? "stage odd" : "stage";
      this.#add("rect", { class: style, x, y: top, ...size }, createSvgElement("title", {}, name));
      if (x >= labelEndX) {
        labelEndX = x + this.#add("text", { x, y: top - 5 }, name).getComputedTextLength() + 4;
      }
    });
  }

  #drawSeries(series, index, y, height) {
    const { ticks, toFraction, hasLimit } = buildValueAxis(series);
    const toY = (value) => y + height * (1 - toFraction(value));
    const [x1, x2] = [this.#toX(0), this.#toX(this.#durationS)];
    for (const tick of ticks) {
      this.#add("line", { class: "grid", x1, x2, y1: toY(tick), y2: toY(tick) });
      this.#add("text", { x: x1 - 5, y: toY(tick) + 4, "text-anchor": "end" }, String(tick));
    }
    this.#add("rect", { class: "frame", x: x1, y, width: x2 - x1, height });
    if (hasLimit) {
      const limitY = toY(series.limit);
      this.#add("line", { class: "limit", x1, x2, y1: limitY, y2: limitY });
      this.#add("text", { x: x2 - 4, y: limitY - 3, "text-anchor": "end" }, "limit");
    }
    // An unknown value breaks the curve. "h0" draws a dot for a value between two gaps.
    const commands = series.values.map((value, sampleIndex) => {
      if (value === null) return "";
      const point = `${this.#toX(this.#detail.t[sampleIndex])},${toY(value)}`;
      return (series.values[sampleIndex - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
    });
    this.#add("path", { class: index % 2 ? "curve odd" : "curve", d: commands.join("") });
    this.#readouts.push(this.#add("text", { class: "label", x: x1 + 6, y: y + 14 }));
  }
}
