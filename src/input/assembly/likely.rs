//! Finds what are likely to be instructions, knowing nothing of the lines before them.

use rayon::prelude::*;

use super::lexer::{Lexer, line_end};
use crate::ir::Span;

const PART_BYTES: usize = 32 << 10;

/// Those in the `rest` of `source`.
pub fn statements(lexer: Lexer, source: &str, rest: &str) -> Vec<Span> {
    let (mut parts, mut rest) = (Vec::new(), rest);
    while !rest.is_empty() {
        let part;
        (part, rest) = rest.split_at(line_end(rest.as_bytes(), PART_BYTES.min(rest.len())));
        parts.push(part);
    }
    let in_part = |mut part: &str| {
        let mut found: Vec<Span> = Vec::new();
        while let [first, ..] = part.trim_ascii_start().as_bytes() {
            part = part.trim_ascii_start();
            if !first.is_ascii_alphabetic() {
                part = &part[line_end(part.as_bytes(), 0)..];
                continue;
            }
            let piece = lexer.next(&mut part);
            found.extend(Span::within(source, &piece.statement).filter(|_| !piece.may_define));
        }
        found
    };
    Vec::from_par_iter(parts.into_par_iter().map(in_part)).concat()
}
