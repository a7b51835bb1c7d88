//! SQLite: crashes, eviction, and files that are full, locked, lost, damaged or not ours.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use sqlx::{Connection, Executor, SqliteConnection};
use tempfile::TempDir;

use crate::batch::line;
use crate::common::sample;
use crate::common::server::*;

fn place() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let database = folder.path().join("results.db");
    (folder, database)
}

/// Runs `statement` as another program would, and `then` while that connection is open.
fn with_sql(database: &Path, statement: &'static str, then: impl FnOnce()) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let url = format!("sqlite://{}?mode=rwc", database.display());
    let mut connection = runtime.block_on(SqliteConnection::connect(&url)).unwrap();
    runtime.block_on(connection.execute(statement)).unwrap();
    then();
    runtime.block_on(connection.close()).unwrap();
}

/// Analysis goes on while the database fails, and says so.
#[track_caller]
pub fn check_degraded(server: &Client) {
    let reply = server.post(ANALYZE, fresh()).ok();
    assert_eq!(reply.header("content-location"), "");
    assert_eq!(server.get(&reply.path()).body, reply.body);
    server.get("/readyz").refused(503, "database");
    server.get("/healthz").ok();
    assert_eq!(server.metric("database_up"), 0);
    assert!(server.metric("database_errors_total") > 0);
}

#[track_caller]
pub fn check_recovery(server: &Client) {
    wait_until("it is ready", || server.get("/readyz").status == 200);
    let reply = server.post(ANALYZE, fresh()).ok();
    assert_eq!(reply.header("content-location"), reply.path());
}

/// On a server with `--max-database=1MiB`.
pub fn check_eviction(server: &Client) {
    let post = || server.post(ANALYZE, fresh().repeat(20)).ok().path();
    let (favourite, forgotten) = (post(), post());
    while server.metric("cache_evictions_total") < 150 {
        server.get(&favourite).ok();
        (0..10).for_each(|_| drop(server.get(&post()).ok()));
    }
    assert_eq!(server.get(&forgotten).status, 404);
    assert!((1 << 19..=1 << 20).contains(&server.metric("database_bytes")));
}

/// The path and the text of each result of a batch of new lines.
pub fn post_batch(server: &Client, lines: usize) -> Vec<(String, String)> {
    let batch: String = (0..lines).map(|_| line(&fresh())).collect();
    let text = server.post("/v1/batch", batch).ok().text();
    let result = |line: &str| {
        let report: serde_json::Value = serde_json::from_str(line).unwrap();
        let path = format!("/v1/results/{}", report["id"].as_str().unwrap());
        (path, line.to_owned())
    };
    text.lines().map(result).collect()
}

/// On a server with `--max-database=1MiB`.
pub fn check_eviction_of_batches(server: &Client) {
    let (first, before) = (
        post_batch(server, 500),
        server.metric("cache_evictions_total"),
    );
    let (favourite, forgotten) = (&first[0], &first[499]);
    while server.metric("cache_evictions_total") < before + 10_000 {
        assert_eq!(server.get(&favourite.0).text(), favourite.1);
        server.get(&post_batch(server, 500)[0].0).ok();
    }
    assert_eq!(server.get(&forgotten.0).status, 404);
    assert!((1 << 19..=1 << 20).contains(&server.metric("database_bytes")));
}

/// The two may be one server. Each deletes every fourth line of one batch, at the same time.
pub fn check_deletion_from_a_batch(servers: [&Client; 2]) {
    let results = post_batch(servers[0], 200);
    std::thread::scope(|scope| {
        for (first, server) in servers.into_iter().enumerate() {
            let own = results.iter().skip(first).step_by(4);
            scope.spawn(|| own.for_each(|(path, _)| assert_eq!(server.delete(path).status, 204)));
        }
    });
    for (index, (path, text)) in results.iter().enumerate() {
        match index % 4 {
            0 | 1 => assert_eq!(servers[1].get(path).status, 404),
            _ => assert_eq!(servers[1].get(path).text(), *text),
        }
    }
}

#[test]
fn the_lines_of_a_batch_outlive_a_kill_and_are_deleted_one_by_one() {
    let (_folder, database) = place();
    let server = Server::on(&database, "");
    let results = post_batch(&server, 300);
    server.process.signal(Signal::KILL);
    drop(server);
    let server = Server::on(&database, "");
    for (path, text) in &results {
        assert_eq!(server.get(path).text(), *text);
    }
    check_deletion_from_a_batch([&server, &server]);
}

