// The choice of bands to look at. It is no part of the job.
import { channelsOf } from "./api.js";
import { byId, html } from "./dom.js";

export class Bands {
  constructor(scene, onChange) {
    Object.assign(this, { onChange, names: scene.bands, count: scene.bands.length });
    const fallback = [0, 1, 2].map((band) => Math.min(band, this.count - 1));
    this.choice = new Set(scene.rgb).size === 3 ? [...scene.rgb] : fallback;
    byId("colour").checked = this.count >= 3;
    byId("colour").onchange = () => {
      this.show();
      onChange();
    };
    this.show();
  }

  // One or three, from 0.
  get shown() {
    return this.choice.slice(0, byId("colour").checked ? 3 : 1);
  }

  nameOf(band) {
    return `${band + 1} ${this.names[band] ?? ""}`.trim();
  }

  // A kernel may put out more bands than the scene has.
  allow(outBands) {
    const count = Math.max(outBands, this.names.length);
    if (count === this.count) return;
    this.count = count;
    this.choice = this.choice.map((band) => Math.min(band, count - 1));
    this.show();
    this.onChange();
  }

  show() {
    byId("bands").replaceChildren(...channelsOf(this.shown).map((channel, i) => {
      const onchange = (event) => {
        this.choice[i] = event.target.selectedIndex;
        this.onChange();
      };
      const options = Array.from({ length: this.count }, (_, band) =>
        html("option", { selected: band === this.choice[i] }, this.nameOf(band)));
      const label = `Band shown as ${channel}`;
      return html("select", { class: channel, title: label, onchange }, options);
    }));
  }
}
