//! `POST /v1/batch`. Workers read the lines a run at a time, and gather them into groups, each of which
//! costs one job and one commit. A few runs and groups are in flight at a time.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::lines::{Line, Lines, Room};
use super::{State, body, split};
use crate::service::Problem;
use crate::service::config::Limits;
use crate::service::engine::{Answer, Engine};
use crate::service::keys::Caller;
use crate::service::pool::{Cost, PETTY, Pace, Patience, Reservation};
use crate::service::question::{Question, Terms, limited};
use crate::service::request::{Fields, required};

const MAX_RUN_LINES: usize = 512;
const MAX_RUN_BYTES: usize = 256 << 10;
const MAX_GROUP_MEMORY: usize = 3 << 20;
/// For each group in flight, how many answered ones may wait behind a slow one.
const LEAD: usize = 16;

/// Analyse many sources.
///
/// Each line of the body is an `AnalyzeRequest`. Each line of the answer is the `Report` for it, or
/// a `Problem`, in the same order. Blank lines are passed over. Answers start before the body ends.
#[utoipa::path(
    post,
    path = "/v1/batch",
    tag = "analysis",
    request_body(content(
        (ref("#/components/schemas/File") = "application/x-ndjson"),
        (ref("#/components/schemas/File") = "application/octet-stream"),
    )),
    responses((
        status = OK,
        description = "One report or problem a line",
        body = String,
        content_type = "application/x-ndjson",
    )),
)]
pub async fn batch(engine: State, request: Request) -> Result<Response, Problem> {
    let (caller, head, body) = split(request);
    let engine = engine.0;
    body::query_beside_json(&head, &[])?;
    engine.pool.admit_batch()?;
    let pieces = body::pieces(&head.headers, body)?;
    let batch = Batch {
        lines: Lines::new(engine.clone(), pieces, body::declared_length(&head)).await,
        caller,
        is_paid: true,
    };
    // Enough to keep the workers busy while the database waits for the disk.
    let in_flight = 2 * engine.config.workers.get() + 4;
    let (owner, reader) = (batch.caller.name.clone(), engine.clone());
    let read = move |run: Run| {
        let count = run.len();
        let task = tokio::spawn(read(reader.clone(), owner.clone(), run));
        AbortOnDropHandle::new(task).map(move |groups| {
            groups.unwrap_or_else(|_| vec![Group::failed(count, Problem::internal())])
        })
    };
    let memory = engine.pool.memory.clone();
    let turns = Arc::new(Semaphore::new(in_flight));
    let admit = move |group: Group| {
        let (memory, turn) = (memory.clone(), turns.clone().acquire_owned());
        async move {
            let turn = turn.await.expect("it is never closed");
            // Callers that do not read their answers would otherwise fill the memory with them.
            let room_for_answers = memory.for_answers(group.memory).await;
            ((turn, room_for_answers), group)
        }
    };
    let start = move |(admission, group): (Admission, Group)| {
        let (count, engine) = (group.lines.len(), engine.clone());
        let task = tokio::spawn(answer(engine.clone(), group, admission));
        let lost = move |_| join(&engine, vec![Err(Problem::internal()); count]);
        AbortOnDropHandle::new(task).map(move |text| text.unwrap_or_else(lost))
    };
    let answers = stream::unfold(batch, Batch::next_run)
        .map(read)
        .buffered(in_flight)
        .flat_map(stream::iter)
        .then(admit)
        .map(start)
        .buffered(in_flight * LEAD)
        .flat_map(stream::iter)
        .map(Ok::<_, Infallible>);
    let headers = [
        ("content-type", "application/x-ndjson"),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Body::from_stream(answers.boxed())).into_response())
}

struct Batch {
    caller: Caller,
    lines: Lines,
    /// Each line counts against the key's rate, and the request paid for the first.
    is_paid: bool,
}

type Admission = (OwnedSemaphorePermit, Reservation);
type Run = Vec<Result<Line, Problem>>;

#[derive(Default)]
struct Group {
    lines: Vec<Result<Question, Problem>>,
    memory: usize,
    /// The right to have read its lines, kept until they are answered.
    rooms: Vec<Room>,
}

