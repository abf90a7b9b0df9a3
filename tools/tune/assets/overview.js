// The whole scene in small, with a frame around the part in view. Dragging moves that.
import { byId } from "./dom.js";
import { onDrag } from "./viewport.js";

export class Overview {
  constructor(camera) {
    this.camera = camera;
    this.canvas = byId("overview");
    onDrag(this.canvas, (event) => {
      const { scale, left, top } = this.layout();
      camera.moveTo((event.offsetX - left) / scale, (event.offsetY - top) / scale);
    });
  }

  layout() {
    const { clientWidth, clientHeight } = this.canvas, { width, height } = this.camera.scene;
    const scale = Math.min(clientWidth / width, clientHeight / height);
    const left = (clientWidth - scale * width) / 2, top = (clientHeight - scale * height) / 2;
    return { scale, left, top };
  }

  draw(picture) {
    const { canvas } = this, context = canvas.getContext("2d");
    const { scale, left, top } = this.layout();
    const place = ({ x, y, w, h }) => [left + x * scale, top + y * scale, w * scale, h * scale];
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingQuality = "high";
    if (picture) context.drawImage(picture.canvas, ...place(picture.rect));
    for (const [strokeStyle, lineWidth] of [["#000a", 4], ["#fff", 1.5]]) {
      Object.assign(context, { strokeStyle, lineWidth }).strokeRect(...place(this.camera.view));
    }
  }
}
