//! The command line.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::output;
use crate::common::server::*;

/// A folder with `chain.s`, a `slower.s` and a `bad.s`.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let slower = format!("{CHAIN}imul %rbx, %rax\n");
    let bad = "nop\nfrob \x1b[31m%rax\n";
    for (name, text) in [("chain.s", CHAIN), ("slower.s", &slower), ("bad.s", bad)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// The status, and what was printed and complained of. Standard input is `chain.s`.
fn run(folder: &TempDir, arguments: &str) -> (i32, String, String) {
    let input = fs::File::open(folder.path().join("chain.s")).unwrap();
    let mut command = cyclecast();
    command
        .args(arguments.split(' '))
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(folder)
        .stdin(input);
    let done = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        done.status.code().unwrap(),
        text(done.stdout),
        text(done.stderr),
    )
}

#[test]
fn analyze_gives_the_services_answer() {
    let (folder, server) = (folder(), Server::start(""));
    let json = server.post(ANALYZE, CHAIN).text() + "\n";
    let text = server.post(&format!("{ANALYZE}&format=text"), CHAIN).text();
    assert_eq!(
        run(&folder, "analyze - --target znver3 --format json"),
        (0, json, "".into())
    );
    assert_eq!(
        run(&folder, "analyze chain.s -t znver3"),
        (0, text, "".into())
    );
    assert!(
        run(&folder, "analyze chain.s -t znver3 --color always")
            .1
            .contains("\x1b[")
    );
}

#[test]
fn errors_show_the_faulty_line_and_exit_with_two() {
    let folder = folder();
    for (arguments, words) in [
        ("analyze bad.s -t znver3", ["bad.s:2", "frob"]),
        ("analyze absent.s -t znver3", ["cannot read", "absent.s"]),
        ("analyze chain.s -t skylak", ["unknown CPU", "skylake"]),
        (
            "analyze chain.s -t znver3 --callgrind absent",
            ["cannot read", "absent"],
        ),
        ("compare chain.s bad.s -t znver3", ["bad.s:2", "frob"]),
        ("compare bad.s chain.s -t znver3", ["bad.s:2", "frob"]),
        ("compare - - -t znver3", ["standard input", "once"]),
        ("targets pentium9", ["error: no CPU", "pentium9"]),
        (
            "serve --listen=127.0.0.1:0 --database=:memory:",
            ["a file", "tmpfs"],
        ),
    ] {
        let (status, printed, error) = run(&folder, arguments);
        assert_eq!((status, &*printed), (2, ""), "{arguments}");
        assert!(words.iter().all(|word| error.contains(word)), "{error}");
        assert!(!error.contains('\x1b'));
    }
}

#[test]
fn an_error_quotes_the_line_that_is_at_fault_or_none() {
    let folder = folder();
    let utf16 = "\u{feff}nop\r\nfrob\r\n".encode_utf16();
    let utf16: Vec<u8> = utf16.flat_map(u16::to_le_bytes).collect();
    let frob = ":2: unknown instruction `frob`\n     2 | frob\n";
    for (name, bytes, rest) in [
        ("utf16.s", &utf16[..], frob),
        ("cr.s", b"nop\rfrob\r", frob),
        (
            "digit.hex",
            b"90\nzz\n",
            ":2: `zz` is not hexadecimal\n     2 | zz\n",
        ),
        (
            "invalid.hex",
            b"9090\n06\n90\n",
            ": the bytes at 0x2 (06 90) are no x86-64 instruction\n",
        ),
        (
            "lacking.hex",
            b"90 62f17c4858c0\n90\n",
            ": `vaddps %zmm0, %zmm0, %zmm0` needs avx512f, which znver3 lacks\n",
        ),
    ] {
        fs::write(folder.path().join(name), bytes).unwrap();
        let (.., error) = run(&folder, &format!("analyze {name} -t znver3"));
        assert_eq!(error, format!("error: {name}{rest}"));
    }
}

