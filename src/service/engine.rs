//! Answers questions: from the store if it can, and otherwise once, however many ask at a time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};

use super::config::Config;
use super::metrics::Metrics;
use super::pool::{Cost, PETTY, Pace, Patience, Pool};
use super::question::Question;
use super::repeats::Repeats;
use super::store::{Key, Packed, Row, Store, bundle};
use super::{Problem, json};
use crate::analysis;

type Questions = Arc<[Question]>;
type Outcome = Result<Answer, Problem>;

pub struct Engine {
    pub config: Config,
    pub store: Store,
    pub pool: Pool,
    pub metrics: Arc<Metrics>,
    pub repeats: Repeats,
    /// Only those who wait keep the work alive.
    in_flight: Mutex<HashMap<Key, WeakShared<BoxFuture<'static, Outcome>>>>,
}

#[derive(Clone)]
pub struct Answer {
    pub json: Bytes,
    pub is_hit: bool,
    /// Whether its `id` can be fetched from the database.
    pub is_stored: bool,
}

impl Engine {
    pub fn new(config: Config, store: Store, pool: Pool, metrics: Arc<Metrics>) -> Self {
        Self {
            config,
            store,
            pool,
            metrics,
            repeats: Repeats::new(),
            in_flight: Mutex::default(),
        }
    }

    pub async fn answer(self: &Arc<Self>, question: Question, patience: Patience) -> Outcome {
        let key = question.key;
        if let Some(packed) = self.store.recent(key) {
            return self.hit(packed, patience).await;
        }
        let is_lone = question.cost.is_tiny() && self.pool.is_idle();
        let mut flight = {
            let mut in_flight = self.in_flight.lock().expect("no holder can panic");
            if let Some(flight) = in_flight.get(&key).and_then(WeakShared::upgrade) {
                self.metrics.merged.inc();
                flight
            } else {
                let landing = Landing(self.clone(), key);
                let work = async move {
                    let landing = landing;
                    let mut outcomes = landing.0.answer_all([question].into(), patience).await?;
                    outcomes.pop().expect("one for each question")
                };
                let flight = work.boxed().shared();
                in_flight.extend(flight.downgrade().map(|weak| (key, weak)));
                flight
            }
        };
        if is_lone && let Some(outcome) = self.pool.vigil.keep(&mut flight).await {
            return outcome;
        }
        flight.await
    }

    /// Answers lines of one caller's batch together. If that fails they are tried one by one, so that a panic
    /// or a deadline costs only the line that caused it.
    pub async fn answer_group(self: &Arc<Self>, questions: Vec<Question>) -> Vec<Outcome> {
        let questions: Questions = questions.into();
        if questions.len() > 1
            && let Ok(outcomes) = self.answer_all(questions.clone(), Patience::Batch).await
        {
            return outcomes;
        }
        let mut outcomes = Vec::new();
        for question in questions.iter() {
            outcomes.push(self.answer(question.clone(), Patience::Batch).await);
        }
        outcomes
    }

    /// Answers many with one look in the store, one job and one commit. Fails if the job does.
    async fn answer_all(
        &self,
        questions: Questions,
        patience: Patience,
    ) -> Result<Vec<Outcome>, Problem> {
        let keys: Vec<Key> = questions.iter().map(|question| question.key).collect();
        let found = self.store.find_all(&keys).await;
        // Each question that is not stored is worked out where it first appears.
        let mut places: foldhash::HashMap<Key, usize> = HashMap::default();
        let mut new: Vec<usize> = Vec::new();
        for index in (0..keys.len()).filter(|&index| found[index].is_none()) {
            places.entry(keys[index]).or_insert_with(|| {
                new.push(index);
                new.len() - 1
            });
        }
        let worked_out = match new.is_empty() {
            true => Vec::new(),
            false => self.work_out(questions, new, patience).await?,
        };
        let mut outcomes = Vec::with_capacity(keys.len());
        for (key, found) in keys.iter().zip(found) {
            outcomes.push(match found {
                Some(packed) => self.hit(packed, patience).await,
                None => worked_out[places[key]].clone(),
            });
        }
        Ok(outcomes)
    }

