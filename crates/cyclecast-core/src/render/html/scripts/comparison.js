// The gate's verdict, and each change before and after.

import { h } from "./dom.js";
import { commonSubsequence } from "./lists.js";
import { aside, assembly, bar, card, pager, prose, table } from "./parts.js";
import { brief, number, placeName, span } from "./words.js";

/** A version's `code` ends here. */
const MAX_LISTED = 100;

/** @param {ComparisonData} data */
export function comparisonPage({ comparison, comment }) {
  const { verdict, changes } = comparison;
  const warnings = [...comment.remarks, ...(comparison.warnings ?? [])];
  const cautions = pager("warnings", warnings, 5, (shown) =>
    shown.map((text) => h("p", {}, prose(text))),
  );
  return [
    h(
      "section",
      `card gate ${verdict}`,
      h("strong", {}, verdict),
      h("p", {}, prose(comment.summary)),
    ),
    comment.totals.shown.length > 0 && totalsCard(comment),
    comment.functions.length > 0 && functionsCard(comment),
    warnings.length > 0 && h("section", "card warnings", cautions),
    pager("changes", changes, 3, (shown) => shown.map(changeCard)),
  ];
}

/** @param {GateComment} comment */
function totalsCard({ totals: { shown, left_out }, evidence }) {
  const rows = shown.map(({ subject, target, change, limit, cycles, fails }) => [
    subject,
    target,
    fails ? h("span", "badge error", `${change}: fails`) : change,
    limit,
    cycles,
  ]);
  return card(
    "Cycles",
    evidence,
    table("Totals", [["Of"], ["CPU"], ["Change"], ["Limit"], ["Cycles"]], rows),
    left_out > 0 && h("p", "hint", `And ${left_out} more, which the format json lists.`),
  );
}

/** @param {GateComment} comment */
function functionsCard({ explained, functions }) {
  const rows = functions.map((row) => [h("code", {}, row.function), row.change, row.cause]);
  const columns = /** @type {[string][]} */ ([["Function"], ["Adds"], ["Cause"]]);
  return card("What accounts for it", explained, table("Functions", columns, rows));
}

/** @param {Change} change */
function changeCard(change) {
  const { kind, fails, change_percent: growth, before, after, note } = change;
  const signed =
    growth !== undefined && `${growth < 0 ? "−" : "+"}${Math.abs(growth).toFixed(1)}% `;
  const weight = fails ? ": fails" : ": advice";
  const badge = h("span", `badge ${fails ? "error" : kind}`, signed, kind, weight);
  return card(
    [h("code", {}, change.function), badge],
    `${change.part} on ${change.target}`,
    note && h("p", {}, note),
    h(
      "div",
      "verdicts",
      before && side(change, "Before", before),
      after && side(change, "After", after),
    ),
  );
}

/** @param {Change} change @param {string} title @param {Version} version */
function side({ before, after, unit, kind, fails }, title, version) {
  const { cycles, cycles_per_iteration, work, bottleneck, code } = version;
  const most = Math.max(before?.cycles ?? 0, after?.cycles ?? 0);
  const stress = version === after && before ? (kind === "faster" ? "good" : "hot") : "";
  const other = (version === after ? before : after)?.code;
  const shared = commonSubsequence(code ?? [], other ?? code ?? []);
  const lines = code?.map((text, at) => h("div", shared.has(at) ? "" : "changed", assembly(text)));
  return h(
    "article",
    "verdict",
    h(
      "h3",
      {},
      title,
      h("span", "hint", version.source ? placeName(version.source) : `lines ${span(version)}`),
    ),
    h("p", "figure", h("strong", {}, number(cycles)), ` cycles per ${unit}`),
    kind !== "incomparable" && bar(cycles / most, stress),
    work !== 1 &&
      h(
        "p",
        "hint",
        `Each iteration does the work of ${brief(work)}, in ${number(cycles_per_iteration)} cycles.`,
      ),
    h("p", "sentence", bottleneck),
    lines &&
      h(
        "details",
        { open: fails && lines.length <= 24 },
        h("summary", {}, other ? "Code, shaded where it differs" : "Code"),
        h("div", "excerpt", lines),
        lines.length >= MAX_LISTED && aside(`Only the first ${MAX_LISTED} instructions are shown.`),
      ),
  );
}
