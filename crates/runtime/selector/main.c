/* plugsmith's selector. See plugsmith_select.h.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Its parts are one translation unit, so that it exports only the header's names. Each uses only
 * those before it. It keeps to functions that the oldest C libraries have.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "plugsmith_select.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#define MACHINE 62
#elif defined(__aarch64__)
#include <sys/auxv.h>
#define MACHINE 183
#elif defined(__arm__)
#include <sys/auxv.h>
#define MACHINE 40
#elif defined(__riscv) && __riscv_xlen == 64
#include <sys/auxv.h>
#define MACHINE 243
#else
#error "plugsmith supports aarch64, x86-64, 32-bit Arm and riscv64"
#endif

#if defined(__ANDROID__)
#define ON_ANDROID 1
#else
#define ON_ANDROID 0
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

enum {
    MAX_MANIFEST_BYTES = 64 << 20,
    MAX_ENTRIES = 4096,
    MAX_VARIANTS = 256,
    MAX_DEPTH = 64,
    MAX_NAME = 255,
    MAX_LIBRARIES = 128,
    MAX_REASON = 1024
};

#include "verdict.c"
#include "cpu.c"
#include "json.c"
#include "manifest.c"
#include "io.c"
#include "bundle.c"
#include "files.c"
#include "loader.c"
#include "probe.c"
#include "choice.c"
