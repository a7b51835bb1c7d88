//! Two replicas on one PostgreSQL server, behind nginx with the configuration in `docker/`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::checks::*;
use crate::common::output;
use crate::common::server::*;

const NOBODY: u32 = 65534;

fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

struct Postgres {
    folder: TempDir,
    port: u16,
}

impl Postgres {
    fn new() -> Self {
        let postgres = Self {
            folder: TempDir::new().unwrap(),
            port: free_port(),
        };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&postgres.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        output(
            postgres
                .tool("initdb")
                .args(["--username=test", "--auth=trust", "--no-sync"]),
        );
        postgres.start();
        postgres
    }

    /// Debian keeps the programs off the path, and they refuse to run as root.
    fn tool(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .flatten();
        let programs = versions.map(|version| version.path().join("bin").join(name));
        let program = programs.filter(|program| program.exists()).max();
        let mut command = Command::new(program.unwrap_or(PathBuf::from(name)));
        command
            .current_dir(&self.folder)
            .env("PGDATA", self.folder.path().join("data"));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn start(&self) {
        let settings = format!("-h 127.0.0.1 -p {} -k '' -c fsync=off", self.port);
        output(
            self.tool("pg_ctl")
                .args(["start", "--log=log", "-o", &settings]),
        );
    }

    fn crash(&self) {
        let _ = self
            .tool("pg_ctl")
            .args(["stop", "--mode=immediate"])
            .output();
    }

    fn flag(&self, database: &str) -> String {
        format!(
            "--database=postgres://test:sesame@127.0.0.1:{}/{database}",
            self.port
        )
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

fn nginx(folder: &TempDir, replicas: [&Server; 2]) -> (Process, Client) {
    let address = format!("127.0.0.1:{}", free_port());
    let site = include_str!("../../docker/nginx.conf")
        .replace("listen 8080", &format!("listen {address}"))
        .replace(
            "replica1:8080",
            replicas[0].url.trim_start_matches("http://"),
        )
        .replace(
            "replica2:8080",
            replicas[1].url.trim_start_matches("http://"),
        );
    let kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let temporary = kinds
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let whole = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ {temporary}\n{site} }}"
    );
    fs::write(folder.path().join("nginx.conf"), whole).unwrap();
    let mut command = Command::new("nginx");
    command
        .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
        .arg(folder.path());
    let process = Process(
        command
            .stderr(Stdio::null())
            .spawn()
            .expect("nginx is needed"),
    );
    let client = Client::new(format!("http://{address}"));
    wait_until("nginx listens", || {
        client.try_send("GET", "/healthz", &[]).is_ok()
    });
    (process, client)
}

#[test]
#[ignore = "needs PostgreSQL and nginx"]
fn replicas_share_results_and_outlive_each_other_and_the_database() {
    let (postgres, folder) = (Postgres::new(), TempDir::new().unwrap());
    let flag = postgres.flag("postgres");
    let [one, other] = std::thread::scope(|scope| {
        let starting = [(); 2].map(|()| scope.spawn(|| Server::start(&flag)));
        starting.map(|thread| thread.join().unwrap())
    });
    let (_nginx, proxy) = nginx(&folder, [&one, &other]);

    let first = one.post(ANALYZE, CHAIN).ok();
    let second = other.post(ANALYZE, CHAIN).ok();
    assert_eq!(
        (second.header("x-cache"), &second.body),
        ("hit", &first.body)
    );
    assert_eq!(one.delete(&first.path()).status, 204);
    assert_eq!(other.get(&first.path()).status, 404);
    check_deletion_from_a_batch([&one, &other]);

    let padding = format!("#{}\n", "-".repeat(8000));
    let batch: String = (0..1500).map(|_| line(&(fresh() + &padding))).collect();
    let answers = proxy.post("/v1/batch", batch).ok().lines();
    assert_eq!(
        answers
            .iter()
            .filter(|answer| *cycles(answer) == 4.0)
            .count(),
        1500
    );

    let (replies, failures) = proxy.under_load(|more_answers| {
        more_answers();
        one.process.signal(Signal::KILL);
        more_answers();
        postgres.crash();
        more_answers();
        check_degraded(&other);
        let late = Server::start(&flag);
        check_degraded(&late);
        postgres.start();
        check_recovery(&other);
        check_recovery(&late);
        more_answers();
    });
    assert_eq!(failures, 0);
    let newcomer = Server::start(&flag);
    let replies = replies.into_iter().map(Reply::ok);
    let stored =
        Vec::from_iter(replies.filter(|reply| !reply.header("content-location").is_empty()));
    assert!(stored.len() >= 60);
    for reply in stored {
        assert_eq!(newcomer.get(&reply.path()).text(), reply.text());
    }
    assert!(!other.stop().1.contains("sesame"));

    let small = Server::start(&format!(
        "{} --max-database=1MiB",
        postgres.flag("template1")
    ));
    check_eviction(&small);
    check_eviction_of_batches(&small);
    let refusal = Server::launch(cyclecast().args(["serve", &postgres.flag("absent")]));
    let refusal = refusal.err().unwrap();
    assert!(
        refusal.contains("absent") && !refusal.contains("sesame"),
        "{refusal}"
    );
}
