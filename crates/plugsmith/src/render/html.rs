//! A report as one page that needs no other file and runs no script.

use std::fmt::Write;

use plugsmith_input::printable;

use super::diagnostic;
use super::summary::{self, Cause, Judged};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>plugsmith report</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
.matrix { overflow-x: auto }
table { border-collapse: collapse }
th, td { border: 1px solid #8886; padding: .3rem .7rem; text-align: left; max-width: 32rem }
.pass { background: #2a43 } .warn, .warning { background: #fb04 } .fail, .error { background: #e334 }
h1 span, summary b { padding: .1rem .4rem; border-radius: .3rem }
h2 { font-size: 1.2rem; margin: 2rem 0 .6rem }
details { margin: 1rem 0 } details details { margin: 0 0 0 1.2rem } summary { cursor: pointer }
pre { font-size: .87rem; white-space: pre-wrap; margin: .4rem 0 .4rem 1.2rem }
</style>
"#;

fn plain(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}

pub fn html(devices: &[Judged]) -> String {
    let (verdict, words) = summary::conclusion(devices);
    let (verdict, words) = (summary::word(verdict), plain(&words));
    let mut page = format!(
        "{HEAD}<h1>plugsmith <span class=\"{verdict}\">{verdict}</span></h1>\n<p>{words}</p>\n"
    );
    page += &matrix(devices);
    let causes = summary::causes(devices);
    if !causes.is_empty() {
        page += "<h2>Findings</h2>\n";
    }
    page.extend(causes.iter().map(|it| cause(it, devices.len() > 1)));
    let skipped = summary::skipped(devices)
        .into_iter()
        .map(|(check, why)| format!("skipped {check}: {why}"));
    for (index, line) in skipped.chain(summary::remarks(devices)).enumerate() {
        let heading = if index == 0 { "<h2>Notes</h2>\n" } else { "" };
        let _ = writeln!(page, "{heading}<p>{}</p>", plain(&line));
    }
    page + "</html>\n"
}

fn cause(cause: &Cause, in_fleet: bool) -> String {
    let (finding, file) = cause.example;
    let lines = [format!("--> {}", file.full_name())]
        .into_iter()
        .chain(diagnostic::details(finding));
    let help = finding.help.iter().map(|help| format!("help: {help}"));
    let details = block(lines.chain(cause.reach(in_fleet)).chain(help));
    let files = match cause.files.len() {
        1 => String::new(),
        all => format!(
            "<details><summary>all {all} files</summary>{}</details>",
            block(cause.files.iter())
        ),
    };
    let (severity, rule, message) = (finding.severity, finding.rule, plain(&finding.message));
    format!(
        "<details open><summary><b class=\"{severity}\">{severity} {rule}</b> {message}</summary>{details}{files}</details>\n"
    )
}

fn block(lines: impl Iterator<Item = impl AsRef<str>>) -> String {
    let lines: Vec<_> = lines.map(|line| plain(line.as_ref())).collect();
    format!("<pre>{}</pre>", lines.join("\n"))
}

fn matrix(devices: &[Judged]) -> String {
    let mut table = String::from("<div class=\"matrix\"><table>\n");
    for (index, row) in summary::matrix(devices).iter().enumerate() {
        let cell = |(column, text): (usize, &String)| match (index, column) {
            (0, _) | (_, 0) => format!("<th>{}</th>", plain(text)),
            (_, 1) => format!(
                "<td class=\"{0}\">{0}</td>",
                summary::word(devices[index - 1].report.verdict)
            ),
            _ if text.starts_with("none:") => format!("<td class=\"fail\">{}</td>", plain(text)),
            _ => format!("<td>{}</td>", plain(text)),
        };
        let _ = writeln!(
            table,
            "<tr>{}</tr>",
            row.iter().enumerate().map(cell).collect::<String>()
        );
    }
    table + "</table></div>\n"
}
