// Which part of the scene is on the screen. Screen positions are in device pixels.

const CLOSEST = 64;
const MAX_PIXELS = 4096 * 4096; // as in render.c

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Camera {
  constructor(scene, onMove) {
    Object.assign(this, { scene, onMove, width: 1, height: 1, fitted: true });
    Object.assign(this, { x: scene.width / 2, y: scene.height / 2, scale: 1 });
  }

  get fitScale() {
    return Math.min(this.width / this.scene.width, this.height / this.scene.height, CLOSEST);
  }

  // Where the scene's corner is. Whole numbers keep its pixels sharp.
  get left() {
    return Math.round(this.width / 2 - this.x * this.scale);
  }

  get top() {
    return Math.round(this.height / 2 - this.y * this.scale);
  }

  toScene({ x, y }) {
    return { x: (x - this.left) / this.scale, y: (y - this.top) / this.scale };
  }

  toScreen({ x, y, w, h }) {
    return [this.left + x * this.scale, this.top + y * this.scale, w * this.scale, h * this.scale];
  }

  // The centre can reach every pixel, for the keyboard reads values there.
  moveTo(x, y, fitted = false) {
    this.x = clamp(x, 0.5, this.scene.width - 0.5);
    this.y = clamp(y, 0.5, this.scene.height - 0.5);
    this.fitted = fitted;
    this.onMove();
  }

  pan(dx, dy) {
    this.moveTo(this.x + dx / this.scale, this.y + dy / this.scale);
  }

  fit() {
    this.scale = this.fitScale;
    this.moveTo(this.scene.width / 2, this.scene.height / 2, true);
  }

  resize(width, height) {
    Object.assign(this, { width, height });
    if (this.fitted) this.fit();
    else this.onMove();
  }

  // What is under `pivot` stays there.
  zoomTo(scale, pivot = { x: this.width / 2, y: this.height / 2 }) {
    const before = this.scale;
    this.scale = clamp(scale, Math.min(this.fitScale, 1) / 2, CLOSEST);
    const shift = 1 / before - 1 / this.scale;
    this.moveTo(this.x + (pivot.x - this.width / 2) * shift,
      this.y + (pivot.y - this.height / 2) * shift);
  }

  // To the next power of two, up or down.
  step(direction) {
    const level = Math.log2(this.scale);
    this.zoomTo(2 ** (direction > 0 ? Math.floor(level + 1.01) : Math.ceil(level - 1.01)));
  }

  // The rectangle to compute, with about a sample for each pixel of the screen.
  get view() {
    const first = this.toScene({ x: 0, y: 0 });
    const last = this.toScene({ x: this.width, y: this.height });
    for (let shrink = 2 ** Math.max(Math.round(-Math.log2(this.scale)), 0); ; shrink *= 2) {
      const span = (from, to, size) => {
        const start = Math.floor(clamp(from, 0, size - 1) / shrink) * shrink;
        return [start, clamp(Math.ceil(to / shrink) * shrink, start + 1, size) - start];
      };
      const [x, w] = span(first.x, last.x, this.scene.width);
      const [y, h] = span(first.y, last.y, this.scene.height);
      const pixels = Math.ceil(w / shrink) * Math.ceil(h / shrink);
      if (pixels <= MAX_PIXELS) return { x, y, w, h, shrink };
    }
  }
}
