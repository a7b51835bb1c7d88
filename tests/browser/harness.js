// The real binary and a real browser.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const binary = process.env.CYCLECAST ?? inRepository("target/release/cyclecast");
const scratch = mkdtempSync(join(tmpdir(), "cyclecast-"));
const servers = [];
let browser;
let files = 0;

const isFirefox = process.env.TEST_BROWSER === "firefox";
/** For a test that needs what Playwright cannot make Firefox do. */
export const chromiumOnly = { skip: isFirefox };

/** The program that a variable names, or else the first of some on the path. */
function installed(variable, ...names) {
  const search = names.map((name) => `command -v ${name}`).join(" || ");
  const path =
    process.env[variable] ?? spawnSync("sh", ["-c", search], { encoding: "utf8" }).stdout.trim();
  assert.ok(path, `put ${names[0]} on the path, or set ${variable}`);
  return path;
}

before(async () => {
  // With this channel, Playwright drives a stock Firefox through WebDriver BiDi.
  // Playwright 1.66 sends a command that Firefox ESR 153 lacks, so an earlier one is pinned.
  browser = await (isFirefox
    ? firefox.launch({
        channel: "moz-firefox",
        executablePath: installed("FIREFOX", "firefox", "firefox-esr"),
      })
    : chromium.launch({
        executablePath: installed("CHROMIUM", "chromium"),
        args: ["--disable-gpu", "--disable-quic"],
      }));
});

after(async () => {
  await browser?.close();
  await Promise.all(servers.map((server) => server.kill() && once(server, "exit")));
  rmSync(scratch, { recursive: true });
});

export const example = (name) => inRepository(`src/service/playground/examples/${name}`);

/** Writes a scratch file, and returns its path. */
export function file(name, content) {
  const path = join(scratch, `${files++}-${name}`);
  writeFileSync(path, content);
  return path;
}

/** Runs a command, and returns the address of the page that it prints. */
export function saved(...args) {
  const run = spawnSync(binary, [...args, "--format", "html"], { maxBuffer: 1 << 28 });
  assert.ok(run.stdout?.length, `${run.error ?? run.stderr}`);
  return pathToFileURL(file("page.html", run.stdout)).href;
}

/** Starts a server on a free port, and returns its address. */
export function serve(...args) {
  const database = args.includes("--database") ? [] : ["--database", file("results.db", "")];
  const flags = ["--listen", "127.0.0.1:0", ...database, ...args];
  const server = spawn(binary, ["serve", ...flags], { stdio: ["ignore", "ignore", "pipe"] });
  servers.push(server);
  return new Promise((resolve, reject) => {
    server.on("error", reject).on("exit", () => reject(new Error("the server has ended")));
    createInterface(server.stderr).on("line", (line) => {
      if (line.includes("listening")) resolve(`http://${line.match(/127\.0\.0\.1:\d+/)}/`);
    });
  });
}

/** Opens a page. The test fails on an uncaught error, a breach of the policy or a request elsewhere. */
export async function open(test, url, settings = {}, prepare = undefined) {
  const permissions = isFirefox ? [] : ["clipboard-read", "clipboard-write"];
  const page = await browser.newPage({ permissions, ...settings });
  // Long enough for a loaded machine; only a failing test waits that long.
  page.setDefaultTimeout(Number(process.env.TEST_TIMEOUT ?? 90_000));
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (it) => /Content.Security|violates|Trusted/.test(it.text()) && faults.push(it.text()),
  );
  page.on(
    "request",
    (it) =>
      [url.split("#")[0], "data:"].some((own) => it.url().startsWith(own)) || faults.push(it.url()),
  );
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await prepare?.(page);
  await page.goto(url);
  return Object.assign(page, { faults });
}

/** Goes to a view by its tab. */
export async function show(page, view) {
  await page.locator(`#view-${view}`).click();
  await page.locator(`#view-${view}[aria-current]`).waitFor();
}

/** Goes to a CPU by its switch. */
export async function switchTo(page, cpu) {
  await page.locator(`#cpu-${cpu}`).click();
  await page.locator(`#cpu-${cpu}[aria-current]`).waitFor();
}

/** Does something in the playground that sends a request, and waits until its answer is shown. */
export async function answered(page, action) {
  await Promise.all([page.waitForResponse(/v1\/(analyze|compare)/), action()]);
  await page.locator("#answer:not([aria-busy])").waitFor({ state: "attached" });
}

/** Opens a server's playground, and waits for its first report. */
export async function playground(test, server) {
  const page = await open(test, server);
  await page.locator(".verdict").first().waitFor();
  return page;
}

/** Presses a button that copies, and returns what it has copied. */
export async function copied(page, button) {
  await page.locator(button).click();
  await page.locator(`${button} + .copied`).getByText("Copied").waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

/** Calls `check` in each view of a report. */
export async function inEachView(page, check) {
  for (const title of await page.locator(".tabs a").allTextContents()) {
    await show(page, title.toLowerCase());
    await check(title);
  }
}

export const textOf = (page, selector) => page.locator(selector).first().textContent();
export const textsOf = (page, selector) => page.locator(selector).allTextContents();
