//! After each of a random sequence of edits, the incremental bundle is a clean build's, byte for byte.
//!
//! `PLUGSMITH_EDITS` is the number of edits for each kind of build, and `PLUGSMITH_SEED` chooses them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use plugsmith_testkit::run;

use crate::project::*;

/// A file, and its text with `#N` for a number that edits choose. `ROOT` is the project's folder.
type File = (&'static str, &'static str);

const ANSWER: &str = r#"#include <value.h>
#include "table.h"
#if __has_include("option.h")
#include "option.h"
#endif
int other(void), vendor(void);
int answer(void) { return #N + 10 * VALUE + 100 * TABLE + other() + vendor(); }
int flags[] = {MANIFEST, RESPONSE, OWN};
"#;

/// What every kind compiles. Nothing declares the files that these pull in.
const COMMON: &[File] = &[
    ("src/a.c", ANSWER),
    ("src/b.c", "int other(void) { return #N; }\n"),
    ("second/value.h", "#define VALUE #N\n"),
    ("flags.rsp", "'@ROOT/more.rsp'\n"),
    ("more.rsp", "-DRESPONSE=#N\n"),
    ("link.ld", "INCLUDE \"ROOT/more.ld\"\n"),
    ("more.ld", "from_script = #N;\n"),
    (
        "table.sh",
        "set -- \"$1\" $(cat table.txt rows/* override.txt 2>/dev/null)\necho \"#define TABLE (#N + $2 + 7 * $# + ${LEVEL})\" >\"$1/table.h\"\n",
    ),
    ("table.txt", "#N\n"),
    ("rows/first", "1\n"),
    ("first/unused.h", ""),
    ("data/tool", "#N\n"),
];

/// These come and go.
const OPTIONAL: &[File] = &[
    ("first/value.h", "#define VALUE (20 + #N)\n"),
    ("src/option.h", "int option = #N;\n"),
    ("src/extra.c", "int extra = #N;\n"),
    ("override.txt", "#N\n"),
    ("rows/second", "#N\n"),
    ("data/deep/more", "#N\n"),
    ("vendor/LICENSE", "terms #N\n"),
    ("LICENSE", "ours #N\n"),
];

const SETTINGS: &str = r#"include = ["first", "second"]
defines = { MANIFEST = #N }
cflags = ["@{root}/flags.rsp"]
ldflags = ["{root}/link.ld"]
search = ["vendor"]
link = ["vendor"]
steps = ["table"]
data = ["data"]
[step.table]
command = ["sh", "table.sh", "{out}"]
outputs = ["table.h"]
"#;

const CMAKE: &[File] = &[
    (
        "CMakeLists.txt",
        r#"cmake_minimum_required(VERSION 3.16)
project(acme C)
file(GLOB all src/*.c)
file(STRINGS version.txt version)
set(local 0)
include(${CMAKE_SOURCE_DIR}/local.cmake OPTIONAL)
configure_file(config.c.in config.c)
add_custom_command(OUTPUT made.c COMMAND sh ${CMAKE_SOURCE_DIR}/made.sh ${CMAKE_SOURCE_DIR} VERBATIM)
add_library(acme SHARED ${all} config.c made.c)
target_compile_definitions(acme PRIVATE OWN=#N${version}${local}$ENV{LEVEL})
"#,
    ),
    ("version.txt", "#N\n"),
    ("config.c.in", "int configured = #N@version@;\n"),
    (
        "made.sh",
        "echo \"int made = #N$(cat \"$1/made.txt\");\" >made.c\n",
    ),
    ("made.txt", "#N\n"),
];

const MAKE: &[File] = &[
    (
        "Makefile",
        "-include local.mk\nFLAGS = -DOWN=#N$(shell cat version.txt)$(LOCAL)$(LEVEL)\n\
         build/libacme.so: $(patsubst src/%.c,build/%.o,$(sort $(wildcard src/*.c)))\n\
         \t$(CC) -shared $^ -o $@\nbuild/%.o: src/%.c\n\t$(CC) $(CFLAGS) $(FLAGS) -c $< -o $@\n",
    ),
    ("version.txt", "#N\n"),
];

/// Make cannot name a folder with a space, so it builds by way of a link.
const RUN_MAKE: &str = r#"command = ["sh", "-c", 'cd "$0" && ln -sfn . build && for f in src Makefile version.txt local.mk; do ln -sfn "$1/$f" $f; done && make', "{out}", "{root}"]
inputs = ["Makefile", "src"]"#;

const MESON: &[File] = &[
    (
        "meson.build",
        "project('acme', 'c')\nall = run_command('sh', '-c', 'ls src/*.c', check: true).stdout().split()\n\
         own = import('fs').read('version.txt').strip()\n\
         shared_module('acme', all, c_args: '-DOWN=#N' + own)\n",
    ),
    ("version.txt", "#N\n"),
];

const CARGO: &[File] = &[
    (
        "Cargo.toml",
        "[package]\nname = 'acme'\nversion = '0.#N.0'\nedition = '2021'\n\
         [lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n[profile.release]\npanic = 'abort'\n",
    ),
    (
        "lib.rs",
        "#![no_std]\nmod part;\nextern \"C\" { fn answer() -> i32; }\n\
         #[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }\n\
         #[no_mangle] pub unsafe extern \"C\" fn rusty() -> i32 { answer() + part::PART + #N }\n",
    ),
    (
        "part.rs",
        "pub const PART: i32 = #N + include!(\"number.txt\");\n",
    ),
    ("number.txt", "#N\n"),
    (
        "build.rs",
        r#"fn main() {
    let object = std::env::var("OUT_DIR").unwrap() + "/c.o";
    let own = format!("-DOWN=#N{}", std::fs::read_to_string("version.txt").unwrap().trim());
    let mut cc = std::process::Command::new(std::env::var("CC_x86_64_unknown_linux_gnu").unwrap());
    cc.args(["-r", "-nostdlib", &own, "src/a.c", "src/b.c", "-o", &object]);
    assert!(cc.status().unwrap().success());
    println!("cargo:rerun-if-changed=src/a.c\ncargo:rustc-link-arg={object}");
}"#,
    ),
    ("version.txt", "#N\n"),
];

const SCRIPT: &[File] = &[(
    "build.sh",
    r#"for source in src/*.c; do
    object=$PLUGSMITH_OUT/${source#src/}.o
    [ "$object" -nt "$source" ] || $CC -DOWN=#N -c "$source" -o "$object" || exit
done
$CC -shared "$PLUGSMITH_OUT"/*.o -o "$PLUGSMITH_OUT/libacme.so"
"#,
)];

/// A static library from sources, and a shared one from CMake, whose header it installs.
const LIBRARIES: &str = r#"[library.base]
sources = ["base/*.c"]
static = true
[library.fft]
cmake = "fft"
link = ["base"]
[plugin.acme]
sources = ["src/*.c", "user.c"]
conlyflags = ["-DOWN=0"]"#;

const LIBRARY_FILES: &[File] = &[
    ("base/base.c", "int base(void) { return #N; }\n"),
    (
        "fft/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(fft C)\nadd_library(fft fft.c)\n\
         target_compile_definitions(fft PRIVATE OWN=#N)\ninstall(TARGETS fft)\n\
         install(DIRECTORY include/ DESTINATION include)\n",
    ),
    (
        "fft/fft.c",
        "int base(void);\nint fft(void) { return base() + OWN * #N; }\n",
    ),
    ("fft/include/fft.h", "int fft(void);\n#define FFT #N\n"),
    (
        "user.c",
        "#include <fft.h>\n#if __has_include(<fft2.h>)\n#include <fft2.h>\n#endif\n\
         int user(void) { return fft() + FFT; }\n",
    ),
];

/// One thing that an edit can change.
#[derive(Clone, Copy, Debug)]
enum Edit {
    Write(File),
    /// Write it, or remove it if it is there.
    Toggle(File),
    Mode(&'static str),
    /// A library with this path is built again, from this source.
    Library(File),
    Variable,
    /// A source does not compile for one build, while another edit is made.
    Break,
}

struct Walk {
    project: Project,
    manifest: String,
    random: fastrand::Rng,
    edits: Vec<Edit>,
    level: u32,
    /// Every edit so far, for the message of a failure.
    history: Vec<String>,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

const MANIFEST: File = ("plugsmith.toml", "#N");
const VENDOR: File = ("vendor/libvendor.so", "int vendor(void) { return #N; }");

impl Walk {
    fn new(manifest: &str, edits: Vec<Edit>) -> Self {
        let seed =
            manifest.bytes().map(u64::from).sum::<u64>() << 32 | setting("PLUGSMITH_SEED", 1);
        let mut walk = Self {
            project: Project::empty().with_stub_doctor(),
            manifest: format!("[package]\nname = 'acme'\nversion = '1.0'\n{X86_QUICK}{manifest}"),
            random: fastrand::Rng::with_seed(seed),
            edits,
            level: 1,
            history: Vec::new(),
        };
        for edit in walk.edits.clone() {
            if let Edit::Write(_) | Edit::Library(_) = edit {
                walk.apply(edit);
            }
        }
        walk.edits
            .retain(|edit| !matches!(edit, Edit::Write((_, text)) if !text.contains("#N")));
        walk.history.clear();
        walk
    }

    /// A project that compiles [`COMMON`] by `recipe`.
    fn compiled(recipe: &str, own: &[File], optional: &[File]) -> Self {
        let written = [MANIFEST]
            .iter()
            .chain(COMMON)
            .chain(own)
            .copied()
            .map(Edit::Write);
        let toggled = OPTIONAL.iter().chain(optional).copied().map(Edit::Toggle);
        let others = [
            Edit::Mode("data/tool"),
            Edit::Library(VENDOR),
            Edit::Variable,
            Edit::Break,
        ];
        let linked = if recipe == LIBRARIES {
            "[\"vendor\", \"fft\"]\nsteps"
        } else {
            "[\"vendor\"]\nsteps"
        };
        let settings = SETTINGS.replace("[\"vendor\"]\nsteps", linked);
        Self::new(
            &format!("{recipe}\n{settings}"),
            written.chain(toggled).chain(others).collect(),
        )
    }

    fn apply(&mut self, edit: Edit) {
        let (number, manner) = (self.random.u32(1..10), self.random.u32(..3));
        let project = &self.project;
        let root = project.root.to_str().unwrap();
        let fill = |text: &str| {
            text.replace("#N", &number.to_string())
                .replace("ROOT", root)
        };
        let mut what = format!(
            "with {number}, {}",
            ["in place", "by renaming", "dated 2004"][manner as usize]
        );
        let name = match edit {
            Edit::Toggle((name, _)) if project.root.join(name).exists() => {
                fs::remove_file(project.root.join(name)).unwrap();
                what = "removed".to_owned();
                name
            }
            Edit::Write((name, text)) | Edit::Toggle((name, text)) => {
                let text = fill(if name == MANIFEST.0 {
                    &self.manifest
                } else {
                    text
                });
                match manner {
                    0 => project.write(name, &text),
                    1 => {
                        project.write(&format!("{name}.new"), &text);
                        let path = project.root.join(name);
                        fs::rename(format!("{}.new", path.display()), path).unwrap();
                    }
                    _ => project.write_as_old(name, &text),
                }
                name
            }
            Edit::Mode(name) => {
                let path = project.root.join(name);
                let mode = path.metadata().unwrap().permissions().mode() ^ 0o111;
                fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
                what = format!("mode {mode:o}");
                name
            }
            Edit::Library((name, source)) => {
                let script = r#"mkdir -p "${0%/*}"; flags="-Wl,-soname,${0##*/} -Wl,-rpath,\$ORIGIN/../deps"
                    case $0 in */libacme.so) flags="$flags -Ldeps -lvendor" ;; esac
                    echo "$1" | gcc -shared -fPIC -xc - $flags -o "$0"; [ $2 != 2 ] || touch -d 2004-01-01 "$0""#;
                project.tool(
                    "sh",
                    &["-ec", script, name, &fill(source), &manner.to_string()],
                );
                name
            }
            Edit::Variable => {
                self.level = number;
                "LEVEL"
            }
            Edit::Break => return self.fail_once(),
        };
        self.history.push(format!("{name} {what}"));
    }

    fn fail_once(&mut self) {
        let good = self.project.read("src/b.c");
        self.project
            .write("src/b.c", "int other(void) { broken }\n");
        let header = self.project.read("second/value.h");
        self.project.write("second/value.h", "#define VALUE 99\n");
        self.history
            .push("a failed build, and its edits undone".to_owned());
        run(self
            .project
            .command(&["build"])
            .env("LEVEL", self.level.to_string()))
        .exits(1);
        self.project.write_as_old("second/value.h", &header);
        self.project.write("src/b.c", &good);
    }

    fn bundle(&self, out: &str, more: &[&str]) -> Vec<u8> {
        let mut command = self
            .project
            .command(&[&["build", "--out", out], more].concat());
        let ran = run(command.env("LEVEL", self.level.to_string()));
        assert!(ran.code == Some(0), "{ran:#?}\nafter {:#?}", self.history);
        fs::read(
            self.project
                .root
                .join(format!("{out}/acme-1.0-{X86}.tar.zst")),
        )
        .unwrap()
    }

    fn clean_bundle(&self) -> Vec<u8> {
        self.project.tool("rm", &["-rf", "../clean-dist", ".clean"]);
        self.bundle("../clean-dist", &["--build-dir", ".clean"])
    }

    /// Every kind of edit is made once before any is made twice. Sometimes two come at once.
    fn check(mut self, usual: u64) {
        let count = setting("PLUGSMITH_EDITS", usual);
        let (mut last, mut changes, mut waiting) = (self.bundle("dist", &[]), 0, Vec::new());
        for _ in 0..count {
            for _ in 0..1 + u32::from(self.random.u32(..4) == 0) {
                if waiting.is_empty() {
                    waiting = self.edits.clone();
                    self.random.shuffle(&mut waiting);
                }
                self.apply(waiting.pop().unwrap());
            }
            let bundle = self.bundle("dist", &[]);
            assert!(
                bundle == self.clean_bundle(),
                "stale after {:#?}",
                self.history
            );
            changes += u64::from(bundle != std::mem::replace(&mut last, bundle.clone()));
        }
        assert!(
            changes > 0 || count < 3,
            "no edit mattered: {:#?}",
            self.history
        );
        println!(
            "{} edits, {count} comparisons, {changes} with a new bundle",
            self.history.len()
        );
    }
}

