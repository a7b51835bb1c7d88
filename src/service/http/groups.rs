//! Turns the lines of a batch into questions, in groups that each cost one job and one commit.

use std::sync::Arc;

use super::lines::{Line, Room};
use crate::render::Format;
use crate::service::Problem;
use crate::service::config::Limits;
use crate::service::pool::Pace;
use crate::service::question::{Question, Terms, limited};
use crate::service::request::{Fields, required};

const MAX_MEMORY: usize = 3 << 20;

/// Lines that follow each other.
pub type Run = Vec<Result<Line, Problem>>;

#[derive(Default)]
pub struct Group {
    pub lines: Vec<Result<Question, Problem>>,
    pub memory: usize,
    /// The right to have read its lines, kept until they are answered.
    pub rooms: Vec<Room>,
}

pub fn of(limits: &Limits, owner: &Arc<str>, run: &Run) -> Vec<Group> {
    let mut latest: Option<Arc<Terms>> = None;
    let mut question = |line: &Line| {
        let fields = Fields::from_json(line.text.trim_ascii(), &["source", "format"])?;
        check_format(fields.format)?;
        let source = required(fields.source, "source")?;
        let options = limited(limits, fields.options)?;
        let terms = match latest.take().filter(|it| it.options == options) {
            Some(terms) => terms,
            None => Terms::new(owner.clone(), options)?,
        };
        Question::new(limits, latest.insert(terms).clone(), source.into())
    };
    let mut groups: Vec<Group> = Vec::new();
    for line in run {
        let question = (line.as_ref().map_err(Problem::clone)).and_then(&mut question);
        let memory = match &question {
            Ok(question) if question.cost.pace == Pace::Quick => question.cost.memory,
            // A slow one fills a group, so that the lines before it need not wait for it.
            Ok(_) => MAX_MEMORY,
            Err(_) => 0,
        };
        let group = match groups.last_mut() {
            Some(last) if last.memory + memory <= MAX_MEMORY => last,
            _ => groups.push_mut(Group::default()),
        };
        group.memory += memory;
        group.lines.push(question);
        if let Ok(line) = line {
            group.keep(&line.room);
        }
    }
    groups
}

pub fn check_format(format: Option<Format>) -> Result<(), Problem> {
    match format {
        None | Some(Format::Json) => Ok(()),
        Some(_) => Err(Problem::bad_request(
            "a batch answers in JSON only; /v1/results/{id} gives a report in any `format`",
        )),
    }
}

impl Group {
    pub fn failed(count: usize, problem: Problem) -> Self {
        Self {
            lines: vec![Err(problem); count],
            ..Self::default()
        }
    }

    fn keep(&mut self, room: &Room) {
        if !self.rooms.last().is_some_and(|it| Arc::ptr_eq(it, room)) {
            self.rooms.push(room.clone());
        }
    }
}
