// The exact values of one pixel, at any zoom. They are fetched a small block at a time.
import { askPicture, bandQuery, channelsOf } from "./api.js";
import { byId, html, setText } from "./dom.js";

const SIDE = 32;

function spell(value) {
  if (value === undefined) return "…";
  if (Number.isNaN(value)) return "nodata";
  return Number.isInteger(value) && Math.abs(value) < 1e8 ? value : value.toPrecision(5);
}

export class Probe {
  constructor(scene, bands, preview) {
    Object.assign(this, { scene, bands, preview });
    this.x = Math.floor(scene.width / 2);
    this.y = Math.floor(scene.height / 2);
  }

  point({ x, y }) {
    if (x < 0 || y < 0 || x >= this.scene.width || y >= this.scene.height) return;
    Object.assign(this, { x: Math.floor(x), y: Math.floor(y) });
    this.show();
  }

  // One request at a time. It waits for the view, which may also overtake it.
  async fetch(key, query, job) {
    this.fetching = true;
    const reply = await askPicture("values", query, job).catch((error) => error);
    this.fetching = false;
    const floats = reply.bytes ? new Float32Array(reply.bytes.slice().buffer) : [];
    if (!reply.superseded) this.block = { key, floats };
    this.show();
  }

  show() {
    const { scene, preview } = this;
    if (!preview.answered) return;
    const { job, bands, revision } = preview.answered;
    const x = this.x - (this.x % SIDE), y = this.y - (this.y % SIDE);
    const w = Math.min(SIDE, scene.width - x), h = Math.min(SIDE, scene.height - y);
    const key = JSON.stringify([x, y, bands, job, revision]), known = this.block?.key === key;
    if (!known && !this.fetching && !preview.busy && !preview.error) {
      this.fetch(key, { x, y, w, h, ...bandQuery(bands), before: 1, patient: 1 }, job);
    }
    const at = (this.y - y) * w + this.x - x;
    const cell = (plane) =>
      html("td", {}, spell(known ? this.block.floats[plane * w * h + at] : undefined));
    setText(byId("place"), `${this.x}, ${this.y}`);
    byId("values").replaceChildren(...channelsOf(bands).map((channel, i) =>
      html("tr", { class: channel },
        html("th", { scope: "row" }, `Band ${this.bands.nameOf(bands[i])}`),
        cell(i),
        cell(bands.length + i))));
  }
}