#[test]
fn sources_and_steps() {
    Walk::compiled(
        "[plugin.acme]\nsources = ['src/*.c']\nconlyflags = ['-DOWN=0']",
        &[],
        &[],
    )
    .check(4);
}

#[test]
fn cmake() {
    let local = [("local.cmake", "set(local #N)\n")];
    Walk::compiled("[plugin.acme]\ncmake = '.'", CMAKE, &local).check(3);
}

#[test]
fn meson() {
    Walk::compiled("[plugin.acme]\nmeson = '.'", MESON, &[]).check(2);
}

#[test]
fn cargo() {
    let config = [(
        ".cargo/config.toml",
        "[profile.release]\nopt-level = 1\ncodegen-units = #N\n",
    )];
    Walk::compiled("[plugin.acme]\ncargo = '.'", CARGO, &config).check(2);
}

#[test]
fn make() {
    let local = [("local.mk", "LOCAL = #N\n")];
    Walk::compiled(&format!("[plugin.acme]\n{RUN_MAKE}"), MAKE, &local).check(4);
}

#[test]
fn a_script() {
    Walk::compiled("[plugin.acme]\ncommand = ['sh', 'build.sh']", SCRIPT, &[]).check(3);
}

#[test]
fn libraries() {
    let optional = [
        ("fft/include/fft2.h", "int fft2 = #N;\n"),
        ("base/more.c", "int more = #N;\n"),
    ];
    Walk::compiled(LIBRARIES, LIBRARY_FILES, &optional).check(2);
}

#[test]
fn prebuilt_files() {
    let plugin = "int vendor(void); int answer(void) { return vendor() + #N; }";
    let edits = vec![
        Edit::Write(MANIFEST),
        Edit::Library(("deps/libvendor.so", VENDOR.1)),
        Edit::Library(("given/libacme.so", plugin)),
        Edit::Write(("data/tool", "#N\n")),
        Edit::Mode("data/tool"),
        Edit::Toggle(("data/.hidden", "#N\n")),
        Edit::Toggle(("deps/LICENSE", "terms #N\n")),
        Edit::Toggle(("deps/NOTICE.txt", "notice #N\n")),
        Edit::Toggle(("given/COPYING", "theirs #N\n")),
    ];
    let manifest =
        "[plugin.acme]\nprebuilt = 'given/libacme.so'\ndata = [{ from = 'data', to = 'v#N' }]";
    Walk::new(manifest, edits).check(4);
}
