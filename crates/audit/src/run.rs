//! One audit, from the inputs to the report.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use plugsmith_input::{Container, Entry, Limits};
use rayon::prelude::*;

use crate::binary::Examined;
use crate::disk::Disk;
use crate::examine::examine;
use crate::layout::{self, Inputs};
use crate::session::Session;
use crate::view::{self, Tree, View};
use crate::{
    DeviceReport, Error, Report, Request, Unchecked, fleet, link, relevance, root, verdict,
};

/// One report for each request.
pub(crate) fn run(paths: &[PathBuf], requests: &[Request<'_>]) -> Result<Vec<DeviceReport>, Error> {
    let sessions = requests.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    let limits = Limits::default();
    let read = |path: &PathBuf| {
        plugsmith_input::read_together(path, &limits, |members| {
            let examined = examine(&sessions, members);
            for count in requests.iter().filter_map(|request| request.examined) {
                count.fetch_add(members.len(), Ordering::Relaxed);
            }
            examined
        })
    };
    let trees: Vec<_> = paths.par_iter().map(read).collect();
    let trees = trees.into_iter().collect::<Result<Vec<_>, _>>()?;
    let for_device = |(device, session): (usize, &Session)| {
        let own = |tree: &Container<Vec<Examined>>| {
            let mut tree = tree.map(&mut |all| all[device].clone());
            root::settle(session, &mut tree);
            tree
        };
        judge(
            session,
            &trees.iter().map(own).collect::<Vec<_>>(),
            sessions.len() > 1,
        )
    };
    let mut devices = sessions
        .par_iter()
        .enumerate()
        .map(for_device)
        .collect::<Result<Vec<_>, _>>()?;
    if let Some(damaged) = devices.iter().position(|it| !it.report.damaged.is_empty()) {
        Err(Error::Damaged(Box::new(
            devices.swap_remove(damaged).report,
        )))
    } else if let Some(empty) = devices.iter().position(|it| it.report.files.is_empty()) {
        Err(Error::NothingToCheck(
            devices.swap_remove(empty).report.ignored,
        ))
    } else {
        Ok(devices)
    }
}

fn open<'a>(request: &Request<'a>) -> Result<Session<'a>, Error> {
    let mut session = Session::new(request)?;
    if session.sysroot.is_some() {
        session.installed = view::survey(&View::of_device(&session), "the sysroot");
        // The survey read the C library, which may be an input too and must then be that input.
        session.disk = Disk::default();
    }
    Ok(session)
}

fn judge(session: &Session, trees: &[Tree], in_fleet: bool) -> Result<DeviceReport, Error> {
    let mut all = layout::inputs(session, trees);
    let left_out = relevance::leave_out(&mut all.0, in_fleet);
    let inputs = Inputs::new(session, all);
    let mut report = verdict::report(&inputs, link::judge(&inputs)?);
    let whole: BTreeSet<_> = left_out.iter().map(|(location, _)| location).collect();
    for container in trees.iter().flat_map(Container::containers) {
        let is_left_out = whole.contains(&container.location);
        list_unchecked(container, is_left_out, &mut report);
    }
    let left_out = left_out
        .iter()
        .map(|(location, reason)| Unchecked::new(location, *reason));
    report.ignored.extend(left_out);
    report.conclude(session.options.strict);
    Ok(DeviceReport {
        plugins: fleet::choices(&inputs, &report.files),
        report,
    })
}

/// Of a container that was left out as a whole, only the damage is listed.
fn list_unchecked(container: &Container<Examined>, is_left_out: bool, report: &mut Report) {
    for (path, entry) in &container.entries {
        let unchecked = |reason: &str| Unchecked::new(&container.locate(path), reason);
        match entry {
            Entry::Damaged(reason) | Entry::Binary(Examined::Damaged(reason)) => {
                report.damaged.push(unchecked(reason))
            }
            _ if is_left_out => {}
            Entry::Skipped(reason) | Entry::Binary(Examined::Ignored(reason)) => {
                report.ignored.push(unchecked(reason))
            }
            Entry::Symlink(target)
                if path.contains(".so")
                    && container.resolve(path).is_none()
                    && !container.is_folder(path) =>
            {
                report.ignored.push(unchecked(&format!(
                    "a link to {target}, which is not in the input"
                )));
            }
            _ => {}
        }
    }
}
