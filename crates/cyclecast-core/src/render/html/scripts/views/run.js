// What a profile's run spends its cycles on: as a whole, and in the selected function and its loops.

import { ranked } from "../lists.js";
import { bar, card, table } from "../parts.js";
import { lineLink } from "../scene.js";
import { functionName, number, percent, shortName } from "../words.js";

const MAX_LOOPS = 5;

/** @param {Scene} scene @returns {Child} */
export function runCard(scene) {
  const { data, result, function: cost } = scene;
  if (!isOfRun(result)) return false;
  const runs = data.results.map(
    ({ target, frequency }) => frequency && splitRow(`The run on ${target}`, frequency.split),
  );
  const loops = ranked(cost?.loops ?? [], ({ self_cycles }) => self_cycles)
    .filter(({ self_cycles }) => self_cycles > 0)
    .slice(0, MAX_LOOPS)
    .map((loop) => splitRow(["Its loop on lines ", lineLink(scene, loop)], loop.split));
  const own =
    cost && splitRow(`${shortName(functionName(cost), 46)} on ${result.target}`, cost.split);
  /** @type {[Child, string?][]} */
  const columns = [
    ["Of", "name"],
    ["Cycles", "number strong"],
    ["Core", "share"],
    ["Front end", "share"],
    ["Mispredictions", "share"],
    ["Memory", "share"],
  ];
  const rows = [...runs, own, ...loops].filter((row) => row !== undefined);
  const hint = `${number(result.frequency?.instructions ?? 0)} instructions, ${result.frequency?.basis}`;
  return card("Where the time goes", hint, table("Run", columns, rows));
}

/** @param {Result} result */
export function isOfRun({ frequency }) {
  return frequency !== undefined && frequency.basis !== "guessed";
}

/** @param {Child} subject @param {Split} split @returns {Child[]} */
function splitRow(subject, { core, front_end, mispredictions, memory }) {
  const parts = [core, front_end, mispredictions, memory];
  const total = parts.reduce((sum, part) => sum + part);
  const shares = parts.map((part) => part / (total || 1));
  return [subject, number(total), ...shares.map((share) => [bar(share, "hot"), percent(share)])];
}
