//! Keys, and what must not leak.

use crate::checks::line;
use crate::common::server::*;

const RED: &str = "red-0123456789abcdef";
const BLUE: &str = "blue-0123456789abcdef";

fn bearing(server: &Server, key: &str) -> Client {
    server.with("authorization", &format!("Bearer {key}"))
}

#[test]
fn listening_beyond_loopback_needs_keys_or_a_flag() {
    let launch = |flags: &[&str]| Server::launch(cyclecast().arg("serve").args(flags));
    let refusal = launch(&["--listen=0.0.0.0:0"]).err().unwrap();
    assert!(refusal.contains("--no-auth"), "{refusal}");
    let refusal = launch(&["--listen=0.0.0.0:0", "--api-keys="])
        .err()
        .unwrap();
    assert!(refusal.contains("there is no key"), "{refusal}");
    launch(&["--listen=0.0.0.0:0", "--no-auth"])
        .unwrap()
        .post(ANALYZE, CHAIN)
        .ok();
}

#[test]
fn one_key_cannot_read_or_detect_anothers_results() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("# bots\nred:{RED}\nred:{RED}-next\n")).unwrap();
    let mut command = cyclecast();
    command.args(["serve", "--api-keys-file"]).arg(file.path());
    let server = Server::launch(command.env("CYCLECAST_API_KEYS", BLUE)).unwrap();
    server.post(ANALYZE, CHAIN).refused(401, "API key");
    bearing(&server, &RED[1..])
        .get("/v1/targets")
        .refused(401, "API key");
    server.get("/readyz").ok();

    let (red, blue) = (bearing(&server, RED), server.with("x-api-key", BLUE));
    let path = red.post(ANALYZE, CHAIN).ok().path();
    assert_eq!(red.post(ANALYZE, CHAIN).header("x-cache"), "hit");
    let unknown = blue.get(&format!("/v1/results/{}", "0".repeat(64)));
    assert_eq!(
        blue.with("if-none-match", "*").get(&path).text(),
        unknown.text()
    );
    assert_eq!(blue.delete(&path).text(), unknown.text());
    assert_eq!(blue.post(ANALYZE, CHAIN).header("x-cache"), "miss");
    assert_eq!(blue.delete(&path).status, 204);

    bearing(&server, &format!("{RED}-next")).get(&path).ok();
    let browser = server.with("authorization", "Basic eDpyZWQtMDEyMzQ1Njc4OWFiY2RlZg==");
    let page = browser
        .with("origin", "https://example.com")
        .get(&path)
        .ok();
    assert_eq!(page.header("access-control-allow-origin"), "");
}

#[test]
fn a_rate_limit_refuses_requests_and_paces_batches() {
    let server = Server::start(&format!("--api-keys=red:{RED}:2,blue:{BLUE}"));
    let red = bearing(&server, RED);
    let answers = red.post("/v1/batch", line(CHAIN).repeat(3)).ok().lines();
    assert!(answers.iter().all(|answer| *cycles(answer) == 4.0));
    let mut replies = (0..1000).map(|_| red.post(ANALYZE, CHAIN));
    replies
        .find(|reply| reply.status != 200)
        .unwrap()
        .refused(429, "requests a second");
    bearing(&server, BLUE).post(ANALYZE, CHAIN).ok();
}

#[test]
fn logs_and_metrics_hold_neither_source_nor_keys() {
    let server = Server::start(&format!("--api-keys=red:{RED}"));
    let red = bearing(&server, RED);
    let traced = red.with("x-request-id", "build-17");
    let reply = traced
        .post(&format!("{ANALYZE}&function=sesame"), "sesame:\n  ret\n")
        .ok();
    assert_eq!(reply.header("x-request-id"), "build-17");
    red.post(ANALYZE, "sesame %rax\n").refused(422, "sesame");
    red.get("/v1/results/sesame");
    red.get("/sesame");
    bearing(&server, "sesame").get("/v1/targets");

    let metrics = server.get("/metrics").text();
    let (status, log) = server.stop();
    assert!(status.success());
    for text in [&metrics, &log] {
        assert!(!text.contains("sesame") && !text.contains(RED), "{text}");
    }
    let event = log.lines().find(|line| line.contains("build-17")).unwrap();
    let event: serde_json::Value = serde_json::from_str(event).unwrap();
    assert_eq!(
        (&event["caller"], &event["status"]),
        (&"red".into(), &200.into())
    );
}
