//! A report for people. Whatever may come from a file goes through [`Page::line`], which escapes it.

use std::collections::BTreeMap;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use plugsmith_audit::{
    Certainty, Dependency, FileReport, Finding, Report, Rule, Severity, Usage, Verdict,
};
use plugsmith_input::printable;

use super::summary::{self, Cause, Judged};
use super::{device_code, diagnostic, words};
use crate::output::ERROR;

const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const PASS: Style = AnsiColor::Green.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default().bold();
const BOLD: Style = Style::new().bold();

/// One file's findings under one rule are shown in full up to this many; the rest are named.
const SHOWN_IN_FULL: usize = 8;

/// The findings alone, for a command with a summary of its own. It is empty if there are none.
pub fn report(report: &Report) -> String {
    let mut page = Page::default();
    page.findings(report);
    page.0
}

/// All that `check` says: what each file holds, the findings, what was skipped, and the verdict.
pub fn audit(report: &Report, trees: bool) -> String {
    let mut page = Page::default();
    for file in &report.files {
        page.file(file, report.files.len() == 1, trees);
    }
    page.findings(report);
    page.unchecked(report);
    page.verdict(report.verdict, &words::counts(report));
    page.0
}

/// What `check` says of many files or devices: each cause once, and the matrix of a fleet.
pub fn condensed(devices: &[Judged], in_fleet: bool) -> String {
    let mut page = Page::default();
    for cause in summary::causes(devices) {
        page.cause(&cause, in_fleet);
    }
    for (check, why) in summary::skipped(devices) {
        page.line(
            0,
            WARNING,
            &format!("skipped[{check}]"),
            &format!(": {why}"),
        );
    }
    for remark in summary::remarks(devices) {
        page.line(0, NOTE, "note", &format!(": {remark}"));
    }
    page.line(0, NOTE, "note", ": --verbose shows every file and finding");
    if in_fleet {
        let mut rows = summary::matrix(devices);
        // The reasons stand above, in full.
        let cells = rows
            .iter_mut()
            .skip(1)
            .flat_map(|row| row.iter_mut().skip(2));
        cells.for_each(|cell| *cell = summary::shortened(cell, 56));
        page.0 += &format!("\n{}\n", table(&rows));
    }
    let (verdict, words) = summary::conclusion(devices);
    page.verdict(verdict, &words);
    page.0
}

