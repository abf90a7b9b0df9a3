// The list of the job's stages, and the menu that adds one.
import { control } from "./controls.js";
import { byId, html, setText } from "./dom.js";

export class Pipeline {
  constructor(job) {
    this.job = job;
    byId("stage").onchange = () => this.describeChoice();
    byId("add").onclick = () => this.showSteps(`${job.add(byId("stage").value).name}-fold`);
  }

  show() {
    const menu = byId("stage"), chosen = menu.value;
    const groups = [["Built in", false], ["Your kernels", true]].map(([label, own]) => {
      const stages = this.job.stages.filter((stage) => stage.own === own);
      return html("optgroup", { label }, stages.map((stage) => html("option", {}, stage.name)));
    });
    menu.replaceChildren(...groups.filter((group) => group.children.length));
    if (this.job.stages.some((stage) => stage.name === chosen)) menu.value = chosen;
    this.describeChoice();
    this.showSteps();
  }

  describeChoice() {
    const stage = this.job.stages.find(({ name }) => name === byId("stage").value);
    setText(byId("stage-help"), stage.summary);
  }

  // The cards are made anew, so the focus is handed on by ID.
  showSteps(focus = document.activeElement.id) {
    byId("steps").replaceChildren(...this.job.steps.map((step) => this.card(step)));
    if (focus) (byId(focus) ?? byId("stage")).focus();
  }

  header(step) {
    const { job } = this;
    const then = (action) => () => {
      action();
      this.showSteps();
    };
    const assign = (change) => then(() => {
      Object.assign(step, change);
      job.changed();
    });
    // A button that is truly disabled would lose the focus.
    const button = (id, sign, title, onclick, idle = false) => html("button", {
      id: `${step.name}-${id}`, title, "aria-label": title, "aria-disabled": `${idle}`, onclick,
    }, sign);
    return html("header", { class: "row" },
      html("input", {
        id: `${step.name}-use`,
        type: "checkbox",
        title: `Use ${step.name}`,
        checked: !step.off,
        onchange: assign({ off: !step.off }),
      }),
      html("h3", {}, html("button", {
        id: `${step.name}-fold`,
        "aria-expanded": `${!step.folded}`,
        onclick: assign({ folded: !step.folded }),
      }, step.name)),
      button("reset", "↺", `Reset ${step.name}`, assign({ values: {} })),
      button("up", "↑", `Run ${step.name} earlier`, then(() => job.move(step, -1)),
        step === job.steps[0]),
      button("down", "↓", `Run ${step.name} later`, then(() => job.move(step, 1)),
        step === job.steps.at(-1)),
      button("remove", "×", `Remove ${step.name}`, then(() => job.remove(step))));
  }

  card(step) {
    const stage = this.job.stageOf(step);
    return html("li", { class: step.off ? "card off" : "card" },
      this.header(step),
      html("p", { class: "help" }, stage?.summary ?? "Its kernel file is faulty or gone."),
      html("div",
        { class: "controls", role: "group", "aria-label": step.name, hidden: step.folded },
        stage?.params.map((param) => control(this.job, step, param))));
  }
}
