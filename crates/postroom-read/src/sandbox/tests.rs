//! Each limit, hit. The confined children are this test executable; the unruly ones are scripts.

use std::fs::{self, File};
use std::hint::black_box;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::Instant;

use futures_util::future::join_all;

use super::*;

#[test]
fn a_child_has_no_files() {
    let said = in_child("a_child_has_no_files", || {
        let folder = std::env::temp_dir();
        let own = std::env::current_exe().unwrap();
        let mut inherited = File::open(&own).unwrap();
        confinement::enter().unwrap();
        assert!(File::open(&own).is_err());
        assert!(fs::metadata(&own).is_err());
        assert!(fs::read_dir(&folder).is_err());
        assert!(tempfile::tempfile_in(&folder).is_err());
        assert!(io::Read::read(&mut inherited, &mut [0]).is_err());
    });
    assert_eq!(said, PASSED);
}

#[test]
fn a_child_has_no_network() {
    let said = in_child("a_child_has_no_network", || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        TcpStream::connect(address).unwrap();
        confinement::enter().unwrap();
        assert!(TcpStream::connect(address).is_err());
        assert!(UdpSocket::bind("127.0.0.1:0").is_err());
    });
    assert_eq!(said, PASSED);
}

#[test]
fn a_child_starts_threads_and_no_processes() {
    let said = in_child("a_child_starts_threads_and_no_processes", || {
        let run = || std::process::Command::new("/bin/sh").args(["-c", ":"]).status();
        assert!(run().unwrap().success());
        confinement::enter().unwrap();
        assert!(run().is_err());
        assert_eq!(std::thread::spawn(|| 7).join().unwrap(), 7);
    });
    assert_eq!(said, PASSED);
}

#[test]
fn memory_ends_at_the_ceiling() {
    let said = in_child("memory_ends_at_the_ceiling", || {
        confinement::enter().unwrap();
        let allowed = black_box(vec![0_u8; 450 << 20]);
        eprintln!("450 MiB are allowed");
        black_box((allowed, vec![0_u8; 70 << 20]));
    });
    assert!(said.starts_with("450 MiB are allowed"), "{said}");
    assert!(cause_of_death(&said).to_string().contains("more than 512 MiB of memory"), "{said}");
}

#[test]
fn endless_nesting_is_named() {
    fn descend(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX { 0 } else { black_box(descend(depth + 1)) + 1 }
    }
    let said = in_child("endless_nesting_is_named", || {
        confinement::enter().unwrap();
        black_box(descend(0));
    });
    assert!(cause_of_death(&said).to_string().contains("nested too deeply"), "{said}");
}

#[tokio::test]
async fn the_deadline_keeps_what_was_read_and_kills_the_child() {
    let id = tempfile::NamedTempFile::new().unwrap();
    let script = format!("echo $$ > {}; cat $0; exec sleep 60", id.path().display());
    let document = scripted(&script, Duration::from_secs(1)).await;
    assert_eq!((document.text().as_str(), document.error), ("first page", Some(Error::OutOfTime)));

    let status = format!("/proc/{}/status", fs::read_to_string(id.path()).unwrap().trim());
    let is_alive = || fs::read_to_string(&status).is_ok_and(|status| !status.contains("zombie"));
    let start = Instant::now();
    while is_alive() {
        assert!(start.elapsed() < Duration::from_secs(10), "the child lives on");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_crash_keeps_what_was_read() {
    let document = scripted("cat $0; kill -KILL $$", TIME).await;
    assert_eq!((document.text().as_str(), document.error), ("first page", Some(child::crashed())));
}

#[tokio::test]
async fn a_child_has_no_environment() {
    assert!(std::env::vars_os().next().is_some());
    let document = scripted("[ $(wc -c < /proc/$$/environ) = 0 ] && cat $0", TIME).await;
    assert_eq!(document.text(), "first page");
}

#[tokio::test]
async fn an_endless_answer_is_cut_off() {
    let event = Event::Text(1, "a".repeat(1 << 20));
    let document = answering(&event, "while cat $0; do :; done", TIME).await;
    assert!(matches!(document.error, Some(Error::TooLarge(_))));
    assert_eq!(document.text().len(), 23 << 20);
}

#[tokio::test]
async fn only_so_many_children_run_at_once() {
    let start = Instant::now();
    join_all((0..=crate::format::threads().max(2)).map(|_| scripted("sleep 0.2", TIME))).await;
    assert!(start.elapsed() >= Duration::from_millis(400));
}

#[tokio::test]
async fn an_enormous_file_is_refused_unopened() {
    let source = Source::new("big", Source::MAX_BYTES + 1, || panic!("it was opened"));
    assert!(matches!(source.extract(u64::MAX).await, Err(Error::TooLarge(_))));
}

/// Runs `probe` in a new process, through the test of that name, and gives its standard error.
fn in_child(test: &str, probe: impl FnOnce()) -> String {
    if std::env::var_os("CONFINED").is_some() {
        probe();
        eprint!("{PASSED}");
        std::process::exit(0);
    }
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("sandbox::tests::{test}"), "--nocapture"]);
    String::from_utf8(command.env("CONFINED", "1").output().unwrap().stderr).unwrap()
}

async fn scripted(script: &str, time: Duration) -> Document {
    answering(&Event::Text(1, "first page".into()), script, time).await
}

/// Reads with a shell script as the child, in which `$0` is a file that holds `event`.
async fn answering(event: &Event, script: &str, time: Duration) -> Document {
    let answer = tempfile::NamedTempFile::new().unwrap();
    fs::write(&answer, wire::frame(event).unwrap()).unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).arg(answer.path());
    let (source, options) = (Source::from_bytes("file", "bytes"), Options::default());
    Sandbox { command, time }.read(&source, &options, 0, |_| ControlFlow::Continue(())).await
}

const PASSED: &str = "every attempt ended as it should";
