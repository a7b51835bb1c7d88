//! The text of a source, without what terminals, editors and web pages add to it. Lines keep their numbers.

use std::borrow::Cow;

pub fn of(source: &[u8]) -> Cow<'_, str> {
    // A byte order mark decides: PowerShell saves the output of a command as UTF-16.
    let mut text = encoding_rs::UTF_8.decode(source).0;
    for clean in [
        with_line_feeds,
        without_colours,
        without_c_quotes,
        with_plain_signs,
        without_line_numbers,
        with_source_lines_as_comments,
    ] {
        if let Some(cleaned) = clean(&text) {
            text = cleaned.into();
        }
    }
    text
}

fn with_line_feeds(text: &str) -> Option<String> {
    (!text.contains('\n') && text.contains('\r')).then(|| text.replace('\r', "\n"))
}

fn without_colours(text: &str) -> Option<String> {
    let escape = memchr::memchr(0x1b, text.as_bytes())?;
    let is_in_string = text[..escape].rsplit('\n').next()?.contains('"');
    (!is_in_string).then(|| anstream::adapter::strip_str(text).to_string())
}

/// Blanks and minus signs in ASCII, except within strings, which are data.
fn with_plain_signs(text: &str) -> Option<String> {
    if text.is_ascii() {
        return None;
    }
    let mut plain = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        if line.is_ascii() {
            plain.push_str(line);
            continue;
        }
        let (mut quoted, mut escaped) = (false, false);
        for (at, character) in line.char_indices() {
            quoted ^= character == '"' && !escaped;
            escaped = character == '\\' && !escaped;
            match character {
                _ if quoted || character.is_ascii() => plain.push(character),
                '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}' => {}
                '−' | '–' if line[at + 3..].starts_with(|it: char| it.is_ascii_digit()) => {
                    plain.push('-')
                }
                _ if character.is_whitespace() => plain.push(' '),
                _ => plain.push(character),
            }
        }
    }
    Some(plain)
}

/// The strings of an `asm` statement, one to a line, as the assembler would get them.
fn without_c_quotes(text: &str) -> Option<String> {
    let mut plain = String::new();
    for line in text.lines().map(str::trim) {
        if !line.is_empty() {
            let (statement, rest) = line.strip_prefix('"')?.split_once('"')?;
            let rest = Some(rest.trim_start())
                .filter(|it| it.is_empty() || it.starts_with(['/', '\\']))?;
            plain += &statement
                .replace("\\n", ";")
                .replace("\\t", " ")
                .replace("%%", "%");
            plain.truncate(plain.trim_end_matches([';', ' ']).len());
            plain += rest.trim_end_matches('\\');
        }
        plain.push('\n');
    }
    Some(plain)
}

/// `cargo asm --rust` sets each line of the source below a comment with its place, both further in than the code.
fn with_source_lines_as_comments(text: &str) -> Option<String> {
    let start = super::scan::head(text, 1 << 14);
    if !start.contains(".rs") {
        return None;
    }
    let indentation = |line: &str| line.len() - line.trim_ascii_start().len();
    let is_place = |line: &str| {
        let place = line
            .trim_ascii()
            .strip_prefix("// ")
            .and_then(|it| it.rsplit_once(':'));
        place.is_some_and(|(file, number)| {
            file.contains('.') && number.trim().parse::<u32>().is_ok()
        })
    };
    let depth = indentation(start.lines().find(|it| is_place(it))?);
    let (mut plain, mut follows_place, mut has_code) = (String::new(), false, false);
    for line in text.split_inclusive('\n') {
        let is_deep =
            indentation(line) >= depth && !line.trim_ascii().is_empty() && !is_place(line);
        if is_deep && !follows_place {
            return None;
        }
        has_code |= (1..depth).contains(&indentation(line));
        plain.extend([if is_deep { "// " } else { "" }, line]);
        follows_place = is_place(line);
    }
    has_code.then_some(plain)
}

/// Takes off numbers that start every line and count up by one.
fn without_line_numbers(text: &str) -> Option<String> {
    let (mut plain, mut expected, mut count) = (String::new(), None, 0);
    for line in text.trim_ascii_end().lines() {
        let (number, rest) = super::scan::first_word(line.trim_ascii_start());
        let number = number.parse::<u64>().ok();
        let number = number.filter(|&it| expected.is_none_or(|next| it == next))?;
        (expected, count) = (Some(number.checked_add(1)?), count + 1);
        plain.extend([rest, "\n"]);
    }
    // Digits alone may be machine code, and one or two lines show no order.
    (count > 2 && plain.contains(',')).then_some(plain)
}
