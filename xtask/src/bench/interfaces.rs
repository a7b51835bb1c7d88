//! Sends requests through each interface, always to an empty cache.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::{best, elapsed};
use crate::server::Server;

pub(super) struct Product {
    pub binary: PathBuf,
    pub workers: usize,
    /// The whole process, storing included, gets only one core for each worker.
    pub is_confined: bool,
}

pub(super) struct Request {
    pub source: Vec<u8>,
    pub options: Vec<(&'static str, &'static str)>,
}

#[derive(Clone, Copy)]
pub(super) enum Interface {
    Http,
    Batch,
    CommandLine,
}

impl Interface {
    pub(super) const ALL: [Self; 3] = [Self::Http, Self::Batch, Self::CommandLine];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Http => "HTTP",
            Self::Batch => "batch",
            Self::CommandLine => "command line",
        }
    }

    /// Snippets enough for a steady figure.
    pub(super) fn sample_size(self) -> usize {
        match self {
            Self::Http => 500,
            Self::Batch => 4000,
            Self::CommandLine => 50,
        }
    }
}

impl Request {
    pub(super) fn with(mut self, name: &'static str, value: &'static str) -> Self {
        self.options.retain(|option| option.0 != name);
        self.options.push((name, value));
        self
    }

    fn batch_line(&self) -> String {
        let field = |&(name, value): &(&str, &str)| match name {
            "target" => ("targets".to_owned(), json!([value])),
            "analyses" => (name.to_owned(), value.split(',').collect()),
            _ => (name.to_owned(), json!(value)),
        };
        let mut fields: Map<String, Value> = self.options.iter().map(field).collect();
        fields.insert(
            "source".into(),
            String::from_utf8_lossy(&self.source).into(),
        );
        format!("{}\n", Value::Object(fields))
    }
}

impl Product {
    /// The time until the last byte of the last answer. Every request must succeed.
    pub(super) fn time(&self, interface: Interface, requests: &[Request]) -> Result<Duration> {
        best(|| match interface {
            Interface::Http => post_each(&self.serve()?, requests),
            Interface::Batch => post_batch(&self.serve()?, requests),
            Interface::CommandLine => requests.iter().map(|each| self.run(each)).sum(),
        })
    }

    /// The most bytes that a server has held once it has answered.
    pub(super) fn peak_memory(&self, request: &Request) -> Result<u64> {
        let server = self.serve()?;
        post_each(&server, std::slice::from_ref(request))?;
        let status = fs::read_to_string(format!("/proc/{}/status", server.process.id()))?;
        let mut words = status
            .split_whitespace()
            .skip_while(|&word| word != "VmHWM:");
        Ok(words
            .nth(1)
            .context("no peak in the status")?
            .parse::<u64>()?
            * 1024)
    }

    pub(super) fn command(&self) -> Command {
        if !self.is_confined {
            return Command::new(&self.binary);
        }
        let mut command = Command::new("taskset");
        command
            .args(["--cpu-list", &format!("0-{}", self.workers - 1)])
            .arg(&self.binary);
        command
    }

    pub(super) fn serve(&self) -> Result<Server> {
        Server::start(self.command(), &["--workers", &self.workers.to_string()])
    }

    fn run(&self, request: &Request) -> Result<Duration> {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, &request.source)?;
        let mut command = self.command();
        command.arg("analyze").arg(file.path()).arg("--format=json");
        command.args(
            request
                .options
                .iter()
                .map(|(name, value)| format!("--{name}={value}")),
        );
        command.env("RAYON_NUM_THREADS", self.workers.to_string());
        elapsed(|| crate::output(command.stdout(Stdio::null())).map(drop))
    }
}

fn client() -> ureq::Agent {
    ureq::Agent::config_builder()
        .proxy(None)
        .accept_encoding("identity")
        .build()
        .into()
}

fn post_each(server: &Server, requests: &[Request]) -> Result<Duration> {
    let (client, url) = (client(), format!("http://{}/v1/analyze", server.address));
    elapsed(|| {
        for Request { source, options } in requests {
            let reply = client.post(&url).query_pairs(options.clone()).send(source);
            let body = reply.with_context(|| format!("{options:?}"))?.into_body();
            io::copy(&mut body.into_reader(), &mut io::sink())?;
        }
        Ok(())
    })
}

fn post_batch(server: &Server, requests: &[Request]) -> Result<Duration> {
    let (client, url) = (client(), format!("http://{}/v1/batch", server.address));
    let body: String = requests.iter().map(Request::batch_line).collect();
    elapsed(|| {
        let reply = client.post(&url).send(&body)?.into_body();
        let (mut lines, mut line) = (
            BufReader::with_capacity(1 << 16, reply.into_reader()),
            Vec::new(),
        );
        for _ in requests {
            line.clear();
            lines.read_until(b'\n', &mut line)?;
            ensure!(
                line.starts_with(b"{\"id\""),
                "{:.300}",
                String::from_utf8_lossy(&line)
            );
        }
        Ok(())
    })
}
