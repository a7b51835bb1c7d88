//! Machine code as hexadecimal digits: in one run, as separate bytes or words, or as a C array or string.

use super::feed;
use super::image::Image;
use crate::input::builder::Task;
use crate::input::scan::{excerpt, first_word};
use crate::ir::{Architecture, Diagnostic, Error, Program, Result, Severity};

/// A run of digits.
struct Token<'a> {
    digits: &'a [u8],
    /// It was written with `0x`, so it is a number and not bytes in the order of memory.
    is_number: bool,
}

pub(crate) fn read(text: &str, task: Task) -> Result<Program<'static>> {
    let is_x86 = task.architecture == Architecture::X86_64;
    let from = |as_words: bool| {
        let mut bytes = Vec::with_capacity(text.len() / 2);
        for_each_token(text, |token| {
            token.append(as_words || token.is_number && !is_x86, &mut bytes)
        })?;
        feed::read(&Image::of_code(task.architecture, bytes).into(), None, task)
    };
    // Disassemblers print a RISC instruction as one number, and hex dumps print its bytes.
    let (mut words, mut others) = (0, 0);
    if !is_x86 {
        for_each_token(text, |token| match token.digits.len() {
            8 if !token.is_number => words += 1,
            4 if !token.is_number && task.architecture == Architecture::RiscV64 => words += 1,
            _ => others += 1,
        })?;
    }
    if words == 0 || others > 0 {
        return from(false);
    }
    let as_words = words > 1;
    match (from(as_words), from(!as_words)) {
        (Ok(mut program), Ok(_)) => {
            let (taken, other) = match as_words {
                true => ("numbers, as disassemblers print them", "separate the bytes"),
                false => ("bytes in the order of memory", "write `0x` before a number"),
            };
            let message = format!("the digits are read as {taken}; otherwise {other}");
            program
                .diagnostics
                .push(Diagnostic::new(Severity::Note, 1, message));
            Ok(program)
        }
        (Err(_), Ok(program)) => Ok(program),
        (first, _) => first,
    }
}

/// Whether `text` holds hexadecimal bytes and nothing else.
pub(crate) fn is_hex(text: &str) -> bool {
    let mut digits = 0;
    for_each_token(text, |token| digits += token.digits.len()).is_ok() && digits >= 4
}

fn for_each_token(text: &str, mut visit: impl FnMut(Token)) -> Result<()> {
    let is_separator = |it: char| !it.is_alphanumeric();
    let code = without_comments(text);
    // Of a declaration, only the value counts. `xxd -i` declares its length after it.
    let (skipped, value) = code.split_once('=').unwrap_or(("", &code));
    let value = match value.rsplit_once("unsigned int ") {
        Some((array, length)) if length.contains("_len =") => array,
        _ => value,
    };
    for (index, line) in value.lines().enumerate() {
        let refuse = |word, flaw| {
            let line = (skipped.matches('\n').count() + index + 1) as u32;
            let message = format!("`{}` {flaw}", excerpt(word));
            Err(Error::of_lines(vec![Diagnostic::error(line, message)]))
        };
        if let Some(address) = leading_address(line) {
            return refuse(
                address,
                "is an address; send the digits alone, as `xxd -p` prints them",
            );
        }
        let line = line
            .trim_start()
            .strip_prefix(".byte")
            .unwrap_or(line)
            .trim_start();
        let line = line
            .strip_prefix("b\"")
            .or(line.strip_prefix("b'"))
            .unwrap_or(line);
        for word in line.split(is_separator).filter(|word| !word.is_empty()) {
            let number = word.strip_prefix("0x").or(word.strip_prefix("0X"));
            let digits = number.or(word.strip_prefix('x')).unwrap_or(word).as_bytes();
            let flaw = if !digits.iter().all(u8::is_ascii_hexdigit) || digits.is_empty() {
                "is not hexadecimal"
            } else if digits.len() % 2 == 1 && (number.is_none() || digits.len() > 1) {
                "has an odd number of digits"
            } else {
                let is_number = number.is_some() && digits.len() <= 8;
                visit(Token { digits, is_number });
                continue;
            };
            return refuse(word, flaw);
        }
    }
    Ok(())
}

/// The text with its lines where they were.
fn without_comments(text: &str) -> String {
    let (mut code, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(['#', ';', '/']) {
        let (before, comment) = rest.split_at(start);
        let length = match comment.as_bytes() {
            [b'/', b'*', ..] => comment.find("*/").map_or(comment.len(), |end| end + 2),
            [b'/', b'/', ..] | [b'#' | b';', ..] => comment.find('\n').unwrap_or(comment.len()),
            _ => 1,
        };
        code.extend([before, " "]);
        code.extend(comment[..length].matches('\n'));
        rest = &comment[length..];
    }
    code + rest
}

/// What starts a row of `xxd`, `hexdump -C` or a disassembler, and would pass for code.
fn leading_address(line: &str) -> Option<&str> {
    let (first, rest) = first_word(line.trim_ascii());
    let is_column = first.len() == 8 && first_word(rest).0.len() == 2 && rest.ends_with('|');
    let is_label = first.ends_with(':') && first.matches(':').count() == 1 && !rest.is_empty();
    (is_column || is_label).then_some(first)
}

impl Token<'_> {
    fn append(&self, is_word: bool, bytes: &mut Vec<u8>) {
        let value = |pair: &[u8]| {
            pair.iter().fold(0, |sum, &it| {
                sum << 4 | char::from(it).to_digit(16).unwrap_or(0) as u8
            })
        };
        if is_word {
            bytes.extend(self.digits.rchunks(2).map(value));
        } else {
            bytes.extend(self.digits.chunks(2).map(value));
        }
    }
}