#[test]
#[ignore = "needs gcc for x86-64, and Landlock"]
fn a_fault_in_a_compilers_output_blames_no_line_of_the_source() {
    let folder = folder();
    for statement in ["frob", "vaddps %zmm0, %zmm0, %zmm0"] {
        let source = format!("void f(void) {{ __asm__(\"{statement}\"); }}\n");
        fs::write(folder.path().join("a.c"), source).unwrap();
        let (.., error) = run(&folder, "analyze a.c -t znver3 --compiler gcc");
        assert!(error.starts_with("error: a.c: "), "{error}");
        assert!(error.contains(statement), "{error}");
    }
}

#[test]
fn the_names_of_files_tell_their_kind() {
    let folder = folder();
    fs::create_dir(folder.path().join("mixed")).unwrap();
    for (name, text) in [
        ("@all.s", "nop"),
        ("a.o", "\x7fELF"),
        ("a.hex", "90"),
        ("copy", "90"),
    ] {
        fs::write(folder.path().join("mixed").join(name), text).unwrap();
    }
    let (status, printed, _) = run(
        &folder,
        "analyze mixed -t znver3 --input assembly -f markdown",
    );
    assert!(
        status == 0 && printed.starts_with("# `mixed/@all.s`\n"),
        "{printed}"
    );
    for files in ["mixed/a.hex mixed/copy", "mixed/copy mixed/a.hex"] {
        assert_eq!(run(&folder, &format!("compare {files} -t znver3")).0, 0);
    }
}

#[test]
fn a_folder_is_analysed_in_order_past_a_bad_file() {
    let folder = folder();
    fs::write(folder.path().join("notes.txt"), "not code").unwrap();
    let (status, printed, error) = run(&folder, "analyze . -t znver3 -f json");
    assert!(status == 2 && error.contains("bad.s") && !error.contains("notes"));
    let reports = printed
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let found = reports.map(|report| format!("{} {}", report["file"], cycles(&report)));
    assert_eq!(
        Vec::from_iter(found),
        ["\"./chain.s\" 4.0", "\"./slower.s\" 7.0"]
    );

    let (status, ..) = run(
        &folder,
        "analyze chain.s slower.s -t znver3 -f html --output-dir out",
    );
    assert!(status == 0 && folder.path().join("out/slower.s.html").exists());
}

#[test]
fn compare_gives_the_same_verdict_here_and_on_a_server() {
    let (folder, key) = (folder(), "0123456789abcdef");
    let server = Server::start(&format!("--api-keys={key}"));
    for (files, status) in [
        ("chain.s chain.s", 0),
        ("chain.s slower.s", 1),
        ("chain.s slower.s --max-regression 90%", 0),
        ("chain.s slower.s --format json --model llvm", 1),
        ("chain.s bad.s", 2),
    ] {
        let command = format!("compare {files} -t znver3,skylake");
        let here = run(&folder, &command);
        assert_eq!(here.0, status, "{files}: {here:?}");
        assert_eq!(
            run(
                &folder,
                &format!("{command} --server {} --api-key {key}", server.url)
            ),
            here
        );
    }
    let keyless = run(
        &folder,
        &format!("compare chain.s chain.s -t znver3 --server {}", server.url),
    );
    assert!(keyless.0 == 2 && keyless.2.contains("API key"));
}

#[test]
fn targets_and_completions_know_the_cpus() {
    let folder = folder();
    let (_, list, _) = run(&folder, "targets RISCV");
    assert!(list.contains("sifive-u74") && !list.contains("znver3"));
    let (_, script, _) = run(&folder, "completions bash");
    assert!(script.contains("--max-regression") && script.contains("neoverse-v2"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = cyclecast()
        .args(["completions", "zsh"])
        .stdout(writer)
        .status();
    assert!(status.unwrap().success());
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_terminal_gets_colour_and_a_progress_bar() {
    let folder = folder();
    let on_terminal = |variables: &str| {
        let command = format!("{variables} '{BINARY}' analyze chain.s slower.s -t znver3 -j 1");
        let mut script = Command::new("script");
        script.args(["--quiet", "--return", "/dev/null", "--command", &command]);
        output(script.env_clear().env("TERM", "xterm").current_dir(&folder))
    };
    let shown = on_terminal("");
    assert!(
        shown.contains("\x1b[0m") && shown.contains("2/2"),
        "{shown}"
    );
    assert!(!on_terminal("NO_COLOR=1").contains("\x1b[0m"));
}
