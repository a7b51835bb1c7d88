// What to analyse: the code, the CPUs and the options. They last as long as the browser's tab.

import { h } from "../../../../crates/cyclecast-core/src/render/html/scripts/dom.js";
import { stored } from "../../../../crates/cyclecast-core/src/render/html/scripts/parts.js";
import { attachments } from "./attachments.js";
import { cpuPicker } from "./cpus.js";
import { editor } from "./editor.js";
import { detectLanguage } from "./languages.js";

/** A larger file is sent as it is, since a text area would crawl. */
const MAX_EDITED_BYTES = 1e6;

/** @typedef {{source: string | File, targets: string[], settings: Record<string, string>}} Draft */

/** @param {string} name @param {Record<string, string>} titles By value; the default is "". */
function choice(name, titles) {
  const options = Object.entries(titles).map(([value, title]) =>
    h("option", { value, selected: !value }, title),
  );
  return h("select", { name, id: name, autocomplete: "off" }, options);
}

/** @param {string} title @param {HTMLElement} control */
function field(title, control) {
  return h("label", "field", h("span", {}, title), control);
}

/** @param {PlaygroundData} data @param {() => void} submit @param {() => void} onchange */
export function requestForm({ examples, languages }, submit, onchange) {
  const saved = stored("sessionStorage", "form");
  /** @type {File | undefined} */
  let attached;
  /** The reader's own work, which an example does not replace. @type {Draft | undefined} */
  let own;
  const code = editor();
  const cpus = cpuPicker(changed);
  const source = () => attached ?? code.area.value;
  const extras = attachments(source, onchange);
  const hint = code.area.placeholder;
  const example = choice("example", {
    "": "Your code",
    ...Object.fromEntries(examples.map(({ title }) => [title, title])),
  });
  const input = choice("input", {
    "": "Detect",
    assembly: "Assembly",
    ...Object.fromEntries(languages.map((it) => [it.input, it.title])),
  });
  const optimize = choice("optimize", { o0: "-O0", o1: "-O1", "": "-O2", o3: "-O3", os: "-Os" });
  const effort = choice("effort", { "": "Fast", best: "Best" });
  const only = h("input", { name: "function", placeholder: "All", autocomplete: "off" });
  const flags = h("input", {
    name: "compiler_flags",
    placeholder: "Such as -ffast-math",
    autocomplete: "off",
  });
  const controls = [input, optimize, effort, only, flags];
  /** @type {HTMLInputElement} */
  const chooser = h("input", {
    id: "file",
    type: "file",
    hidden: true,
    onchange: () => open(chooser.files?.[0]),
  });
  /** @param {string} name */
  const languageNamed = (name) => languages.find((it) => it.input === name);
  const language = () => languageNamed(input.value || detectLanguage(code.area.value));

  /** @returns {Draft} */
  function draft() {
    const settings = Object.fromEntries(controls.map(({ name, value }) => [name, value]));
    return { source: source(), targets: cpus.chosen(), settings };
  }

  /** @param {Draft} next */
  function load({ source, targets, settings }) {
    attached = source instanceof File ? source : undefined;
    code.area.value = source instanceof File ? "" : source;
    code.mark([]);
    extras.dropProfile();
    for (const control of controls) control.value = settings[control.name] ?? "";
    // A language that is left to detection follows whatever is pasted next.
    if (input.value === (detectLanguage(code.area.value) || "assembly")) input.value = "";
    cpus.choose(targets);
    if (source) submit();
  }

  function changed() {
    const detected = languageNamed(detectLanguage(code.area.value))?.title ?? "Assembly";
    input.options[0].text = code.area.value ? `Detect: ${detected}` : "Detect";
    optimize.disabled = flags.disabled = !language()?.is_compiled;
    code.area.placeholder = attached
      ? `${attached.name} is sent as it is. Type here to replace it.`
      : hint;
    if (!example.value) own = draft();
    /** A page cannot keep a file. @param {Draft | undefined} it */
    const kept = (it) => (it?.source instanceof File ? { ...it, source: "" } : it);
    saved.set({ example: example.value, current: kept(draft()), own: kept(own) });
    onchange();
  }

  function showExample() {
    const chosen = examples.find(({ title }) => title === example.value);
    extras.clear();
    if (chosen) load({ ...chosen, settings: { input: chosen.input } });
    else load(own ?? { source: "", targets: cpus.chosen(), settings: {} });
  }

  /** Goes on where the reader left off, or else with the first example. */
  function resume() {
    const state = saved.get();
    own = state?.own;
    example.value = state?.example ?? examples[0].title;
    if (state) load(state.current);
    else showExample();
  }

  /** @param {File | undefined} file */
  async function open(file) {
    if (!file) return;
    const text = file.size <= MAX_EDITED_BYTES && (await file.text());
    example.value = chooser.value = "";
    const named = languages.find((it) =>
      it.extensions.some((end) => file.name.endsWith(`.${end}`)),
    );
    const { targets, settings } = draft();
    const source = text && !text.includes("\0") ? text : file;
    load({ source, targets, settings: { ...settings, input: named?.input ?? "", function: "" } });
  }

  example.onchange = showExample;
  for (const control of controls) control.addEventListener("input", changed);
  code.area.addEventListener("input", () => {
    [attached, example.value] = [undefined, ""];
    extras.dropProfile();
    changed();
  });
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    const file = event.dataTransfer?.files[0];
    if (file) event.preventDefault();
    open(file);
  });
  addEventListener(
    "keydown",
    ({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && submit(),
  );

  const settings = h(
    "div",
    "settings",
    field("Example", example),
    h("div", "field", h("span", {}, "CPUs"), cpus.element),
    h(
      "div",
      "fields",
      field("Language", input),
      field("Optimisation", optimize),
      field("Function", only),
      field("Scheduling", effort),
    ),
    field("Compiler flags", flags),
    extras.element,
    h(
      "div",
      "tools",
      h(
        "button",
        { id: "analyze", class: "primary", title: "Ctrl+Enter", onclick: submit },
        "Analyse",
      ),
      h("button", { onclick: () => chooser.click() }, "Open a file…"),
      chooser,
    ),
  );

  /** Takes a CPU whose name has only been typed. Returns what is still wanting, if anything. */
  function complete() {
    const rest = cpus.takeTyped();
    if (rest) return `“${rest}” does not name one CPU: pick one from the list.`;
    if (cpus.chosen().length === 0) return "Add at least one CPU.";
    const { profile, before, profileBefore } = extras.get();
    if (profile && before !== undefined && !profileBefore) {
      return "The kept version has no profile: remove this one, or keep a version with its own.";
    }
    return attached || code.area.value.trim() ? "" : "Paste some code, or open a file.";
  }

  /** @returns {import("./client.js").Submission} */
  function submission() {
    const query = new URLSearchParams(cpus.chosen().map((name) => ["target", name]));
    for (const { name, value, disabled } of controls) {
      const given = name === "input" ? language()?.input : value.trim();
      if (!given || disabled) continue;
      for (const each of name === flags.name ? given.split(/\s+/) : [given])
        query.append(name, each);
    }
    return { query, source: source(), ...extras.get() };
  }

  return {
    element: h("section", "card request", code.element, settings),
    code,
    cpus,
    complete,
    submission,
    resume,
  };
}
