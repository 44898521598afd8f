//! How long a child has had. On a busy machine sound code can take minutes by the wall clock, so
//! the time that it spent waiting for a processor does not count. The conformance runner times
//! its cases in the same way.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Times a process with its descendants.
pub(crate) struct Stopwatch {
    process: u32,
    start: Instant,
    /// Each thread's nanoseconds on a processor and in the queue for one, when it was last seen.
    threads: HashMap<PathBuf, [u64; 2]>,
}

impl Stopwatch {
    pub fn start(process: u32) -> Self {
        Self {
            process,
            start: Instant::now(),
            threads: HashMap::new(),
        }
    }

    pub fn wall(&self) -> Duration {
        self.start.elapsed()
    }

    /// The time that counts. Ask often: a thread's figures go when it ends. Where the kernel keeps
    /// none, this is the wall clock's.
    pub fn counted(&mut self) -> Duration {
        let mut processes = vec![self.process.to_string()];
        while let Some(process) = processes.pop() {
            let threads = fs::read_dir(format!("/proc/{process}/task"));
            for thread in threads.into_iter().flatten().flatten() {
                let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
                processes.extend(read("children").split_whitespace().map(str::to_owned));
                let times = read("schedstat");
                let mut times = times.split_whitespace().flat_map(str::parse);
                if let Some(times) = times.next().zip(times.next()) {
                    self.threads.insert(thread.path(), times.into());
                }
            }
        }
        let sum = |at: usize| Duration::from_nanos(self.threads.values().map(|it| it[at]).sum());
        discount(self.wall(), sum(0), sum(1))
    }
}

/// Many spinning threads can queue faster than the clock runs, and then their running counts.
fn discount(wall: Duration, running: Duration, queued: Duration) -> Duration {
    wall.saturating_sub(queued).max(running).min(wall)
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn sleeping_and_running_count_and_queueing_does_not() {
        for (running, queued, counted) in [(0, 0, 100), (20, 70, 30), (40, 900, 40), (800, 0, 100)]
        {
            let [wall, running, queued] = [100, running, queued].map(Duration::from_secs);
            assert_eq!(discount(wall, running, queued).as_secs(), counted);
        }
    }

    #[test]
    fn it_sees_grandchildren() {
        let mut shell = Command::new("sh");
        shell.args(["-c", "sh -c 'echo; read line'; exit"]);
        shell.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        let stdout = child.stdout.as_mut().unwrap();
        stdout.read_exact(&mut [0]).unwrap();
        let mut watch = Stopwatch::start(child.id());
        watch.counted();
        child.wait().unwrap();
        assert_eq!(watch.threads.len(), 2);
    }
}
