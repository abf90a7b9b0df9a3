// The menu that starts the job anew from a preset.
import { byId, html } from "./dom.js";

export function offerPresets(presets, onChoice) {
  const menu = byId("preset");
  menu.append(...presets.map(({ name, summary }) => html("option", { title: summary }, name)));
  byId("apply").onclick = () => onChoice(presets[menu.selectedIndex].job);
  menu.onchange = () => byId("preset-help").replaceChildren(presets[menu.selectedIndex].summary);
  menu.onchange();
}