#[test]
fn no_byte_of_a_deleted_line_stays_in_the_file() {
    let (_folder, database) = place();
    let server = Server::on(&database, "");
    let results = post_batch(&server, 5);
    server.stop();
    let count_frames = || {
        let bytes = fs::read(&database).unwrap();
        let magic = zstd::zstd_safe::MAGICNUMBER.to_le_bytes();
        memchr::memmem::find_iter(&bytes, &magic).count()
    };
    assert_eq!(count_frames(), 1);
    let server = Server::on(&database, "");
    assert_eq!(server.delete(&results[2].0).status, 204);
    let bytes = fs::read(&database).unwrap();
    let is_there =
        |(_, text): &(_, String)| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    assert_eq!(
        Vec::from_iter(results.iter().map(is_there)),
        [true, true, false, true, true]
    );
    assert_eq!(count_frames(), 0);
}

#[test]
fn twenty_kills_under_load_lose_no_answered_result() {
    let (_folder, database) = place();
    let mut answered = Vec::new();
    for _ in 0..20 {
        let server = Server::on(&database, "");
        let (replies, _) = server.under_load(|more_answers| {
            more_answers();
            server.process.signal(Signal::KILL);
        });
        answered.extend(replies);
    }
    let server = Server::on(&database, "");
    for reply in answered {
        assert_eq!(server.get(&reply.path()).text(), reply.text());
    }
}

