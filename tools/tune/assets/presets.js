// The menu that starts the job anew from a preset.
import { byId, html } from "./dom.js";
import { notify } from "./notices.js";

export function offerPresets(presets, onChoice) {
  const menu = byId("preset");
  menu.append(...presets.map(({ name, summary }) => html("option", { title: summary }, name)));
  byId("apply").onclick = () => {
    const { name, job, picksBands } = presets[menu.selectedIndex];
    notify("preset", "warn", picksBands ? [`${name} also picks the true-colour bands, which is ` +
      `done when tune starts. For that, start it with --preset ${name}.`] : []);
    onChoice(job);
  };
  menu.onchange = () => byId("preset-help").replaceChildren(presets[menu.selectedIndex].summary);
  menu.onchange();
}
