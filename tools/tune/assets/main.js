// Puts the page together, and watches the server for progress and for changed kernels.
import { ask } from "./api.js";
import { Bands } from "./bands.js";
import { Camera } from "./camera.js";
import { control } from "./controls.js";
import { byId, duration, pause, printable, setText } from "./dom.js";
import { showHistogram } from "./histogram.js";
import { Job } from "./job.js";
import { notify } from "./notices.js";
import { Overview } from "./overview.js";
import { Pipeline } from "./pipeline.js";
import { offerPresets } from "./presets.js";
import { Preview } from "./preview.js";
import { Probe } from "./probe.js";
import { offerSaving } from "./saving.js";
import { Viewport } from "./viewport.js";

const [given, catalog] = await Promise.all([ask("scene"), ask("stages")]).catch((error) => {
  notify("server", "bad", [error.message]);
  throw error;
});
const { scene } = given;
let revision, started = false, frame = 0;

const job = new Job(given.job, () => {
  showUnsaved();
  update();
});
const pipeline = new Pipeline(job);
const bands = new Bands(scene, update);
const camera = new Camera(scene, update);
const preview = new Preview(scene, showPreview);
const probe = new Probe(scene, bands, preview);
const overview = new Overview(camera);
const viewport = new Viewport(camera, preview, (place) => probe.point(place));

function currentRequest() {
  return { view: camera.view, bands: bands.shown, job: job.text, bareJob: job.bareText, revision };
}

function update() {
  if (started) preview.want(currentRequest());
  byId("viewport").setAttribute("aria-busy", !started || preview.busy);
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    viewport.draw();
    overview.draw(preview.backdrop);
  });
}

function showError(error) {
  notify("job", "bad", error?.status ? [error.message] : []);
  byId("viewport").classList.toggle("outdated", Boolean(error));
  for (const input of document.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
  const key = error && !preview.busy && job.lines()[error.line - 1]?.key;
  if (key) byId(key)?.setAttribute("aria-invalid", true);
}

function showPreview() {
  showError(preview.error);
  if (!preview.busy) byId("progress").hidden = true;
  if (preview.after) {
    notify("warnings", "warn", [...given.warnings, ...preview.warnings]);
    showHistogram("histogram-before", "before", preview.before);
    showHistogram("histogram-after", `after, ${preview.outType}`, preview.after);
    setText(byId("took"), duration(preview.seconds));
    bands.allow(preview.outBands);
  }
  probe.show();
  update();
}

function showSettings() {
  byId("settings").replaceChildren(...given.settings.map(({ section, param }) =>
    control(job, job.section(section), param, `${section}.${param.name}`)));
}

function takeCatalog({ stages, faults, revision: latest }) {
  job.stages = stages;
  revision = latest;
  notify("kernels", "bad", faults);
  pipeline.show();
  update();
}

async function checkServer() {
  const waited = !started || preview.busy;
  const poll = await ask("poll");
  byId("progress").value = poll.progress;
  byId("progress").hidden = !waited || (started && !preview.busy);
  if (poll.revision !== revision) takeCatalog(await ask("stages"));
  if (preview.error?.status === 0 && !preview.busy) preview.retry();
}

document.title = `${printable(scene.name)} · gpuenh tune`;
setText(byId("name"), scene.name);
const devices = [...new Set(given.devices.map((device) => device.name))].join(", ");
setText(byId("about"),
  `${scene.width} × ${scene.height} × ${scene.bands.length} · ${scene.type} · ${devices}`);
showSettings();
offerPresets(given.presets, (preset) => {
  job.usePreset(preset, given.presets.map((each) => each.job));
  showSettings();
  pipeline.showSteps();
});
takeCatalog(catalog);
const showUnsaved = offerSaving(job, scene, given.jobFile);

// The backdrop goes first, so that no move can cancel the decoding of the scene. If it fails, so
// does the view, which says why.
preview.fetchBackdrop(currentRequest()).catch(() => {}).then(() => {
  started = true;
  update();
});

for (;;) {
  await pause(0.4);
  notify("server", "bad", await checkServer().then(() => [], (error) => [error.message]));
}
