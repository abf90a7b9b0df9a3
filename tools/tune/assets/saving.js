// The buttons that hand the job over as a file.
import { ask } from "./api.js";
import { byId, html, setText } from "./dom.js";
import { notify } from "./notices.js";

async function download(job, name) {
  const href = URL.createObjectURL(await ask("job", { job, form: "blob" }));
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
  return `Downloaded ${name}`;
}

async function save(job) {
  const { backup } = await ask("save", { job });
  return backup ? `Saved; the old file is now ${backup}` : "Saved";
}

// Returns what to call when the job has changed. `jobFile` is empty if -c named none.
export function offerSaving(job, scene, jobFile) {
  let saved = job.text;
  const attempt = (action) => async () => {
    const { text } = job;
    try {
      setText(byId("saved"), await action(text));
      saved = text;
      notify("saving", "bad", []);
    } catch (error) {
      notify("saving", "bad", [`Not saved: ${error.message}`]);
    }
  };
  // With the scene's stem, it is that scene's job file in the spool.
  const name = `${scene.name.replace(/\.[^.]*$/, "")}.ini`;
  const main = byId(jobFile ? "save" : "download");
  byId("download").onclick = attempt((text) => download(text, name));
  byId("save").onclick = attempt(save);
  setText(byId("save"), `Save ${jobFile}`);
  byId("download").disabled = main.hidden = false;
  main.classList.add("primary");
  addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || event.key !== "s") return;
    event.preventDefault();
    document.activeElement.dispatchEvent(new Event("change")); // takes in a half-typed value
    main.click();
  });
  return () => {
    notify("saving", "bad", []);
    setText(byId("saved"), job.text === saved ? "" : "Not saved yet");
  };
}
