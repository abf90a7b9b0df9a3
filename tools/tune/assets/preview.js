// Keeps the pictures up with the job and the camera, asking for as little as will do.
import { askPicture, bandQuery } from "./api.js";
import { Picture } from "./picture.js";

// A newer request makes the server drop an older one. A quick one is let finish first, or else a
// moving slider would show nothing until it stopped.
const GRACE_MS = 250;
const BACKDROP_SIDE = 1024;

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

// A request is { view, bands, job, bareJob, revision }.
export class Preview {
  constructor(scene, onChange) {
    Object.assign(this, { scene, onChange });
  }

  get busy() {
    return this.request !== this.answered;
  }

  want(request) {
    if (same(request, this.request)) return;
    this.request = request;
    this.advance();
  }

  retry() {
    this.answered = undefined;
    this.advance();
  }

  advance() {
    clearTimeout(this.timer);
    if (!this.busy) return;
    const wait = this.inFlight ? this.inFlight.began + GRACE_MS - performance.now() : 0;
    if (wait > 0) this.timer = setTimeout(() => this.advance(), wait);
    else this.send(this.request);
  }

  async send(request, patient = false) {
    const sent = (this.inFlight = { began: performance.now() });
    const source = [request.view, request.bands, request.bareJob];
    const query = { ...request.view, ...bandQuery(request.bands) };
    if (!same(source, this.source)) query.before = 1;
    if (patient) query.patient = 1;
    const reply = await askPicture("view", query, request.job).catch((error) => ({ error }));
    if (sent !== this.inFlight) return;
    // Only another tab can have superseded the latest request; waiting keeps the two from fighting.
    if (reply.error?.superseded) return this.send(this.request, true);

    this.inFlight = null;
    this.answered = request;
    this.error = reply.error;
    if (!reply.error) {
      if (query.before) this.before = new Picture(reply, "before", request.view);
      this.after = new Picture(reply, "after", request.view);
      const { outBands, outType, warnings } = reply;
      const seconds = (performance.now() - sent.began) / 1000;
      Object.assign(this, { source, outBands, outType, warnings, seconds });
    }
    this.advance();
    this.onChange();
    // One that fails is asked for again after the next view.
    if (!this.busy && !this.error) this.fetchBackdrop(request).catch(() => {});
  }

  // The whole scene without stages, for the overview and to fill in while panning.
  async fetchBackdrop({ bands, bareJob }) {
    if (same([bands, bareJob], this.backdropSource)) return;
    const { width: w, height: h } = this.scene;
    const shrink = 2 ** Math.max(Math.ceil(Math.log2(Math.max(w, h) / BACKDROP_SIDE)), 0);
    const view = { x: 0, y: 0, w, h, shrink };
    const query = { ...view, ...bandQuery(bands), before: 1, masked: 1, patient: 1 };
    this.backdrop = new Picture(await askPicture("view", query, bareJob), "before", view);
    this.backdropSource = [bands, bareJob];
    this.onChange();
  }
}
