//! A running build or check on stderr: a bar on a terminal, and plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use plugsmith_build::{Event, Failure};

use crate::output::{self, ERROR};

const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub struct Progress {
    bar: Option<ProgressBar>,
    /// Takes the latest work to the thread that says so when it lasts.
    latest: Sender<String>,
}

/// How long a build may be silent. A compiler that builds its own libraries first is, for minutes.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

/// Starts a thread that ends when its sender is dropped.
fn remind() -> Sender<String> {
    let (sender, news) = channel();
    std::thread::spawn(move || {
        let (mut work, mut silence) = (None, Duration::ZERO);
        loop {
            match news.recv_timeout(LONGEST_SILENCE) {
                Ok(latest) => (work, silence) = (Some(latest), Duration::ZERO),
                Err(RecvTimeoutError::Timeout) => {
                    silence += LONGEST_SILENCE;
                    if let Some(work) = &work {
                        output::note(&format!("{:>11} {work} ({} s)", "Still", silence.as_secs()));
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    sender
}

fn can_redraw() -> bool {
    let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
    std::io::stderr().is_terminal() && !is_dumb
}

/// Runs `work`, and says how many binaries it has `examined` if that lasts.
pub fn counting<T>(examined: &AtomicUsize, work: impl FnOnce() -> T) -> T {
    let line = can_redraw().then(ProgressBar::new_spinner);
    let interval = line
        .as_ref()
        .map_or(LONGEST_SILENCE, |_| Duration::from_secs(1));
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
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("[{bar:24}] {pos}/{len} {elapsed} {wide_msg}").ok();
        let style = style.filter(|_| can_redraw());
        Self {
            latest: remind(),
            bar: style
                .map(|style| ProgressBar::no_length().with_style(style.progress_chars("=> "))),
        }
    }

    pub fn show(&self, event: Event<'_>) {
        match (event, &self.bar) {
            (Event::Planned(count), Some(bar)) => {
                bar.set_length(count as u64);
                bar.enable_steady_tick(Duration::from_secs(1));
            }
            (Event::Advanced, Some(bar)) => bar.inc(1),
            (Event::Working(verb, object), Some(bar)) => {
                bar.set_message(format!("{verb} {object}"));
                // Updates are rate-limited, and this one may stand for a long time.
                bar.force_draw();
            }
            (Event::Working(verb, object), None) => {
                output::note(&format!("{verb:>11} {object}"));
                let _ = self
                    .latest
                    .send(format!("{} {object}", verb.to_lowercase()));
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
