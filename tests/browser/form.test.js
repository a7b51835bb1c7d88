// The playground keeps the reader's work, and never shows a report as that of other code.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, utimesSync } from "node:fs";

import { test } from "node:test";
import {
  answered,
  binary,
  chromiumOnly,
  copied,
  example,
  file,
  open,
  playground,
  serve,
  textOf,
  textsOf,
} from "./harness.js";

const server = await serve();
const MINE = "imulq %rax, %rax\nimulq %rax, %rax\n";

async function analyze(page, source) {
  await page.locator("#source").fill(source);
  await answered(page, () => page.locator("#analyze").click());
}

function object(source) {
  const path = file("code.o", "");
  execFileSync("cc", ["-c", "-o", path, file("code.s", source)]);
  return path;
}

const loop = (name, work) =>
  `.globl ${name}\n.type ${name}, @function\n${name}:\n1: ${work}\ndecq %rdi\njne 1b\nret\n`;

test("a report is marked when the code, the CPUs or the level change", async (t) => {
  const page = await playground(t, server);
  await analyze(page, "int twice(int x) { return 2 * x; }");
  const changes = {
    thrice: () => page.locator("#source").fill("int thrice(int x) { return 3 * x; }"),
    "target=znver3&input": () => page.getByRole("button", { name: "Remove skylake" }).click(),
    "optimize=o1": () => page.locator("#optimize").selectOption("o1"),
  };
  for (const [sign, change] of Object.entries(changes)) {
    assert.ok(await page.locator("#stale").isHidden(), sign);
    await change();
    assert.ok(await page.locator("#stale").isVisible(), sign);
    assert.ok((await copied(page, "#copy-curl")).includes(sign), sign);
    await answered(page, () => page.getByRole("button", { name: "Analyse again" }).click());
  }
});

test(
  "code and its report outlast the reference, a reload and an example",
  chromiumOnly,
  async (t) => {
    const page = await playground(t, server);
    await analyze(page, MINE);
    const isMine = async () => {
      await page.locator(".figure strong").getByText("6.00").first().waitFor();
      assert.equal(await page.locator("#source").inputValue(), MINE);
    };
    await page.getByText("API reference").click();
    await page.locator(".swagger-ui").first().waitFor();
    await page.goBack();
    await isMine();
    await answered(page, () => page.locator("#example").selectOption("x86-64: machine code"));
    await answered(page, () => page.reload());
    await answered(page, () => page.locator("#example").selectOption("Your code"));
    await isMine();
    await page.reload();
    await isMine();
  },
);

test("no link is offered while the database is locked", async (t) => {
  const path = file("locked.db", "");
  const page = await playground(t, await serve("--database", path));
  const lock =
    "import sqlite3, sys; base = sqlite3.connect(sys.argv[1], timeout=60); " +
    "base.execute('BEGIN IMMEDIATE'); print(flush=True); sys.stdin.read()";
  const locker = spawn("python3", ["-c", lock, path]);
  t.after(() => locker.stdin.end());
  await once(locker.stdout, "data");
  await analyze(page, MINE);
  assert.match(await textOf(page, ".share"), /could not store/);
  assert.equal(await page.locator("#copy-link").count(), 0);
});

test("a dead link is a page", async (t) => {
  const page = await open(t, `${server}v1/results/${"0".repeat(64)}?format=html`);
  assert.equal(await textOf(page, "h2"), "There is no such report");
});

test("another file starts at its own hottest loop, with no function named", async (t) => {
  const page = await playground(t, server);
  const [fast, slow] = ["addq %rsi, %rax", "imulq %rsi, %rax\n".repeat(4)];
  await analyze(page, loop("cold", fast) + loop("hot", slow));
  await page.getByRole("link", { name: "cold, loop 1" }).click();
  await page.getByLabel("Function", { exact: true }).fill("cold");
  const next = file("next.s", loop("light", fast) + loop("heavy", slow));
  await answered(page, () => page.locator("#file").setInputFiles(next));
  assert.equal(await textOf(page, "#answer h2"), "heavy, loop 1");
  assert.equal(await page.getByLabel("Function", { exact: true }).inputValue(), "");
});

