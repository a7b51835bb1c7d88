//! What one build of a program teaches: the branches that ran, and their counts.

use anyhow::Result;
use cyclecast::cfg::{BlockId, Cfg, FunctionId};
use cyclecast::frequency::learned::{self, FeatureContext, Features, Model};
use cyclecast::frequency::{self, Frequencies, Surroundings};
use cyclecast::input;
use cyclecast::ir::{Program, Stop};
use cyclecast::options::{Estimator, Options};
use cyclecast::profile::Profile;

use super::corpus::Build;

pub(super) struct Lesson<'a> {
    pub build: &'a Build,
    pub program: Program<'a>,
    pub cfg: Cfg,
    /// Those of the library.
    pub functions: Vec<FunctionId>,
    pub samples: Vec<Sample>,
    profile: Profile,
}

/// A branch that ran.
pub(super) struct Sample {
    pub features: Features,
    pub runs: f32,
    /// The runs in which it jumped.
    pub taken: f32,
    /// It alone decides the trips of its loop.
    pub is_only_exit: bool,
    pub weight: f32,
}

impl<'a> Lesson<'a> {
    /// `builds` is how many its program has. They teach much the same, so each counts for less.
    pub(super) fn of(build: &'a Build, builds: usize) -> Result<Self> {
        let (options, stop) = (Options::default(), &Stop::default());
        let (source, architecture) = (&build.executable, build.recipe.architecture);
        let program = input::read(source, architecture, options.for_reading(), stop)?;
        let cfg = Cfg::of(&program, stop)?;
        let name = |id: FunctionId| program.function_name(&program.functions[id]);
        let functions = cfg
            .whole_functions()
            .filter(|&id| build.functions.contains(name(id)));
        let mut lesson = Self {
            build,
            functions: functions.collect(),
            profile: Profile::read(&build.profile, source, &program, &cfg, stop)?,
            program,
            cfg,
            samples: Vec::new(),
        };
        let mut samples = lesson.samples()?;
        // A large program counts for more than a small one, but not in proportion.
        let weight = (1500.0 * samples.len() as f32 / builds as f32).sqrt();
        let scale = weight / samples.iter().map(|each| each.weight).sum::<f32>();
        samples.iter_mut().for_each(|each| each.weight *= scale);
        lesson.samples = samples;
        Ok(lesson)
    }

    /// How often a block's last instruction ran, and how often it jumped.
    pub(super) fn counts(&self, block: BlockId) -> (f64, f64) {
        let Some(last) = self.cfg.blocks[block].instructions.clone().last() else {
            return (0.0, 0.0);
        };
        let branches = self.profile.taken_branches.iter();
        let taken = branches.flat_map(|it| it.range((last, None)..(last + 1, None)));
        (self.profile.runs[last as usize], taken.map(|it| it.1).sum())
    }

    /// The instructions that a function executes if its blocks run so often.
    pub(super) fn executed(&self, function: FunctionId, runs: impl Fn(BlockId) -> f64) -> f64 {
        let size = |block: BlockId| self.cfg.blocks[block].instructions.len() as f64;
        let blocks = self.cfg.blocks_of(function).iter();
        blocks.map(|&block| size(block) * runs(block)).sum()
    }

    /// By a branch model, or else by equal odds.
    pub(super) fn estimate(&self, model: Option<&Model>) -> Result<Frequencies> {
        let (program, cfg, stop) = (&self.program, &self.cfg, &Stop::default());
        let mut options = Options::default();
        let Some(model) = model else {
            options.estimator = Estimator::Equal;
            return Ok(frequency::estimate(
                program,
                cfg,
                &options,
                Surroundings::Unknown,
                stop,
            )?);
        };
        let guesses = learned::probabilities(program, cfg, model, stop)?;
        Ok(frequency::estimate_from(
            guesses,
            program,
            cfg,
            &options,
            Surroundings::Unknown,
            stop,
        )?)
    }

    fn samples(&self) -> Result<Vec<Sample>> {
        let cfg = &self.cfg;
        let context = FeatureContext::of(&self.program, cfg, &Stop::default())?;
        let mut samples = Vec::new();
        for &function in &self.functions {
            let blocks = cfg.blocks_of(function);
            let total: f64 = blocks.iter().map(|&block| self.counts(block).0).sum();
            for &block in blocks {
                let (runs, taken) = self.counts(block);
                let Some(features) = (runs > 0.0).then(|| context.features(block)).flatten() else {
                    continue;
                };
                samples.push(Sample {
                    features,
                    runs: runs as f32,
                    taken: taken.min(runs) as f32,
                    is_only_exit: context.is_only_exit(block),
                    // A branch matters a little more for running often, within its function and in all.
                    weight: (runs / total).powf(0.15) as f32 * (runs as f32).powf(0.03),
                });
            }
        }
        Ok(samples)
    }
}
