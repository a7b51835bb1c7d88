// What is slow and why: one region on every CPU, then all regions and functions by cost.

import { h } from "../dom.js";
import { ranked } from "../lists.js";
import { bar, card, pager, prose, table } from "../parts.js";
import { functionOn, lineLink, noRegion, regionOn } from "../scene.js";
import { spans } from "../selection.js";
import { functionName, number, percent, rate, regionTitle, shortName, speed } from "../words.js";
import { isOfRun, runCard } from "./run.js";
import { spotlight } from "./spotlight.js";

/** @param {Scene} scene */
export function overviewView(scene) {
  const { remarks, regions, functions, results } = scene.data;
  const { region, result } = scene;
  const grave = remarks.filter(({ severity }) => severity !== "note");
  // Only a warning about the selected code stands above its figures.
  const { near = [], far = [] } = Object.groupBy(grave, ({ line, targets }) =>
    region && spans(region, line) && targets.includes(result.target) ? "near" : "far",
  );
  const notes = remarks.filter(({ severity }) => severity === "note");
  const models = results.filter(({ model_summary }) => model_summary);
  const scheduled = results.filter(({ schedule_summary }) => schedule_summary);
  return [
    runCard(scene),
    near.length > 0 && h("section", "card warnings", remarkList(scene, "near", near, 3)),
    region ? spotlight(scene, region) : regions.length > 0 && noRegion(scene),
    far.length > 0 && h("section", "card warnings", remarkList(scene, "far", far, 3)),
    regions.length > 1 && regionTable(scene),
    (functions.length > 1 || (functions.length > 0 && !regions.length)) && functionTable(scene),
    scheduled.length > 0 &&
      card(
        h("a", { href: scene.href({ view: "schedule" }) }, "Schedule"),
        "",
        scheduled.map(({ target, schedule_summary }) => remarkOn(target, schedule_summary)),
      ),
    notes.length + models.length > 0 &&
      card(
        "Notes",
        `${isOfRun(result) ? "A region's figures" : "Figures"} hold with all memory in the first-level cache and all branches predicted.`,
        remarkList(scene, "notes", notes, 10),
        models.map(({ target, model_summary }) => remarkOn(target, model_summary)),
      ),
  ];
}

/** @param {string} target @param {string | null} sentence */
function remarkOn(target, sentence) {
  return h("p", {}, h("b", {}, target), ": ", prose(sentence ?? ""));
}

/** @param {Scene} scene @param {string} name @param {ReportData["remarks"]} remarks @param {number} first */
function remarkList(scene, name, remarks, first) {
  const { results } = scene.data;
  return pager(name, remarks, first, (shown) =>
    shown.map(({ severity, line, message, targets }) => {
      const own = targets.includes(scene.result.target) ? scene.result.target : targets[0];
      const cpu = results.findIndex(({ target }) => target === own);
      return h(
        "p",
        {},
        h("span", `badge ${severity}`, severity),
        line > 0 && [" line ", lineLink(scene, line, cpu)],
        targets.length < results.length &&
          !targets.every((target) => message.includes(target)) &&
          ` on ${targets.join(", ")}`,
        ": ",
        prose(message),
      );
    }),
  );
}

/** @param {Scene} scene */
function regionTable(scene) {
  const { data, place } = scene;
  /** @param {Row} row */
  const cells = (row) => {
    const cpu = cpuFor(scene, row);
    const all = data.results.map((_, each) => regionOn(data, row, each));
    const region = /** @type {Region} */ (all[cpu]);
    const title = regionTitle(region);
    const perElement = all.some((it) => it?.elements_per_iteration);
    const figures = all.map((it) => {
      const isOdd = perElement && !it?.elements_per_iteration;
      return it && [rate(speed(it).cycles), isOdd && h("span", "hint", " per iteration")];
    });
    const isCurrent = row.parts[place.cpu].includes(place.region);
    const link = { href: scene.href({ region: row.parts[cpu][0], cpu }), title };
    return [
      h("a", { ...link, "aria-current": isCurrent && "true" }, shortName(title, 46)),
      lineLink(scene, region, cpu),
      ...sideBySide(scene, row, figures),
      perElement ? "per element" : "per iteration",
      h("td", { class: "why", title: region.bottleneck }, prose(region.bottleneck)),
    ];
  };
  /** @type {[Child, string?][]} */
  const columns = [
    ["Region", "name"],
    ["Lines", "number"],
    ...cpuColumns(scene),
    ["", "hint"],
    ["Bottleneck", "why"],
  ];
  const body = pager("regions", byOwnShare(scene, data.regions), 8, (rows) =>
    table("Regions", columns, rows.map(cells)),
  );
  const title = `${data.functions.length > 0 ? "Hottest" : "Slowest"} loops and regions`;
  return card(title, "Cycles", body);
}

/** @param {Scene} scene */
function functionTable(scene) {
  const { data, place } = scene;
  /** @param {Row} row */
  const cells = (row) => {
    const cpu = cpuFor(scene, row);
    const all = data.results.map((_, each) => functionOn(data, row, each));
    const cost = /** @type {FunctionCost} */ (all[cpu]);
    const title = functionName(cost);
    const href = scene.href({
      view: scene.listing ? "flow" : "",
      function: row.parts[cpu][0],
      cpu,
    });
    const isCurrent = row.parts[place.cpu].includes(place.function);
    const figures = all.map((it) => it && number(it.self_cycles_per_call));
    return [
      h("a", { href, title, "aria-current": isCurrent && "true" }, shortName(title, 46)),
      number(cost.frequency),
      cost.basis,
      ...sideBySide(scene, row, figures),
    ];
  };
  /** @type {[Child, string?][]} */
  const columns = [["Function", "name"], ["Calls", "number"], ["", "hint"], ...cpuColumns(scene)];
  const body = pager("functions", byOwnShare(scene, data.functions), 8, (rows) =>
    table("Functions", columns, rows.map(cells)),
  );
  return card("Hottest functions", "Own cycles per call", body);
}

/** @param {Scene} scene @param {Row[]} rows */
function byOwnShare({ place }, rows) {
  return ranked(rows, ({ shares }) => shares[place.cpu] ?? 0);
}

/** The selected CPU, or else one whose code has the row. @param {Scene} scene @param {Row} row */
function cpuFor({ place }, { parts }) {
  return parts[place.cpu].length > 0 ? place.cpu : parts.findIndex((it) => it.length > 0);
}

/** @param {Scene} scene @returns {[Child, string?][]} */
function cpuColumns({ data: { results, functions }, result }) {
  const titles = results.map(
    ({ target }) => /** @type {[Child, string]} */ ([target, "number strong"]),
  );
  return [[functions.length > 0 && `Share on ${result.target}`, "share"], ...titles];
}

/** @param {Scene} scene @param {Row} row @param {Child[]} figures By CPU. */
function sideBySide({ place }, { shares }, figures) {
  const share = shares[place.cpu];
  return [
    share !== null && [bar(share, "hot"), percent(share)],
    ...figures.map((figure) => figure ?? "–"),
  ];
}
