//! A name that is not UTF-8 is handled, or refused by name if it is an input.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use plugsmith_testkit::run;

use crate::ownership::project;
use crate::project::*;

#[test]
fn latin_1_names_stop_nothing_that_does_not_need_them() {
    let project = project();
    project.edit("plugsmith.toml", "src/*.c", "src/**/*.c");
    project.sh(
        r#"e=$(printf '\351'); mkdir src/d$e; touch caf$e src/caf$e.txt
        echo 'int accent = 1;' >src/h$e.h; printf '#include "h%s.h"\n' $e >>src/a.c"#,
    );
    let out = OsStr::from_bytes(b"out\xe9");
    let build = || {
        run(project
            .command(&["build", "--format", "json", "--out"])
            .arg(out))
    };
    build().exits(0);
    assert_eq!(compiled(&build().exits(0)), [""; 0]);
    project.sh("sed -i s/1/2/ src/h*.h; mkdir \"$(printf 'out\\351/d\\351')\"");
    assert_eq!(compiled(&build().exits(0)), ["src/a.c x86-64"]);
    run(project.command(&["release", "--out", "release"]).arg(out)).exits(0);

    project.sh(r"touch data/$(printf '\351')");
    assert_says(
        &build().exits(2).stderr,
        &["data/\u{fffd} has no file name in UTF-8"],
    );
    project.sh(r"touch src/$(printf '\351').c");
    let stderr = project.plugsmith(&["plan"]).exits(2).stderr;
    assert_says(&stderr, &[r"the name of `src/\xe9.c` is not UTF-8"]);
}