    /// The JSON of a result from the store.
    pub async fn unpack(&self, packed: Packed, patience: Patience) -> Result<Bytes, Problem> {
        if let Some(json) = packed.plain() {
            return Ok(json.clone());
        }
        let (length, memory) = (packed.length(), self.pool.memory.clone());
        let _room = match (patience, packed.body.len()) {
            (Patience::Batch, _) | (_, ..=PETTY) => None,
            (_, bytes) => Some(memory.for_body(bytes).ok_or_else(Problem::no_memory)?),
        };
        let unpack = move || match packed.unpack() {
            Ok(json) => Ok(memory.hold(json)),
            Err(error) => {
                tracing::error!(%error, "a stored result cannot be read");
                Err(Problem::internal())
            }
        };
        if length <= PETTY {
            return unpack();
        }
        let (cost, unpack) = (Cost::of_copying(length), move |_: &_| unpack());
        self.pool.run(cost, patience, unpack).boxed().await
    }

    pub async fn hit(&self, packed: Packed, patience: Patience) -> Outcome {
        self.metrics.hits.inc();
        Ok(Answer {
            json: self.unpack(packed, patience).await?,
            is_hit: true,
            is_stored: true,
        })
    }

    /// Analyses and stores the questions at these indices.
    async fn work_out(
        &self,
        questions: Questions,
        indices: Vec<usize>,
        patience: Patience,
    ) -> Result<Vec<Outcome>, Problem> {
        self.metrics.misses.inc_by(indices.len() as u64);
        let cost: Cost = indices.iter().map(|&index| questions[index].cost).sum();
        let cost = match patience {
            Patience::Request => cost,
            Patience::Batch => cost.in_batch(),
        };
        let (limits, memory) = (self.config.limits, self.pool.memory.clone());
        let work = move |stop: &_| {
            let mut results = Vec::with_capacity(indices.len());
            // Most answers fit, so they need not be moved as they grow.
            let mut buffer = BytesMut::with_capacity((cost.memory / 3).min(limits.max_answer));
            let mut analyze = |question: &Question| {
                let (source, options) = (&question.source, &question.terms.options);
                let report = analysis::analyze_as(question.id, source, options, stop)?;
                let (json, packed) = json::write(&mut buffer, report, &limits, stop)?;
                let json = match json.len() <= PETTY {
                    true => json.freeze(),
                    false => memory.hold(json),
                };
                results.push((question.key, packed.unwrap_or_else(|| Packed::of(&json))));
                Ok(json)
            };
            let reports = indices.iter().map(|&index| analyze(&questions[index]));
            let reports: Vec<Result<Bytes, Problem>> = reports.collect();
            let owner = &questions[0].terms.owner;
            let row = |(key, packed)| Row::new(key, owner.clone(), packed);
            let rows = match patience {
                Patience::Request => results.into_iter().map(row).collect(),
                Patience::Batch => bundle::rows(owner, results),
            };
            Ok((reports, rows))
        };
        let (reports, rows) = self.pool.run(cost, patience, work).await?;
        let is_followed = cost.pace == Pace::Bulk && self.pool.has_backlog();
        let is_stored = rows.is_empty() || self.store.put(rows, is_followed).await;
        let answer = |json| Answer {
            json,
            is_hit: false,
            is_stored,
        };
        Ok(reports.into_iter().map(|json| json.map(answer)).collect())
    }
}

/// Takes a flight off the list when it has ended or been abandoned.
struct Landing(Arc<Engine>, Key);

impl Drop for Landing {
    fn drop(&mut self) {
        let mut in_flight = self.0.in_flight.lock().expect("no holder can panic");
        in_flight.remove(&self.1);
    }
}
