//! Numbers and characters, as GNU's assembler, MSVC and NASM write them.

/// The value of `text` if it is just one number, with or without a minus sign.
pub fn integer(text: &str) -> Option<i64> {
    match text.strip_prefix('-') {
        Some(digits) => literal(digits).map(i64::wrapping_neg),
        None => literal(text),
    }
}

/// The value that follows an opening quote, and the rest: `'a'`, GNU's `'a` and `'\n'`, or NASM's
/// `'ab'`, whose first character is the lowest byte.
pub fn characters(body: &str) -> Option<(i64, &str)> {
    let word = body.bytes().take_while(u8::is_ascii_alphanumeric).count();
    let (value, length) = match *body.as_bytes() {
        [b'\\', escaped @ ..0x80, ..] => (i64::from(unescape(escaped)), 2),
        _ if (2..=8).contains(&word) && body[word..].starts_with('\'') => {
            let bytes = body[..word].bytes().rev();
            (bytes.fold(0, |sum, it| sum << 8 | i64::from(it)), word)
        }
        [byte @ ..0x80, ..] => (i64::from(byte), 1),
        _ => return None,
    };
    let rest = &body[length..];
    Some((value, rest.strip_prefix('\'').unwrap_or(rest)))
}

fn literal(word: &str) -> Option<i64> {
    let (radix, digits) = match word.as_bytes() {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        whole @ [b'0'..=b'9', .., b'h' | b'H'] => (16, &whole[..whole.len() - 1]),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', b'o' | b'O', digits @ ..] => (8, digits),
        digits @ [b'0', ..] => (8, digits),
        digits @ [b'1'..=b'9', ..] => (10, digits),
        _ => return None,
    };
    // C's suffixes arrive through the preprocessor.
    let is_digit = |byte: &u8| !b"uUlL".contains(byte);
    let digits = &digits[..=digits.iter().rposition(is_digit)?];
    let mut value = 0u64;
    for &byte in digits.iter().filter(|&&it| it != b'_') {
        let digit = char::from(byte).to_digit(radix)?;
        value = value.checked_mul(radix.into())?.checked_add(digit.into())?;
    }
    Some(value as i64)
}

fn unescape(byte: u8) -> u8 {
    match byte {
        b'0' => 0,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        other => other,
    }
}