test("a file with too many details gets a summary", async (t) => {
  const page = await playground(t, await serve("--max-answer", "400kB"));
  const work = "imulq %rsi, %rax\n".repeat(30);
  const large = object(Array.from({ length: 80 }, (_, index) => loop(`f${index}`, work)).join(""));
  await answered(page, () => page.locator("#file").setInputFiles(large));
  assert.match(await textOf(page, "#summary"), /give its name under Function/);
  assert.equal(await textOf(page, ".figure strong"), "90.00");
  await page.getByLabel("Function", { exact: true }).fill("f7");
  await answered(page, () => page.locator("#analyze").click());
  await page.locator("#view-timeline").waitFor();
});

test("pasted code is told from assembly", async (t) => {
  const page = await playground(t, server);
  const pastes = [
    ["C", "#define N 8\nint sum(int *restrict v) {\n  return v[0] + v[N];\n}"],
    ["C++", "int first(const int &x) {\n  return x;\n}"],
    ["Rust", "#[unsafe(no_mangle)]\npub fn next(x: u32) -> u32 { x + 1 }"],
    ["Hexadecimal", "48 0f af c0"],
    ["Assembly", "# int f(void) { return 1; }\nmovl $1, %eax"],
  ];
  for (const [language, source] of pastes) {
    await analyze(page, source);
    assert.equal(await textOf(page, "#input option:checked"), `Detect: ${language}`);
    assert.equal(await textOf(page, "#status"), "", language);
  }
});

test("a flag that advice names can be tried", async (t) => {
  const page = await playground(t, server);
  await answered(page, () => page.locator("#example").selectOption("C: two ways to sum"));
  await page.getByLabel("Compiler flags").fill("-ffast-math -fno-builtin");
  await answered(page, () => page.locator("#analyze").click());
  assert.ok(Number(await textOf(page, "tr:has-text('sum, loop') .strong")) < 0.5);
});

test("errors speak of the page's controls", async (t) => {
  const page = await playground(t, server);
  await page.locator("#input").selectOption("assembly");
  await analyze(page, "int one(void) { return 1; }");
  assert.match(await textOf(page, ".problem"), /choose C or C\+\+ as the language/);
  for (const name of ["znver3", "skylake"]) await page.getByLabel(`Remove ${name}`).click();
  await page.locator("#analyze").click();
  assert.equal(await textOf(page, ".problem"), "Add at least one CPU.");
});

test("CPUs are found by the names that people use", async (t) => {
  const page = await playground(t, server);
  await page.getByLabel("Remove znver3").click();
  const wanted = {
    "Zen 3": /^znver3/,
    "alder lake": /^alderlake/,
    arm64: /aarch64/,
    intel: /^alderlake/,
    "AMD Zen 4": /^znver4/,
  };
  for (const [typed, first] of Object.entries(wanted)) {
    await page.locator("#cpu-search").fill(typed);
    assert.match(await textOf(page, "#cpu-list li"), first);
  }
  await page.locator("#cpu-search").fill("");
  await answered(page, () => page.keyboard.press("Control+Enter"));
  assert.deepEqual(await textsOf(page, ".cpus a"), ["skylake"]);
  await page.locator("#cpu-search").fill("haswell");
  await answered(page, () => page.locator("#analyze").click());
  assert.deepEqual(await textsOf(page, ".cpus a"), ["skylake", "haswell"]);
});

test("a key that comes late brings the CPUs, and ends the hint", async (t) => {
  const key = "a-key-that-is-only-for-this-test";
  const page = await open(t, await serve("--api-keys", key), {}, (page) =>
    // Without the challenge, the browser does as if its prompt had been cancelled.
    page.route(/v1\//, async (route) =>
      route.fulfill({ response: await route.fetch(), headers: {} }),
    ),
  );
  await page.locator(".problem").getByText("give it as the password").waitFor();
  await page.locator("#key-hint").waitFor();
  await page.unrouteAll();
  await page.setExtraHTTPHeaders({ Authorization: `Basic ${btoa(`:${key}`)}` });
  await answered(page, () => page.locator("#analyze").click());
  await page.locator("#key-hint").waitFor({ state: "hidden" });
  await page.locator("#cpu-search").fill("haswell");
  assert.match(await textOf(page, "#cpu-list li"), /^haswell/);
});

