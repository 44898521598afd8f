//! A running build or check on stderr: a bar on a terminal, and plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use plugsmith_build::{Event, Failure};

use crate::output::{self, ERROR};

const WARNING: Style = AnsiColor::Yellow.on_default().bold();

struct Progress {
    bar: Option<ProgressBar>,
    latest: Mutex<Latest>,
}

/// How long a build may be silent. A compiler that builds its own libraries first is, for minutes.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

const TICK: Duration = Duration::from_secs(1);

/// The work that was last announced, and for how long nothing else has been.
#[derive(Default)]
struct Latest {
    work: Option<String>,
    silence: Duration,
}

impl Latest {
    /// Lets one tick pass, and returns the reminder if one is due.
    fn tick(&mut self) -> Option<String> {
        self.silence += TICK;
        let (work, seconds) = (self.work.as_ref()?, self.silence.as_secs());
        let is_due = seconds.is_multiple_of(LONGEST_SILENCE.as_secs());
        is_due.then(|| format!("{:>11} {work} ({seconds} s)", "Still"))
    }
}

fn can_redraw() -> bool {
    let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
    std::io::stderr().is_terminal() && !is_dumb
}

/// Runs `work`, and says how many binaries it has `examined` if that lasts.
pub fn counting<T>(examined: &AtomicUsize, work: impl FnOnce() -> T) -> T {
    let line = can_redraw().then(ProgressBar::new_spinner);
    let interval = line.as_ref().map_or(LONGEST_SILENCE, |_| TICK);
    let show = |text: String| match &line {
        Some(line) => line.set_message(text),
        None => output::note(&text),
    };
    let result = at_intervals(interval, work, |time| {
        let count = examined.load(Ordering::Relaxed);
        show(format!(
            "checking: {count} binaries read ({} s)",
            time.as_secs()
        ));
    });
    line.iter().for_each(ProgressBar::finish_and_clear);
    result
}

/// Runs a build, and shows its events.
pub fn showing<T>(build: impl FnOnce(&(dyn Fn(Event<'_>) + Sync)) -> T) -> T {
    let progress = Progress::new();
    let work = || build(&|event| progress.show(event));
    at_intervals(TICK, work, |_| progress.tick())
}

/// Calls `tick` with the time so far, until `work` is done.
fn at_intervals<T>(
    interval: Duration,
    work: impl FnOnce() -> T,
    tick: impl Fn(Duration) + Send,
) -> T {
    std::thread::scope(|scope| {
        let (_working, done) = channel::<()>();
        scope.spawn(move || {
            let lasts = |_: &u32| done.recv_timeout(interval) == Err(RecvTimeoutError::Timeout);
            (1..)
                .take_while(lasts)
                .for_each(|count| tick(interval * count));
        });
        work()
    })
}

impl Progress {
    fn new() -> Self {
        let style =
            ProgressStyle::with_template("[{bar:24}] {pos}/{len} {elapsed} {wide_msg}").ok();
        let style = style.filter(|_| can_redraw());
        Self {
            latest: Mutex::default(),
            bar: style
                .map(|style| ProgressBar::no_length().with_style(style.progress_chars("=> "))),
        }
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tick(&self) {
        // Until the jobs are counted, set-up has the terminal, and may be asking for consent.
        let bar = self.bar.as_ref().filter(|bar| bar.length().is_some());
        bar.inspect(|bar| bar.tick());
        if let Some(reminder) = self.latest().tick() {
            output::note(&reminder);
        }
    }

    fn show(&self, event: Event<'_>) {
        match (event, &self.bar) {
            (Event::Planned(count), Some(bar)) => bar.set_length(count as u64),
            (Event::Advanced, Some(bar)) => bar.inc(1),
            (Event::Working(verb, object), Some(bar)) => {
                bar.set_message(format!("{verb} {object}"));
                // Updates are rate-limited, and this one may stand for a long time.
                bar.force_draw();
            }
            (Event::Working(verb, object), None) => {
                output::note(&format!("{verb:>11} {object}"));
                *self.latest() = Latest {
                    work: Some(format!("{} {object}", verb.to_lowercase())),
                    silence: Duration::ZERO,
                };
            }
            (Event::Output(job, text), _) => self.print(&format!("{job}:\n{}", text.trim_end())),
            (Event::Warning(text), _) => self.print(&warning(text)),
            (Event::Packaged(path), _) => self.print(&format!(
                "{:>11} {}",
                "Packaged",
                output::nearby(path).display()
            )),
            (Event::Failed(failure), _) => self.print(&failed(failure)),
            _ => {}
        }
    }

    fn print(&self, text: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| output::note(text)),
            None => output::note(text),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

pub fn warning(text: &str) -> String {
    format!("{WARNING}warning{WARNING:#}: {text}")
}

fn failed(failure: &Failure) -> String {
    let mut lines = vec![format!(
        "{ERROR}error{ERROR:#}: {}: {}",
        failure.job, failure.message
    )];
    lines.extend(
        failure
            .command
            .iter()
            .map(|command| format!("  command: {command}")),
    );
    lines.extend(failure.output.lines().map(str::to_owned));
    lines.join("\n")
}

#[test]
fn ticks_come_while_the_work_lasts_and_stop_with_it() {
    let (sender, ticks) = channel();
    let interval = Duration::from_millis(1);
    let work = || ticks.iter().take(3).collect::<Vec<_>>();
    let seen = at_intervals(interval, work, move |time| sender.send(time).unwrap());
    assert_eq!(seen, [1, 2, 3].map(|count| interval * count));
    at_intervals(Duration::MAX, || (), |_| panic!("a short job is silent"));
}

#[test]
fn lasting_work_is_named_again_every_twenty_seconds() {
    let mut latest = Latest::default();
    assert_eq!((0..45).find_map(|_| latest.tick()), None);
    latest = Latest {
        work: Some("compiling a.c".to_owned()),
        silence: Duration::ZERO,
    };
    assert_eq!(
        Vec::from_iter((0..45).filter_map(|_| latest.tick())),
        [
            "      Still compiling a.c (20 s)",
            "      Still compiling a.c (40 s)"
        ]
    );
}
