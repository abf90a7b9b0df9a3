// Asks the daemon for its state once a second, and shows it.
import { byId, duration, html, number, pause, setText, showList } from "./dom.js";
import { Plot } from "./plot.js";

const plot = new Plot(byId("plot"));
const name = (text) => html("span", { class: "name" }, text);
const aside = (text) => html("span", { class: "dim" }, text);
const pill = (tone, text) => html("span", { class: `pill ${tone}` }, text);
const line = (...parts) => html("div", { class: "line" }, parts);
const note = (text) => text && html("p", { class: "dim name" }, text);
const megapixelRate = (job) => (job.width * job.height) / 1e6 / job.seconds;

function moment(text) {
  const date = new Date(text);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "short" });
}

function showCounts({ counts, done, failed }) {
  const tiles = [
    [counts.running, "running"],
    [counts.queued, "queued"],
    [counts.waiting, "waiting", "warn"],
    [done.count, "done since the start", "good"],
    [failed.count, "in failed/", "bad"],
  ];
  showList(byId("counts"), tiles, ([count, label, tone]) =>
    html("li", { class: count > 0 && tone }, html("b", {}, number(count)), aside(label)));
}

function runningRow(job) {
  const left = job.seconds_left === null ? "" : ` · ${duration(job.seconds_left)} left`;
  return html("li", {},
    line(name(job.scene), aside(`${Math.floor(job.progress * 100)}%${left}`)),
    html("progress", { value: job.progress, "aria-label": job.scene }));
}

function showQueue(status) {
  const tones = { waiting: "warn", queued: "", unclaimed: "warn" };
  const rows = Object.keys(tones).flatMap((state) => {
    const unlisted = status.counts[state] - status[state].length;
    const jobs = status[state].map((job) => ({ state, ...job }));
    return unlisted ? [...jobs, { state, scene: `and ${number(unlisted)} more` }] : jobs;
  });
  showList(byId("queue"), rows, ({ state, scene, why }) =>
    html("li", {}, line(name(scene), pill(tones[state], state)), note(why)));
}

function failureRow(job) {
  return html("li", {},
    line(name(job.scene), aside(moment(job.finished))),
    html("p", { class: "cause name" }, job.cause),
    note(`gpuenh retry ${job.job}`));
}

function showDevices(status) {
  const state = (device) => (device.failed ? pill("bad", "failed") : pill("good", "in use"));
  const leftOut = status.bad_gpus
    .filter((gpu) => !status.devices.some((device) => device.uuid === gpu.uuid))
    .map((gpu) => ({ name: gpu.uuid, cause: gpu.cause, failed: true }));
  showList(byId("devices"), [...status.devices, ...leftOut].map((device, i) => ({ i, ...device })), (device) =>
    html("li", {}, line(name(device.name), state(device)), note(device.cause ?? device.uuid)));
  setText(byId("device-choice"), status.device_choice);
  byId("device-choice").className = status.fell_back ? "notice warn" : "dim";
}

function picture(job) {
  const absent = html("div", { class: "picture dim" }, "no quicklook");
  if (job.quicklook === false) return absent;
  const source = `quicklook?job=${job.job}`;
  const link = html("a", { class: "picture", href: source }, html("img", {
    src: source,
    alt: `${job.scene}, before and after`,
    onerror: () => link.replaceWith(absent),
  }));
  return link;
}

function resultCard(job) {
  const size = job.bands && `${job.width} × ${job.height} × ${job.bands}`;
  const speedup = job.speedup && `${number(job.speedup, 2)}×`;
  return html("li", {},
    picture(job),
    line(name(job.result), aside(moment(job.finished))),
    note([size, duration(job.seconds), speedup].filter(Boolean).join(" · ")),
    job.warnings.map((text) => html("p", { class: "notice warn name" }, text)));
}

function showHistory(history) {
  const measured = history.filter((job) => job.speedup);
  const rateOnly = history.length > 0 && !measured.length;
  const points = (rateOnly ? history : measured).map((job) => ({
    key: job.job,
    value: rateOnly ? megapixelRate(job) : job.speedup,
    text: `${job.name}: ${rateOnly ? "" : `${number(job.speedup)}× · `}` +
      `${number(megapixelRate(job))} Mpx/s · ${duration(job.seconds)}`,
  }));
  setText(byId("plot-title"), rateOnly ? "Megapixels a second" : "Speed-up over one CPU thread");
  plot.show(points, rateOnly ? "" : "×");
}

function showHealth(tone, word, fault) {
  byId("health").className = `pill ${tone}`;
  setText(byId("health"), word);
  setText(byId("fault"), fault);
  byId("fault").hidden = !fault;
}

const get = (path) => fetch(path, { signal: AbortSignal.timeout(10000) });
let shownResults;

async function showResults(status) {
  const version = `${status.pid} ${status.started} ${status.done.count}`;
  if (version === shownResults) return;
  const history = await (await get("history.json")).json();
  const figures = new Map(history.map((job) => [job.job, job]));
  const results = status.done.latest.map((job) => ({ ...job, ...figures.get(job.job) }));
  showList(byId("recent"), results, resultCard);
  showHistory(history);
  shownResults = version;
}

async function refresh() {
  const [reply, health] = await Promise.all([get("status.json"), get("healthz")]);
  const status = await reply.json();
  if (health.ok) showHealth("good", "Healthy", "");
  else showHealth("bad", "Needs attention", (await health.text()).trim());
  setText(byId("about"), `${status.spool} · started ${moment(status.started)}`);
  showCounts(status);
  showList(byId("running"), status.running, runningRow);
  showQueue(status);
  showList(byId("failures"), status.failed.latest, failureRow);
  showDevices(status);
  await showResults(status);
}

for (;;) {
  const answered = await refresh().then(() => true, () => false);
  if (!answered) showHealth("bad", "No answer", "The daemon does not answer. Still trying.");
  document.querySelector("main").classList.toggle("stale", !answered);
  await pause(1);
}
