//! Runs the workload of the crate that the argument names, or lists the crates.

use fastrand::Rng;

/// Returns a number that depends on all its work.
type Workload = fn(&mut Rng) -> usize;

const WORKLOADS: [(&str, Workload); 5] = [
    ("pulldown_cmark", markdown),
    ("quick_xml", xml),
    ("serde_json", json),
    ("similar", differences),
    ("toml", settings),
];

fn main() {
    let wanted = std::env::args().nth(1);
    for (name, workload) in WORKLOADS {
        match &wanted {
            None => println!("{name}"),
            Some(wanted) if wanted == name => println!("{}", workload(&mut Rng::with_seed(1))),
            Some(_) => {}
        }
    }
}

fn word(random: &mut Rng) -> String {
    String::from_iter((0..random.usize(2..10)).map(|_| random.lowercase()))
}

fn sentence(random: &mut Rng) -> String {
    Vec::from_iter((0..random.usize(3..16)).map(|_| word(random))).join(" ")
}

fn document(random: &mut Rng, parts: usize) -> String {
    let part = |_| {
        let (name, text, more) = (word(random), sentence(random), sentence(random));
        match random.u8(0..12) {
            0 => format!("## {text}\n\n"),
            1 => format!("```{name}\n{text}\n    {more}\n```\n\n"),
            2 | 3 => format!("- {text}\n  - `{name}`: {more}\n"),
            4 => format!("> {text} &amp; <b>{name}</b>\n\n"),
            5 => format!("\n| {name} | size |\n|---|--:|\n| {text} | 4 |\n\n"),
            6 => format!("{text} [{name}](docs/{name}.md) {more}.\n"),
            7 => format!("{text} *{name}*, and **{more}**.\n\n"),
            _ => format!("{text}, {more}.\n"),
        }
    };
    (0..parts).map(part).collect()
}

fn markdown(random: &mut Rng) -> usize {
    let text = document(random, 8000);
    pulldown_cmark::Parser::new_ext(&text, pulldown_cmark::Options::all()).count()
}

fn xml(random: &mut Rng) -> usize {
    let item = |id: u32| {
        let (name, text) = (word(random), sentence(random));
        let note = if id.is_multiple_of(9) {
            "<!-- new --><![CDATA[a < b]]>"
        } else {
            ""
        };
        format!(
            "<item id=\"{id}\" kind='{name}'>\n <title>{text} &amp; co</title>{note}<{name}/>\n</item>\n"
        )
    };
    let text = format!(
        "<?xml version=\"1.0\"?><feed>{}</feed>",
        String::from_iter((0..6000).map(item))
    );
    let (mut reader, mut count) = (quick_xml::NsReader::from_str(&text), 0);
    loop {
        count += match reader.read_event().expect("it is well formed") {
            quick_xml::events::Event::Eof => return count,
            quick_xml::events::Event::Start(tag) => tag.attributes().count(),
            _ => 1,
        }
    }
}

fn json(random: &mut Rng) -> usize {
    let record = |id: u32| {
        let tags = Vec::from_iter((0..random.u8(0..5)).map(|_| word(random)));
        let text = sentence(random) + if id.is_multiple_of(7) { "\n\"é\"" } else { "" };
        let parent = random.bool().then_some(id / 2);
        serde_json::json!({"id": id, "text": text, "tags": tags, "place": {"x": random.f32(), "parent": parent}})
    };
    let value = serde_json::Value::from_iter((0..3000).map(record));
    let read = |text: String| serde_json::from_str::<serde_json::Value>(&text).expect("it is JSON");
    read(format!("{:#}", read(value.to_string())))
        .to_string()
        .len()
}

fn differences(random: &mut Rng) -> usize {
    let old = document(random, 2500);
    let edit = |line: &str| match random.u8(0..30) {
        0 => String::new(),
        1 => format!("{}\n{line}\n", sentence(random)),
        _ => format!("{line}\n"),
    };
    let new: String = old.lines().map(edit).collect();
    let length = |algorithm: similar::Algorithm| {
        let difference = similar::TextDiff::configure()
            .algorithm(algorithm)
            .diff_lines(&old, &new);
        difference.unified_diff().to_string().len()
    };
    length(similar::Algorithm::Myers) + length(similar::Algorithm::Patience)
}

fn settings(random: &mut Rng) -> usize {
    let package = |id: u32| {
        let (name, text, share) = (word(random), sentence(random), random.f32());
        format!(
            "# {text}\n[[package]]\nname = \"{name}\"\nsize = {id}\nshare = {share:.3}\nneeds = [\n  'a', \"{name}\",\n]\n\
             source = {{ path = \"{text}\", optional = true }}\n\n[package.more]\nbuilt.on = 2020-01-02\n\n"
        )
    };
    let text: String = (0..1200).map(package).collect();
    text.parse::<toml::Table>().expect("it is TOML").len()
}
