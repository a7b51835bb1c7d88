//! The gate's answer on one screen.

use super::SEE_ALL;
use super::page::{BOLD, CYAN, DIM, GREEN, PLAIN, Page, RED, Table, YELLOW, left, right};
use crate::api::{Change, ChangeKind, Verdict};
use crate::render::Colour;
use crate::render::format::{self, number};
use crate::render::gate::Comment;

pub(crate) fn comparison(comment: &Comment, colour: Colour) -> String {
    let mut page = Page::new(colour);
    let verdict = match comment.worst.verdict {
        Verdict::Pass => (GREEN.bold(), "PASS  "),
        Verdict::Fail => (RED.bold(), "FAIL  "),
    };
    page.paragraph(verdict, (PLAIN, &comment.summary));
    if !comment.totals.shown.is_empty() {
        write_totals(&mut page, comment);
    }
    if !comment.functions.is_empty() {
        write_functions(&mut page, comment);
    }
    if !comment.changes.shown.is_empty() {
        page.blank();
    }
    for change in &comment.changes.shown {
        write_change(&mut page, change);
    }
    page.left_out(comment.changes.left_out, "change", SEE_ALL);
    if !comment.notes.shown.is_empty() {
        page.heading("Warnings", "");
    }
    for note in &comment.notes.shown {
        page.say(YELLOW, note);
    }
    page.left_out(comment.notes.left_out, "warning", "see format=json");
    page.finish()
}

fn write_totals(page: &mut Page, comment: &Comment) {
    page.heading("Cycles", comment.evidence);
    let columns = vec![
        left("of"),
        left("CPU"),
        right("change"),
        right("limit"),
        right("cycles"),
        left(""),
    ];
    let mut table = Table::new(columns, 0);
    for row in &comment.totals.shown {
        let (style, mark) = match row.fails {
            true => (RED.bold(), "fails"),
            false => (PLAIN, ""),
        };
        table.row(vec![
            (PLAIN, row.subject.clone()),
            (PLAIN, row.target.into()),
            (style, row.change.clone()),
            (DIM, row.limit.clone()),
            (PLAIN, row.cycles.clone()),
            (style, mark.into()),
        ]);
    }
    page.table(&table);
    page.left_out(comment.totals.left_out, "total", "see format=json");
}

fn write_functions(page: &mut Page, comment: &Comment) {
    page.heading(&format!("What accounts for {}", comment.explained), "");
    let mut table = Table::new(vec![right(""), left(""), left("")], 1);
    for row in &comment.functions {
        table.row(vec![
            (PLAIN, row.change.clone()),
            (BOLD, row.function.into()),
            (PLAIN, row.cause.into()),
        ]);
    }
    page.table(&table);
}

fn write_change(page: &mut Page, change: &Change) {
    let style = match change.kind {
        _ if change.fails => RED.bold(),
        ChangeKind::Slower | ChangeKind::Incomparable => YELLOW,
        ChangeKind::Faster => GREEN,
        ChangeKind::Added | ChangeKind::Removed => CYAN,
    };
    page.line(&[
        (style, if change.fails { "fails   " } else { "advice  " }),
        (style, &format!("{}  ", format::change(change))),
        (BOLD, &format::clip(&change.function, 40)),
        (PLAIN, &format!(", {}, on {}", change.part, change.target)),
    ]);
    for (side, version) in format::versions(change) {
        let lines = format::lines(version.first_line, version.last_line);
        let source = (version.source.as_ref()).map_or_else(String::new, |it| format!(" at {it}"));
        let (cycles, unit) = (number(version.cycles), &change.unit);
        let text = format!(
            "{cycles} cycles per {unit}{source}, lines {lines}. {}",
            version.bottleneck
        );
        page.paragraph((DIM, &format!("  {side:<8}")), (PLAIN, &text));
    }
    if let Some(note) = &change.note {
        page.paragraph((DIM, "  note    "), (PLAIN, note));
    }
}
