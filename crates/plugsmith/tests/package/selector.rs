//! `plugsmith selector`.

use crate::Sandbox;

const HOST: &str = r#"#include <plugsmith_select.h>
#include <stdio.h>
int main(void) {
    plugsmith_bundle *bundle = plugsmith_bundle_open("acme-gpu-1.2.0-x86_64-unknown-linux-gnu", 0, 0);
    return puts(plugsmith_load(bundle, "acme", 0)->variant) < 0;
}
"#;

#[test]
fn cmake_and_pkg_config_find_the_source_that_it_writes() {
    let sandbox = Sandbox::with_bundles();
    sandbox.write("host.c", HOST);
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.14)\nproject(host C)\nfind_package(plugsmith_select REQUIRED)\n\
         add_executable(host host.c)\ntarget_link_libraries(host plugsmith::select)\n",
    );
    let chosen = sandbox.ok(r#"{ tar xf $X86; plugsmith selector --out select
        gcc host.c $(PKG_CONFIG_PATH=select pkg-config --cflags --libs plugsmith_select) -o host
        cmake -B build -DCMAKE_PREFIX_PATH="$PWD/select"; cmake --build build; } >&2
        qemu-x86_64 -cpu Nehalem host; qemu-x86_64 -cpu Haswell build/host"#);
    assert_eq!(chosen, "x86-64\nx86-64-v3\n");
}

#[test]
fn it_replaces_an_earlier_release_and_no_file_of_the_users() {
    let sandbox = Sandbox::empty();
    sandbox.ok("plugsmith selector --out new; cp -R new old; cd old
        echo older >plugsmith_select.c; sha256sum plugsmith_select.[ch] >plugsmith_select.sha256
        plugsmith selector --out .; diff -r . ../new");
    sandbox.ok("echo mine >>old/plugsmith_select.h; mkdir own; echo mine >own/CMakeLists.txt");
    sandbox.fails(
        "plugsmith selector --out old",
        2,
        "plugsmith_select.h is in the way",
    );
    sandbox.fails(
        "plugsmith selector --out own",
        2,
        "CMakeLists.txt is in the way",
    );
    assert_eq!(
        sandbox.ok("tail -n 1 old/plugsmith_select.h; ls -A own"),
        "mine\nCMakeLists.txt\n"
    );
}
