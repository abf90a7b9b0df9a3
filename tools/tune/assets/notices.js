// Errors and warnings, over the scene. An error stays until it is mended.
import { byId, html, showList } from "./dom.js";

const sources = new Map(), dismissed = new Set();

function show() {
  const notices = [...sources.values()].flat().filter(({ text }) => !dismissed.has(text));
  showList(byId("notices"), notices, ({ tone, text }) => {
    const onclick = () => {
      dismissed.add(text);
      show();
      byId("viewport").focus();
    };
    return html("li", { class: `notice ${tone}` },
      html("span", { class: "name" }, text),
      tone === "warn" && html("button", { onclick }, "Dismiss"));
  });
}

// Replaces what `source` said before. The tone is "bad" or "warn".
export function notify(source, tone, texts) {
  sources.set(source, texts.map((text) => ({ tone, text })));
  show();
}
