//! `cargo xtask train`: fits the branch model to recorded runs of real programs, or judges the method.

mod boost;
mod c_programs;
mod corpus;
mod lesson;
mod rust_programs;
mod score;

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use cyclecast::frequency::learned::Model;

use corpus::Build;
use lesson::Lesson;
use score::{HEADING, Score};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Write nothing, but score each program with a model that was trained on others.
    #[arg(long)]
    judge: bool,
    /// Leave the programs out in this many groups.
    #[arg(long, requires = "judge", default_value = "5", value_parser = clap::value_parser!(u8).range(2..))]
    folds: u8,
    /// Use only these programs, to try the method quickly.
    #[arg(long, requires = "judge", num_args = 2..)]
    only: Vec<String>,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let builds = corpus::load(&arguments.only)?;
    let programs = builds.chunk_by(|one, other| one.recipe.program == other.recipe.program);
    let programs: Vec<Vec<Lesson>> = programs.map(lessons).collect::<Result<_>>()?;
    if arguments.judge {
        return judge(&programs, arguments.folds.into());
    }
    let path = crate::root().join("crates/cyclecast-core/data/branches/model.tsv");
    fs::write(&path, fit(programs.iter()).to_string())?;
    let branches: usize = programs.iter().flatten().map(|it| it.samples.len()).sum();
    println!("wrote {} from {branches} branches", path.display());
    Ok(())
}

fn lessons(builds: &[Build]) -> Result<Vec<Lesson<'_>>> {
    builds
        .iter()
        .map(|it| Lesson::of(it, builds.len()))
        .collect()
}

fn fit<'a>(programs: impl Iterator<Item = &'a Vec<Lesson<'a>>>) -> Model {
    boost::fit(&Vec::from_iter(
        programs.flatten().flat_map(|it| &it.samples),
    ))
}

/// All builds of a program are left out together.
fn judge(programs: &[Vec<Lesson>], folds: usize) -> Result<()> {
    println!("{:36}{HEADING}", "");
    let mut groups: BTreeMap<String, [Vec<Score>; 2]> = BTreeMap::new();
    for fold in 0..folds.min(programs.len()) {
        let others = (0..programs.len()).filter(|it| it % folds != fold);
        let model = fit(others.map(|it| &programs[it]));
        for lesson in programs.iter().skip(fold).step_by(folds).flatten() {
            let recipe = &lesson.build.recipe;
            let group = format!("{:6}{:8}", recipe.language, recipe.architecture.to_string());
            let score = Score::of(lesson, &lesson.estimate(Some(&model))?);
            println!("{:16}{group}{:6}{score}", recipe.program, recipe.compiler);
            let [learned, equal] = groups.entry(group).or_default();
            learned.push(score);
            equal.push(Score::of(lesson, &lesson.estimate(None)?));
        }
    }
    for (group, [learned, equal]) in groups {
        println!("{:16}{group:20}{}", "mean", Score::mean(&learned));
        println!("{:16}{group:20}{}", "equal odds", Score::mean(&equal));
    }
    Ok(())
}
