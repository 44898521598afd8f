//! `plugsmith man`: one page for all the commands, from their own definitions.

use std::io::Write;

use anyhow::Result;
use clap_mangen::Man;

use crate::outcome::Outcome;
use crate::output;

const CLOSING: &str = include_str!("man.roff");

pub fn run(program: clap::Command) -> Result<Outcome> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let mut page = Vec::new();
    let man = Man::new(program.clone()).manual("User Commands");
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    for command in program.get_subcommands().filter(|it| !it.is_hide_set()) {
        writeln!(page, ".SS \"plugsmith {}\"", command.get_name())?;
        page.extend(describe(command)?.bytes());
    }
    output::report(&(String::from_utf8(page)? + CLOSING))?;
    Ok(Outcome::Pass)
}

/// What would be a command's own page, less its headings.
fn describe(command: &clap::Command) -> Result<String> {
    // The page must not hold the environment of the machine that made it.
    let man = Man::new(command.clone().mut_args(|arg| arg.hide_env_values(true)));
    let mut sections = Vec::new();
    man.render_description_section(&mut sections)?;
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage: ").replace('-', "\\-");
    writeln!(sections, ".PP\n.B {usage}")?;
    man.render_options_section(&mut sections)?;
    let mut text = String::new();
    for line in String::from_utf8(sections)?.lines() {
        match line.strip_prefix(".SH ") {
            Some("DESCRIPTION" | "OPTIONS") => {}
            Some(heading) => text += &format!(".PP\n.I {heading}\n"),
            None => text += &format!("{line}\n"),
        }
    }
    Ok(text)
}