impl Batch {
    /// The lines that have arrived, up to a limit.
    async fn next_run(mut self) -> Option<(Run, Self)> {
        let (mut run, mut bytes) = (Vec::new(), 0);
        while run.len() < MAX_RUN_LINES
            && bytes < MAX_RUN_BYTES
            && let Some(line) = self.lines.next(run.is_empty()).await
        {
            let was_paid = std::mem::take(&mut self.is_paid);
            while !was_paid && let Err(wait) = self.caller.spend() {
                tokio::time::sleep(wait).await;
                bytes = MAX_RUN_BYTES;
            }
            bytes += line.as_ref().map_or(0, |line| line.text.len());
            run.push(line);
        }
        (!run.is_empty()).then_some((run, self))
    }
}

impl Group {
    fn failed(count: usize, problem: Problem) -> Self {
        let lines = vec![Err(problem); count];
        Self {
            lines,
            ..Self::default()
        }
    }
}

async fn read(engine: Arc<Engine>, owner: Arc<str>, run: Run) -> Vec<Group> {
    let (count, limits) = (run.len(), engine.config.limits);
    let cost = Cost::of_parsing(run.iter().flatten().map(|line| line.text.len()).sum());
    let work = move |_: &_| Ok(groups(&limits, &owner, &run));
    let groups = engine.pool.run(cost, Patience::Batch, work).await;
    groups.unwrap_or_else(|problem| vec![Group::failed(count, problem)])
}

/// A slow line ends its group.
fn groups(limits: &Limits, owner: &Arc<str>, run: &Run) -> Vec<Group> {
    let mut latest: Option<Arc<Terms>> = None;
    let mut question = |line: &Line| {
        let fields = Fields::from_json(line.text.trim_ascii(), &["source"])?;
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
        if groups.last().is_none_or(|it| it.memory >= MAX_GROUP_MEMORY) {
            groups.push(Group::default());
        }
        let group = groups.last_mut().expect("there is one");
        let question = line
            .as_ref()
            .map_err(Problem::clone)
            .and_then(&mut question);
        group.memory += match &question {
            Ok(question) if question.cost.pace == Pace::Quick => question.cost.memory,
            Ok(_) => MAX_GROUP_MEMORY,
            Err(_) => 0,
        };
        group.lines.push(question);
        if let Ok(Line { room, .. }) = line
            && !group
                .rooms
                .last()
                .is_some_and(|last| Arc::ptr_eq(last, room))
        {
            group.rooms.push(room.clone());
        }
    }
    groups
}

async fn answer(engine: Arc<Engine>, group: Group, _admission: Admission) -> Vec<Bytes> {
    let mut questions = Vec::with_capacity(group.lines.len());
    let asked = group
        .lines
        .into_iter()
        .map(|line| line.map(|it| questions.push(it)));
    let asked: Vec<Result<(), Problem>> = asked.collect();
    let mut answers = engine.answer_group(questions).await.into_iter();
    let mut next = |()| answers.next().expect("one for each question");
    let outcomes = asked.into_iter().map(|line| line.and_then(&mut next));
    join(&engine, outcomes.collect())
}

/// One line for each outcome. Small ones are copied together, and large ones are not copied.
fn join(engine: &Engine, outcomes: Vec<Result<Answer, Problem>>) -> Vec<Bytes> {
    let lengths = outcomes.iter().flatten().map(|answer| answer.json.len());
    let length: usize = lengths.filter(|&length| length <= PETTY).sum();
    let mut text = Vec::with_capacity(length + outcomes.len());
    let (mut parts, memory) = (Vec::new(), &engine.pool.memory);
    for outcome in outcomes {
        match outcome {
            Ok(answer) if answer.json.len() > PETTY => {
                parts.extend([memory.hold(std::mem::take(&mut text)), answer.json]);
            }
            Ok(answer) => text.extend_from_slice(&answer.json),
            Err(problem) => text.append(&mut problem.to_json()),
        }
        text.push(b'\n');
    }
    parts.push(memory.hold(text));
    parts.retain(|part: &Bytes| !part.is_empty());
    parts
}
