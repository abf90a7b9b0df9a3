// One figure for each finished job. The pointer or the arrow keys pick a job to read.
import { html, number, roundStep, setText, svg } from "./dom.js";

const WIDTH = 580, HEIGHT = 210;
const LEFT = 52, RIGHT = WIDTH - 12, TOP = 12, BOTTOM = HEIGHT - 26;

export class Plot {
  constructor(parent) {
    this.parent = parent;
    this.caption = html("figcaption", { class: "dim name" });
    this.canvas = svg("svg", {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      tabindex: 0,
      role: "slider",
      "aria-labelledby": "plot-title",
      "aria-valuemin": 1,
      onpointermove: (event) => this.point(event),
      onpointerleave: () => this.pick(null),
      onkeydown: (event) => this.press(event),
    });
    this.figure = html("figure", {}, this.canvas, this.caption);
  }

  // Each point is { key, value, text }.
  show(points, unit) {
    this.points = points;
    if (!points.length) return this.figure.remove();
    if (!this.figure.isConnected) this.parent.append(this.figure);
    const most = Math.max(...points.map((point) => point.value));
    const step = roundStep(most / 4), steps = Math.ceil(most / step);
    this.x = (i) => LEFT + (RIGHT - LEFT) * (points.length > 1 ? i / (points.length - 1) : 0.5);
    this.y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / (step * steps);

    const grid = Array.from({ length: steps + 1 }, (_, i) => {
      const y = this.y(i * step);
      return [
        svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y, y2: y }),
        svg("text", { x: LEFT - 8, y: y + 4, "text-anchor": "end" }, number(i * step) + unit),
      ];
    });
    const trace = points.map((point, i) => `${this.x(i)},${this.y(point.value)}`).join(" ");
    const floor = `${this.x(points.length - 1)},${BOTTOM} ${this.x(0)},${BOTTOM}`;
    const span = points.length > 1 ? `the latest ${points.length} jobs, oldest first` : "one job";
    this.mark = svg("circle", { class: "mark", r: 6 });
    this.canvas.replaceChildren(
      ...grid.flat(),
      svg("text", { x: (LEFT + RIGHT) / 2, y: HEIGHT - 6, "text-anchor": "middle" }, span),
      svg("polygon", { class: "area", points: `${trace} ${floor}` }),
      svg("polyline", { class: "trace", points: trace }),
      this.mark,
    );
    this.canvas.setAttribute("aria-valuemax", points.length);
    this.pick(this.picked);
  }

  // With no key, the mark follows the latest job.
  pick(key) {
    this.picked = key;
    const found = this.points.findIndex((point) => point.key === key);
    this.index = found < 0 ? this.points.length - 1 : found;
    const point = this.points[this.index];
    this.mark.setAttribute("cx", this.x(this.index));
    this.mark.setAttribute("cy", this.y(point.value));
    setText(this.caption, point.text);
    this.canvas.setAttribute("aria-valuenow", this.index + 1);
    this.canvas.setAttribute("aria-valuetext", point.text);
  }

  pickAt(index) {
    this.pick(this.points[Math.max(index, 0)]?.key);
  }

  point(event) {
    const box = this.canvas.getBoundingClientRect();
    const share = (((event.clientX - box.left) / box.width) * WIDTH - LEFT) / (RIGHT - LEFT);
    this.pickAt(Math.round(share * (this.points.length - 1)));
  }

  press(event) {
    const moves = { ArrowLeft: this.index - 1, ArrowRight: this.index + 1, Home: 0, End: Infinity };
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.pickAt(moves[event.key]);
  }
}
