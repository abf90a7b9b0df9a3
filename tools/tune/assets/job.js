// The job being tuned. Values are text, as typed: only the server judges them.
import { token } from "./api.js";

const quoted = (value) => (/[;#"']/.test(value) ? `"${value.replaceAll('"', '""')}"` : value);
export const stageName = (step) => step.name.split(":")[0];

function fromServer(given) {
  const part = ({ name, values }) => ({ name, values: Object.fromEntries(values) });
  return { sections: given.sections.map(part), steps: given.steps.map(part) };
}

// Sections and steps are { name, values }, and a step may be `off` or `folded`.
export class Job {
  // A reload keeps the work.
  constructor(given, onChange) {
    Object.assign(this, JSON.parse(sessionStorage.getItem(token)) ?? fromServer(given));
    this.onChange = onChange;
    this.stages = [];
  }

  changed() {
    sessionStorage.setItem(token, JSON.stringify({ sections: this.sections, steps: this.steps }));
    this.onChange();
  }

  // Keys that no preset sets, such as the codec, stay as they are.
  usePreset(preset, all) {
    for (const { name, values } of all.flatMap((each) => each.sections)) {
      for (const [key] of values) delete this.section(name).values[key];
    }
    const { sections, steps } = fromServer(preset);
    for (const { name, values } of sections) Object.assign(this.section(name).values, values);
    this.steps = steps;
    this.changed();
  }

  section(name) {
    return this.sections.find((section) => section.name === name);
  }

  // Undefined while a kernel's file is faulty or gone.
  stageOf(step) {
    return this.stages.find((stage) => stage.name === stageName(step));
  }

  add(stage) {
    let name = stage;
    for (let n = 2; this.steps.some((step) => step.name === name); n++) name = `${stage}:${n}`;
    this.steps.push({ name, values: {} });
    this.changed();
    return this.steps.at(-1);
  }

  remove(step) {
    this.steps.splice(this.steps.indexOf(step), 1);
    this.changed();
  }

  move(step, by) {
    const from = this.steps.indexOf(step);
    if (!this.steps[from + by]) return;
    this.steps.splice(from + by, 0, ...this.steps.splice(from, 1));
    this.changed();
  }

  // With its defaults spelled out, wallis:2 inherits nothing from wallis.
  spelledOut(step) {
    const params = this.stageOf(step)?.params ?? [];
    const pairs = params.map((param) => [param.name, valueOf(step, param)]);
    return { name: step.name, values: Object.fromEntries(pairs) };
  }

  // The lines of the job file, each with the key that it sets.
  lines() {
    const steps = this.steps.filter((step) => !step.off);
    this.section("job").values.pipeline = steps.map((step) => step.name).join(", ") || "none";
    return [...this.sections, ...steps.map((step) => this.spelledOut(step))].flatMap(linesOf);
  }

  get text() {
    return textOf(this.lines());
  }

  // The job that shows the scene as it is read.
  get bareText() {
    const job = { name: "job", values: { pipeline: "none" } };
    return textOf([job, this.section("input")].flatMap(linesOf));
  }
}

export function valueOf({ values }, param) {
  return Object.hasOwn(values, param.name) ? values[param.name] : param.default;
}

function linesOf({ name, values }) {
  const line = ([key, value]) => ({ key: `${name}.${key}`, text: `${key} = ${quoted(value)}` });
  return [{ text: `[${name}]` }, ...Object.entries(values).map(line)];
}

const textOf = (lines) => lines.map((line) => `${line.text}\n`).join("");