#[test]
fn the_file_is_private_and_bounded_and_keeps_what_is_used() {
    let (folder, database) = place();
    let server = Server::on(&database, "--max-database=1MiB");
    check_eviction(&server);
    check_eviction_of_batches(&server);
    for file in fs::read_dir(&folder).unwrap() {
        assert_eq!(
            file.unwrap().metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    server.stop();
    assert!(database.metadata().unwrap().len() <= 1 << 20);
    let orphans = "CREATE TEMP TABLE orphans (count CHECK (count = 0)); INSERT INTO orphans \
                   SELECT count(*) FROM members WHERE bundle NOT IN (SELECT key FROM results)";
    with_sql(&database, orphans, || ());
}

#[test]
fn a_locked_database_leaves_analysis_working() {
    let server = Server::start("");
    let stored = server.post(ANALYZE, CHAIN).ok().path();
    with_sql(&server.database(), "BEGIN EXCLUSIVE", || {
        check_degraded(&server);
        for (path, text) in post_batch(&server, 3) {
            assert_eq!(server.get(&path).text(), text);
        }
        server.get(&stored).ok();
        server.delete(&stored).refused(503, "database");
    });
    check_recovery(&server);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_leaves_analysis_working() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    use std::process::Command;

    let script = "trap '' XFSZ; exec \"$0\" serve";
    let server = Server::launch(Command::new("sh").args(["-c", script, BINARY])).unwrap();
    let allow = |current: Option<u64>| {
        let limit = Rlimit {
            current,
            maximum: None,
        };
        prlimit(
            Some(Pid::from_child(&server.process.0)),
            Resource::Fsize,
            limit,
        )
        .unwrap();
    };
    allow(Some(120_000));
    wait_until("the file is full", || {
        server
            .post(ANALYZE, fresh())
            .ok()
            .header("content-location")
            .is_empty()
    });
    check_degraded(&server);
    allow(None);
    check_recovery(&server);
}

#[test]
fn a_file_that_is_removed_is_noticed_and_made_again() {
    let server = Server::start("");
    server.post(ANALYZE, CHAIN).ok();
    fs::remove_file(server.database()).unwrap();
    wait_until("it notices", || server.metric("database_errors_total") > 0);
    check_recovery(&server);
    assert_eq!(server.post(ANALYZE, CHAIN).header("x-cache"), "miss");
    assert!(server.database().exists());
}

#[test]
fn a_file_that_must_not_be_used_is_named_and_left_alone() {
    let (_folder, database) = place();
    let check = |words: &str| {
        let before = fs::read(&database).unwrap();
        let launched = Server::launch(cyclecast().args(["serve", "--database"]).arg(&database));
        let refusal = launched.err().expect("it should refuse to start");
        let refusal = Vec::from_iter(refusal.split_whitespace()).join(" ");
        assert!(
            refusal.contains("results.db") && refusal.contains(words),
            "{refusal}"
        );
        assert!(fs::read(&database).unwrap() == before);
    };
    with_sql(&database, "CREATE TABLE invoices (total)", || ());
    check("another program");
    fs::write(&database, "the only copy of my notes, ".repeat(100)).unwrap();
    check("damaged");

    fs::remove_file(&database).unwrap();
    let server = Server::on(&database, "");
    (0..20).for_each(|_| drop(server.post(ANALYZE, fresh())));
    server.stop();
    let sound = fs::read(&database).unwrap();
    fs::write(&database, &sound[..sound.len() / 2]).unwrap();
    check("damaged");
    let mut scribbled = sound.clone();
    scribbled[sound.len() - 8192..].fill(0xff);
    fs::write(&database, scribbled).unwrap();
    check("damaged");

    fs::write(&database, sound).unwrap();
    let migration = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
                     VALUES (9999, 'later', 1, x'00', 0)";
    with_sql(&database, migration, || ());
    check("newer release");
}

#[test]
fn a_result_whose_bytes_have_changed_is_not_served() {
    let (_folder, database) = place();
    let server = Server::on(&database, "");
    let first = server.post(ANALYZE, CHAIN).ok();
    server.stop();
    let mut bytes = fs::read(&database).unwrap();
    let field = r#""cycles_per_iteration":"#;
    let digit = memchr::memmem::find(&bytes, field.as_bytes()).unwrap() + field.len();
    bytes[digit] = b'9';
    fs::write(&database, &bytes).unwrap();

    let server = Server::on(&database, "");
    server.get(&first.path()).refused(503, "database");
    assert_eq!(server.post(ANALYZE, CHAIN).text(), first.text());
    check_degraded(&server);
    server.get("/readyz").refused(503, "damaged");
    assert!(server.stop().1.contains("results.db"));
    assert!(fs::read(&database).unwrap() == bytes);
}

/// Each schema leaves a database and a list of what is in it. Only the newest pair is ever rewritten.
#[test]
fn the_databases_of_all_releases_are_read() {
    const KEYS: &str = "--api-keys=ci:named-0123456789abcdef,unnamed-0123456789abcdef";
    let schema = sqlx::migrate!("migrations/sqlite").iter().count();
    let current = sample(&format!("service/schema-{schema}.sqlite"));
    if is_updating() {
        let _ = fs::remove_file(&current);
        let server = Server::on(&current, KEYS);
        let mut list = String::new();
        for (key, length) in [
            ("named-0123456789abcdef", 1),
            ("unnamed-0123456789abcdef", 200),
        ] {
            let client = server.with("x-api-key", key);
            let reply = client
                .post(&format!("{ANALYZE}&detail=full"), CHAIN.repeat(length))
                .ok();
            list += &format!("{key} {} {}\n", reply.path(), blake3::hash(&reply.body));
            for (path, text) in post_batch(&client, 3) {
                list += &format!("{key} {path} {}\n", blake3::hash(text.as_bytes()));
            }
        }
        server.stop();
        fs::write(current.with_extension("txt"), list).unwrap();
    }
    assert!(
        current.exists(),
        "set UPDATE_EXPECTED=1 to write this schema's database"
    );
    let files = fs::read_dir(sample("service"))
        .unwrap()
        .map(|file| file.unwrap().path());
    for fixture in files.filter(|file| file.extension().unwrap() == "sqlite") {
        let (_folder, database) = place();
        fs::copy(&fixture, &database).unwrap();
        let server = Server::on(&database, KEYS);
        for entry in fs::read_to_string(fixture.with_extension("txt"))
            .unwrap()
            .lines()
        {
            let [key, path, digest] = Vec::from_iter(entry.split(' '))[..] else {
                panic!("{entry}");
            };
            let client = server.with("x-api-key", key);
            assert_eq!(
                blake3::hash(&client.get(path).ok().body).to_string(),
                digest
            );
            // Other formats are promised only while reports keep their shape.
            let text = client.get(&format!("{path}?format=text"));
            if text.status != 200 {
                text.refused(406, "JSON only");
            }
        }
    }
}
