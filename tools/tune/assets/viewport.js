// Draws the scene on both sides of the divider, and turns pointer and keys into camera moves.
import { clamp } from "./camera.js";
import { byId, number, setText } from "./dom.js";

// Calls `move` as a pointer is dragged from `element`, with the event before it.
export function onDrag(element, move) {
  let last;
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    move(event, (last = event));
  });
  element.addEventListener("pointermove", (event) => {
    if (event.pointerId !== last?.pointerId || !element.hasPointerCapture(event.pointerId)) return;
    move(event, last);
    last = event;
  });
}

function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

function chequer(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 16, height: 16 });
  const pen = tile.getContext("2d");
  pen.fillStyle = "#1b2026";
  pen.fillRect(0, 0, 16, 16);
  pen.fillStyle = "#272e36";
  pen.fillRect(0, 0, 8, 8);
  pen.fillRect(8, 8, 8, 8);
  return context.createPattern(tile, "repeat");
}

export class Viewport {
  // `onPoint` gets the place in the scene whose values should be shown.
  constructor(camera, preview, onPoint) {
    Object.assign(this, { camera, preview, onPoint });
    this.element = byId("viewport");
    this.canvas = byId("scene");
    this.context = this.canvas.getContext("2d");
    this.nodata = chequer(this.context);
    this.bindPointer();
    this.bindKeys();
    this.bindDivider();
    this.resize();
    new ResizeObserver(() => this.resize()).observe(this.element);
  }

  resize() {
    const { clientWidth, clientHeight } = this.element;
    const pixels = (size) => Math.max(Math.round(size * devicePixelRatio), 1);
    this.camera.resize(pixels(clientWidth), pixels(clientHeight));
  }

  placeOf(event) {
    const box = this.element.getBoundingClientRect();
    return {
      x: (event.clientX - box.left) * devicePixelRatio,
      y: (event.clientY - box.top) * devicePixelRatio,
    };
  }

  bindPointer() {
    const { camera, element } = this;
    onDrag(element, (event, last) => {
      const from = this.placeOf(last), to = this.placeOf(event);
      camera.pan(from.x - to.x, from.y - to.y);
    });
    element.onpointermove = (event) => this.onPoint(camera.toScene(this.placeOf(event)));
    element.ondblclick = (event) => camera.zoomTo(2 * camera.scale, this.placeOf(event));
    element.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 40);
      camera.zoomTo(camera.scale * 2 ** (-clamp(pixels, -240, 240) / 240), this.placeOf(event));
    }, { passive: false });
  }

  bindKeys() {
    const { camera } = this;
    const pan = (dx, dy) => (event) => {
      const stride = event.shiftKey ? camera.scale : Math.min(camera.width, camera.height) / 8;
      camera.pan(dx * stride, dy * stride);
    };
    byId("zoom-in").onclick = () => camera.step(1);
    byId("zoom-out").onclick = () => camera.step(-1);
    byId("fit").onclick = () => camera.fit();
    byId("actual").onclick = () => camera.zoomTo(1);
    onKeys(this.element, {
      ArrowLeft: pan(-1, 0),
      ArrowRight: pan(1, 0),
      ArrowUp: pan(0, -1),
      ArrowDown: pan(0, 1),
      "+": byId("zoom-in").onclick,
      "=": byId("zoom-in").onclick,
      "-": byId("zoom-out").onclick,
      0: byId("fit").onclick,
      1: byId("actual").onclick,
    });
    this.element.addEventListener("keydown", () => this.onPoint(camera));
  }

  bindDivider() {
    const divider = byId("divider");
    const place = (share) => {
      this.split = clamp(share, 0, 1);
      divider.style.left = `${100 * this.split}%`;
      divider.setAttribute("aria-valuenow", Math.round(100 * this.split));
      this.draw();
    };
    onDrag(divider, (event, last) => {
      place(this.split + (event.clientX - last.clientX) / this.element.clientWidth);
    });
    onKeys(divider, {
      ArrowLeft: () => place(this.split - 0.05),
      ArrowRight: () => place(this.split + 0.05),
      Home: () => place(0),
      End: () => place(1),
    });
    place(0.5);
  }

  paint(picture, opacity) {
    if (!picture) return;
    const { context, camera } = this, place = camera.toScreen(picture.rect);
    const zoom = camera.scale * picture.shrink;
    context.fillRect(...place);
    // Single pixels are squares, but for a small and uneven zoom, where they would differ in size.
    context.imageSmoothingEnabled = picture.shrink > 1 || (zoom < 3 && !Number.isInteger(zoom));
    context.globalAlpha = opacity;
    context.drawImage(picture.canvas, ...place);
    context.globalAlpha = 1;
  }

  draw() {
    const { context, camera, canvas, preview } = this, { width, height, scene } = camera;
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
    }
    context.clearRect(0, 0, width, height);
    context.fillStyle = this.nodata;
    const edge = Math.round(this.split * width);
    const whole = camera.toScreen({ x: 0, y: 0, w: scene.width, h: scene.height });
    const sides = [[0, edge, preview.before, 1], [edge, width, preview.after, 0.4]];
    for (const [from, to, picture, backdropOpacity] of sides) {
      context.save();
      for (const rect of [[from, 0, to - from, height], whole]) {
        context.beginPath();
        context.rect(...rect);
        context.clip();
      }
      this.paint(preview.backdrop, backdropOpacity);
      this.paint(picture, 1);
      context.restore();
    }
    setText(byId("zoom"), `${number(100 * camera.scale)}%`);
  }
}