test("a file that has been rebuilt must be opened again", async (t) => {
  const page = await playground(t, server);
  const path = object(loop("square", MINE));
  await answered(page, () => page.locator("#file").setInputFiles(path));
  copyFileSync(object(loop("square", MINE.repeat(2))), path);
  utimesSync(path, 1, 1);
  await page.locator("#analyze").click();
  assert.match(await textOf(page, ".problem"), /code\.o has changed .* open it again/);
});

test("a slow analysis can be cancelled", async (t) => {
  const page = await playground(t, server);
  await page.route(/v1\/analyze/, () => {});
  await page.locator("#source").fill(MINE);
  await page.locator("#analyze").click();
  await page.locator("#cancel").click();
  assert.equal(await page.locator("[aria-busy]").count(), 0);
  assert.ok(await page.locator("#stale").isVisible());
});

test("the reference's form compares two files", async (t) => {
  const page = await open(t, server);
  await page.getByText("API reference").click();
  const route = page.locator(".opblock:has([data-path='/v1/compare'])");
  await route.locator(".opblock-summary-control").click();
  await route.getByText("Try it out").click();
  await route.getByLabel("Request content type").selectOption("multipart/form-data");
  for (const side of ["before", "after"]) {
    await route.locator(`[data-property-name=${side}] [type=file]`).setInputFiles(example("dot.s"));
  }
  const [response] = await Promise.all([
    page.waitForResponse(/v1\/compare/),
    route.getByText("Execute").click(),
  ]);
  assert.equal((await response.json()).verdict, "pass", await response.text());
});

test("kept code is compared with what follows, by its source lines", async (t) => {
  const page = await playground(t, server);
  const hash = (step) =>
    `long hash(long *v, long n) {\n  long h = 0;\n  for (long i = 0; i < n; i++)\n    h = ${step};\n  return h;\n}`;
  await analyze(page, hash("h * h + v[i]"));
  await page.locator("#keep").click();
  assert.ok(await page.locator("#stale").isVisible());
  await analyze(page, hash("h * h * h * h + v[i]"));
  assert.equal(await textOf(page, ".gate strong"), "fail");
  assert.match(await textOf(page, ".verdict h3"), /^Beforeline [34]$/);
  const command = await copied(page, "#copy-curl");
  const settings = { encoding: "utf8", env: { ...process.env, no_proxy: "*" }, stdio: "pipe" };
  assert.match(execFileSync("sh", ["-c", command], settings), /^FAIL/);
  await page.getByLabel("Remove Compared with the kept code").click();
  await answered(page, () => page.locator("#analyze").click());
  await page.locator("#view-timeline").waitFor();
});

test("a profile goes with its file, and shows where the time goes", async (t) => {
  const page = await playground(t, server);
  const [program, profile] = [file("bench", ""), file("bench.profile", "")];
  const source = "volatile long x = 3; int main(void) { for (int i = 0; i < 100000; i++) x *= x; }";
  execFileSync("cc", ["-O2", "-o", program, file("bench.c", source)]);
  execFileSync(binary, ["record", "--output", profile, "--", program], { stdio: "pipe" });
  await answered(page, () => page.locator("#file").setInputFiles(program));
  await page.locator("#profile").setInputFiles(profile);
  await answered(page, () => page.locator("#analyze").click());
  const rows = await textsOf(page, "[aria-label=Run] tbody td:first-child");
  assert.match(
    rows.join(),
    /^The run on znver3,The run on skylake,main on znver3,Its loop on lines/,
  );
  await page.locator("#source").fill(MINE);
  assert.equal(await textOf(page, "#attached"), "");
});

test("a large library gets the details of its costliest functions", async (t) => {
  const page = await playground(t, server);
  const library = execFileSync("cc", ["-print-file-name=libc.so.6"], { encoding: "utf8" }).trim();
  await answered(page, () => page.locator("#file").setInputFiles(library));
  await page.locator("#view-timeline").waitFor();
  await page.getByText(/only the costliest \d+ of \d+ functions/).waitFor();
});
