//! A toolchain as CMake's toolchain file.

use std::path::PathBuf;

use plugsmith_cpu::Cpu;
use plugsmith_os::shell::join;

use crate::Toolchain;
use crate::compiler::BINUTILS;
use crate::process::word;

/// The text of a CMake script.
struct Script(String);

impl Script {
    fn set(&mut self, name: &str, value: &str) {
        self.set_with(name, value, "");
    }

    fn set_with(&mut self, name: &str, value: &str, options: &str) {
        let value = value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('$', r"\$");
        self.0 += &format!("set({name} \"{value}\"{options})\n");
    }

    fn set_list(&mut self, name: &str, paths: &[PathBuf]) {
        let words: Vec<_> = paths.iter().map(|path| word(path)).collect();
        self.set(name, &words.join(";"));
    }
}

impl Toolchain {
    /// The text of a CMake toolchain file for a variant. Its flags are the `_INIT` ones, which
    /// `-DCMAKE_C_FLAGS=` and the like replace.
    pub fn cmake_toolchain_file(&self, cpu: &Cpu) -> String {
        let mut script = Script(format!("# {} for {}.\n", self.version, self.target));
        if !self.is_native() {
            self.set_system(&mut script);
        }
        self.set_programs(&mut script, cpu);
        self.set_search(&mut script);
        script.0
    }

    fn set_system(&self, script: &mut Script) {
        if let Some((abi, api)) = self.target.android_abi().zip(self.target.android_api()) {
            script.set("CMAKE_SYSTEM_NAME", "Android");
            // Version 1 turns CMake's own search for an NDK off.
            script.set("CMAKE_SYSTEM_VERSION", "1");
            script.set("CMAKE_ANDROID_ARCH_ABI", abi);
            script.set("ANDROID", "TRUE");
            script.set("ANDROID_ABI", abi);
            script.set("ANDROID_PLATFORM_LEVEL", &api.to_string());
        } else {
            script.set("CMAKE_SYSTEM_NAME", "Linux");
        }
        script.set("CMAKE_SYSTEM_PROCESSOR", self.target.names().machine);
        script.set("CMAKE_LIBRARY_ARCHITECTURE", &self.target.multiarch());
        script.set("CMAKE_FIND_ROOT_PATH_MODE_PROGRAM", "NEVER");
        for kind in ["LIBRARY", "INCLUDE", "PACKAGE"] {
            script.set(&format!("CMAKE_FIND_ROOT_PATH_MODE_{kind}"), "ONLY");
        }
    }

    fn set_programs(&self, script: &mut Script, cpu: &Cpu) {
        for (language, program, flags) in [
            ("C", Some(self.cc()), self.cflags(cpu)),
            ("ASM", Some(self.cc()), self.cflags(cpu)),
            ("CXX", self.cxx(), self.cxxflags(cpu)),
        ] {
            if let Some(program) = program {
                script.set(&format!("CMAKE_{language}_COMPILER"), &word(program));
                script.set(&format!("CMAKE_{language}_FLAGS_INIT"), &join(flags));
            }
        }
        for kind in ["EXE", "SHARED", "MODULE"] {
            script.set(
                &format!("CMAKE_{kind}_LINKER_FLAGS_INIT"),
                &join(self.ldflags()),
            );
        }
        for name in BINUTILS {
            if let Some(program) = self.tool(name) {
                // CMake looks for these again unless they are in its cache.
                let variable = format!("CMAKE_{}", name.to_uppercase());
                script.set_with(&variable, &word(program), " CACHE FILEPATH \"\"");
            }
        }
    }

    /// CMake puts a root before each folder that it searches, unless the folder is in a root.
    fn set_search(&self, script: &mut Script) {
        let includes = [&self.packages.include_dirs[..], &self.compiler.include_dirs].concat();
        let libraries = if self.is_native() {
            &self.packages.library_dirs
        } else {
            &self.library_dirs
        };
        let roots = [self.packages.sysroot.as_slice(), &includes, libraries].concat();
        script.set_list("CMAKE_FIND_ROOT_PATH", &roots);
        script.set_list("CMAKE_SYSTEM_INCLUDE_PATH", &includes);
        script.set_list("CMAKE_SYSTEM_LIBRARY_PATH", libraries);
    }
}
