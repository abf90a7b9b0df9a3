// The shades of a picture, from each band's black to its white.
import { channelsOf } from "./api.js";
import { byId, html, number, svg } from "./dom.js";
import { BINS } from "./picture.js";

// One figure if the bands agree, and else their span.
function endOf(ranges, side) {
  const ends = ranges.map((range) => range[side]);
  return [...new Set([Math.min(...ends), Math.max(...ends)].map((end) => number(end)))].join("–");
}

export function showHistogram(id, title, { counts, ranges }) {
  // Clipped samples pile up in the end bins, and would flatten the rest.
  const most = Math.max(1, ...counts.flatMap((bins) => [...bins.subarray(1, -1)]));
  const shapes = channelsOf(counts).map((channel, band) => {
    const outline = [...counts[band]].map((count, i) => `${i},${100 - (95 * count) / most}`);
    return svg("polygon", { class: channel, points: `0,100 ${outline.join(" ")} ${BINS - 1},100` });
  });
  const viewBox = `0 0 ${BINS - 1} 100`;
  byId(id).replaceChildren(
    svg("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": "true" }, shapes),
    html("figcaption", { class: "help" },
      html("span", { title: "Shown as black" }, endOf(ranges, 0)),
      html("b", {}, title),
      html("span", { title: "Shown as white" }, endOf(ranges, 1))));
}
