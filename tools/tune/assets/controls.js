// Makes the control for one row of a parameter table.
import { html } from "./dom.js";
import { valueOf } from "./job.js";
import { scaleOf, stopNear } from "./stops.js";

// Each widget is { element, show(text) }, and calls set(text) when it is used.

function menu(param, attributes, set) {
  const element = html("select", { ...attributes, onchange: () => set(element.value) },
    param.words.map((word) => html("option", {}, word)));
  return { element, show: (text) => (element.value = text) };
}

function tick(param, attributes, set) {
  const onchange = () => set(element.checked ? "yes" : "no");
  const element = html("input", { ...attributes, type: "checkbox", onchange });
  return { element, show: (text) => (element.checked = /^(yes|true|on|1)$/i.test(text)) };
}

function field(param, attributes, set) {
  const element = html("input", {
    ...attributes,
    type: "text",
    spellcheck: "false",
    autocomplete: "off",
    title: `Allowed: ${param.allowed}`,
    onchange: () => set(element.value.trim() || param.default),
  });
  return { element, show: (text) => (element.value = text) };
}

function keyword(word, id, set) {
  const element = html("button", { id: `${id}-${word}`, onclick: () => set(word) }, word);
  return { element, show: (text) => element.setAttribute("aria-pressed", text === word) };
}

function slider(scale, id, set) {
  const element = html("input", {
    id: `${id}-slider`,
    type: "range",
    max: scale.stops.length - 1,
    value: 0,
    "aria-labelledby": `${id}-label`,
    "aria-describedby": `${id}-help`,
    oninput: () => set(scale.stops[element.value] + scale.suffix),
  });
  function show(text) {
    const index = stopNear(scale, text);
    if (index >= 0) element.value = index;
    element.classList.toggle("idle", index < 0);
    element.setAttribute("aria-valuetext", text);
  }
  return { element, show };
}

// `owner` is a step or a section of the job. The main input's ID is SECTION.KEY.
export function control(job, owner, param, title = param.name) {
  const id = `${owner.name}.${param.name}`;
  const show = () => widgets.forEach((widget) => widget.show(valueOf(owner, param)));
  function set(text) {
    owner.values[param.name] = text;
    show();
    job.changed();
  }
  const make = { choice: menu, bool: tick }[param.type] ?? field;
  const scale = scaleOf(param);
  const inline = [
    ...(make === field ? param.words.map((word) => keyword(word, id, set)) : []),
    make(param, { id, "aria-describedby": `${id}-help` }, set),
  ];
  const track = scale && slider(scale, id, set);
  const widgets = track ? [...inline, track] : inline;
  show();
  const unit = param.unit && html("span", { class: "help" }, ` ${param.unit}`);
  return html("div", { class: track ? "control sliding" : "control" },
    html("div", { class: "row" },
      html("label", { id: `${id}-label`, for: id }, title, unit),
      inline.map((widget) => widget.element)),
    track?.element,
    html("p", { id: `${id}-help`, class: "help" }, param.help));
}