/// Rows in columns, the first of them as the heading.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| Some(printable(row.get(column)?).chars().count()))
            .max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let mut page = Page::default();
    for (index, row) in rows.iter().enumerate() {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{:width$}  ", printable(cell)));
        let style = if index == 0 { BOLD } else { Style::new() };
        page.line(0, style, cells.collect::<String>().trim_end(), "");
    }
    page.0
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, indent: usize, style: Style, label: &str, text: &str) {
        let (label, text) = (printable(label), printable(text));
        let _ = writeln!(self.0, "{:indent$}{style}{label}{style:#}{text}", "");
    }

    fn detail(&mut self, text: &str) {
        self.line(2, Style::new(), "", text);
    }

    fn file(&mut self, file: &FileReport, always: bool, trees: bool) {
        let mut lines = Vec::new();
        for (usage, label) in [
            (Usage::Required, "required"),
            (Usage::Unproven, "unproven"),
            (Usage::Dispatched, "dispatched"),
        ] {
            let features: Vec<_> = file
                .isa
                .iter()
                .filter(|(_, own)| **own == usage)
                .map(|(name, _)| name.as_str())
                .collect();
            if !features.is_empty() {
                lines.push(format!("{label}: {}", features.join(", ")));
            }
        }
        let proofs = file.isa_summary.iter().flat_map(|summary| &summary.proof);
        let proved = proofs.filter(|(_, proof)| **proof == Certainty::Proved);
        let proved: Vec<_> = proved.map(|(name, _)| name.as_str()).collect();
        if !proved.is_empty() {
            lines.push(format!("proved: {}", proved.join(", ")));
        }
        lines.extend(device_code::lines(file));

        lines.extend(file.notes.iter().cloned());
        lines.extend(file.waived.iter().map(|w| {
            format!(
                "waived[{}]: {} ({})",
                w.finding.rule, w.finding.message, w.reason
            )
        }));
        if trees {
            lines.extend(tree(&file.closure));
        }
        if always || !lines.is_empty() {
            let cpu = file
                .cpu
                .as_ref()
                .map(|cpu| format!(", against {cpu}"))
                .unwrap_or_default();
            self.line(0, BOLD, &file.full_name(), &format!(": {}{cpu}", file.arch));
            lines.iter().for_each(|line| self.detail(line));
            self.0.push('\n');
        }
    }

    fn findings(&mut self, report: &Report) {
        for file in &report.files {
            let alike = |a: &Finding, b: &Finding| {
                (a.rule, a.severity) == (b.rule, b.severity)
                    && (a.rule != Rule::AbiVersion || a.help == b.help)
            };
            for group in file.findings.chunk_by(alike) {
                let shown = match group[0].rule {
                    Rule::IsaRequired => usize::MAX,
                    // The newest version comes first, and whatever cures it cures the rest.
                    Rule::AbiVersion => 1,
                    _ => SHOWN_IN_FULL,
                };
                let (full, rest) = group.split_at(group.len().min(shown));
                full.iter().for_each(|finding| self.finding(file, finding));
                if let Some(first) = rest.first() {
                    self.heading(first, &format!("{} more in {}", rest.len(), file.name()));
                    let subjects: Vec<_> = rest
                        .iter()
                        .take(100)
                        .map(|finding| summary::shortened(&finding.subject, summary::LONGEST_NAME))
                        .collect();
                    let cut = if subjects.len() < rest.len() {
                        ", …; --format json has them all"
                    } else {
                        ""
                    };
                    self.detail(&(subjects.join(", ") + cut));
                    self.0.push('\n');
                }
            }
        }
        for waiver in &report.unused_waivers {
            self.line(
                0,
                WARNING,
                "warning",
                &format!(": {}", words::unused(waiver)),
            );
            self.detail(&format!("its reason: {}", waiver.reason));
            self.line(2, NOTE, "help", ": remove it, or correct it");
            self.0.push('\n');
        }
    }

    fn heading(&mut self, finding: &Finding, message: &str) {
        let style = if finding.severity == Severity::Error {
            ERROR
        } else {
            WARNING
        };
        self.line(
            0,
            style,
            &format!("{}[{}]", finding.severity, finding.rule),
            &format!(": {message}"),
        );
    }

    fn finding(&mut self, file: &FileReport, finding: &Finding) {
        self.heading(finding, &finding.message);
        if file.full_name() != file.name() {
            self.line(2, NOTE, "--> ", &file.full_name());
        }
        diagnostic::details(finding)
            .iter()
            .for_each(|line| self.detail(line));
        if let Some(help) = &finding.help {
            self.line(2, NOTE, "help", &format!(": {help}"));
        }
        self.0.push('\n');
    }

    fn cause(&mut self, cause: &Cause, in_fleet: bool) {
        const LONGEST: usize = 200;
        let (finding, file) = cause.example;
        self.heading(finding, &summary::shortened(&finding.message, LONGEST));
        self.line(2, NOTE, "--> ", &file.full_name());
        let (details, shown) = match (finding.severity, finding.rule.severity()) {
            (Severity::Error, _) => (diagnostic::details(finding), 2),
            // A finding that weighs less than its rule usually does says why in its first note.
            (_, usual) => (finding.notes.clone(), usize::from(usual == Severity::Error)),
        };
        let details = details.into_iter().take(shown);
        let details = details.map(|line| summary::shortened(&line, LONGEST));
        for line in details.chain(cause.reach(in_fleet)) {
            self.detail(&line);
        }
        if let Some(help) = &finding.help {
            self.line(2, NOTE, "help", &format!(": {help}"));
        }
        self.0.push('\n');
    }

    fn unchecked(&mut self, report: &Report) {
        let mut skipped: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for file in &report.files {
            for check in &file.skipped {
                skipped.entry(check).or_default().push(file.name());
            }
        }
        for (check, files) in &skipped {
            let which = match files.as_slice() {
                _ if report.files.len() == 1 => String::new(),
                [one] => format!(" ({one})"),
                many => format!(" ({} files)", many.len()),
            };
            self.line(
                0,
                WARNING,
                &format!("skipped[{}]", check.check),
                &format!(": {}{which}", check.reason),
            );
        }
        for file in report.ignored.iter().take(SHOWN_IN_FULL) {
            self.line(0, NOTE, "note", &format!(": skipped {file}"));
        }
        if let Some(more) = report
            .ignored
            .len()
            .checked_sub(SHOWN_IN_FULL)
            .filter(|&more| more > 0)
        {
            self.line(
                0,
                NOTE,
                "note",
                &format!(": skipped {more} more such files"),
            );
        }
    }

    fn verdict(&mut self, verdict: Verdict, words: &str) {
        let style = match verdict {
            Verdict::Pass => PASS,
            Verdict::Warn => WARNING,
            Verdict::Fail => ERROR,
        };
        self.line(0, style, summary::word(verdict), &format!(": {words}"));
    }
}

fn tree(closure: &[Dependency]) -> Vec<String> {
    let mut lines = Vec::new();
    // For each level above the current line, whether more of its lines follow.
    let mut open: Vec<bool> = Vec::new();
    for (index, library) in closure.iter().enumerate() {
        let next = closure[index + 1..]
            .iter()
            .find(|later| later.depth <= library.depth);
        let continues = next.is_some_and(|next| next.depth == library.depth);
        open.truncate(library.depth.saturating_sub(1));
        let stem: String = open
            .iter()
            .map(|&open| if open { "│  " } else { "   " })
            .collect();
        let branch = if continues { "├─" } else { "└─" };
        let path = library
            .path
            .as_ref()
            .map(|path| format!(" => {path}"))
            .unwrap_or_default();
        let how = if library.dlopen { "dlopen; " } else { "" };
        lines.push(format!(
            "{stem}{branch} {}{path} ({how}{})",
            library.soname, library.reason
        ));
        open.push(continues);
    }
    lines
}
