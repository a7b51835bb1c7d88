// What goes with the code: a profile of it, and an earlier version to compare it with.

import { h, replace } from "../../../../crates/cyclecast-core/src/render/html/scripts/dom.js";

/** @typedef {{profile?: File, before?: string | File, profileBefore?: File}} Attached */

/**
 * @param {() => string | File} currentSource
 * @param {() => void} onchange
 */
export function attachments(currentSource, onchange) {
  /** @type {Attached} */
  let attached = {};
  const chips = h("div", { id: "attached", class: "chips" });
  /** @type {HTMLInputElement} */
  const chooser = h("input", {
    id: "profile",
    type: "file",
    hidden: true,
    onchange: () => set({ ...attached, profile: chooser.files?.[0] }),
  });

  /** @param {Attached} next */
  function set(next) {
    attached = next;
    chooser.value = "";
    const { profile, before, profileBefore } = attached;
    const kept = before instanceof File ? before.name : "the kept code";
    replace(
      chips,
      profile && chip(`Profile: ${profile.name}`, { before, profileBefore }),
      before !== undefined &&
        chip(`Compared with ${kept}${profileBefore ? " and its profile" : ""}`, { profile }),
    );
    onchange();
  }

  /** @param {string} title @param {Attached} without */
  function chip(title, without) {
    return h(
      "button",
      { "aria-label": `Remove ${title}`, onclick: () => set(without) },
      title,
      " ×",
    );
  }

  const keep = () => set({ before: currentSource(), profileBefore: attached.profile });
  const element = h(
    "div",
    "tools attachments",
    h("button", { onclick: () => chooser.click() }, "Add a profile…"),
    h(
      "button",
      { id: "keep", title: "Then change the code, or open another file", onclick: keep },
      "Keep to compare",
    ),
    chooser,
    chips,
  );
  return {
    element,
    get: () => attached,
    /** A profile is of one build. */
    dropProfile: () => attached.profile && set({ ...attached, profile: undefined }),
    clear: () => set({}),
  };
}
