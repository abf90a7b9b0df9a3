// Turns the server's planes of shades into something to draw, and counts them.

export const BINS = 64;

export class Picture {
  // `which` is "before" or "after". A reply ends with `after`, and may start with `before`.
  constructor(reply, which, view) {
    const { width, height } = reply, pixels = width * height;
    this.ranges = reply.ranges[which];
    const bands = this.ranges.length, size = bands * pixels + Math.ceil(pixels / 8);
    const bytes = which === "before" ? reply.bytes.subarray(0, size) : reply.bytes.subarray(-size);
    const plane = (band) => bytes.subarray(Math.min(band, bands - 1) * pixels);
    const [red, green, blue] = [0, 1, 2].map(plane), holes = bytes.subarray(bands * pixels);

    const image = new ImageData(width, height), rgba = image.data;
    const counts = [0, 1, 2].map(() => new Uint32Array(BINS)), [reds, greens, blues] = counts;
    for (let i = 0; i < pixels; i++) {
      if ((holes[i >> 3] >> (i & 7)) & 1) continue;
      reds[((rgba[4 * i] = red[i]) * BINS) >> 8]++;
      greens[((rgba[4 * i + 1] = green[i]) * BINS) >> 8]++;
      blues[((rgba[4 * i + 2] = blue[i]) * BINS) >> 8]++;
      rgba[4 * i + 3] = 255;
    }
    this.counts = counts.slice(0, bands);
    this.canvas = Object.assign(document.createElement("canvas"), { width, height });
    this.canvas.getContext("2d").putImageData(image, 0, 0);
    this.shrink = view.shrink;
    this.rect = { x: view.x, y: view.y, w: width * view.shrink, h: height * view.shrink };
  }
}
