#!/usr/bin/env bash
# Fills corpus/ with small, sound inputs for each target. `cargo xtask test` installs the tools.
set -euo pipefail
fuzz=$(cd "$(dirname "$0")" && pwd)
corpus=$fuzz/corpus
mkdir -p "$corpus"/{cpu,elf,gpu,input,isa,manifests}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cat >a.c <<'END'
unsigned long getauxval(unsigned long);
int count, (*chosen)(int);
__thread int local;
static int fast(int n) { return __atomic_add_fetch(&count, __builtin_popcount(n), 5); }
static int slow(int n) { switch (n) { case 1: return count; case 2: return local; case 3: return 9;
  case 4: return fast(n); case 5: return chosen(1); default: return 0; } }
__attribute__((constructor)) static void choose(void) { chosen = getauxval(16) & 256 ? fast : slow; }
END
while read -r triple march; do
    flags=(--target="$triple" -march="$march" -O2 -fPIC -funwind-tables a.c)
    clang-22 "${flags[@]}" -c -o "$corpus/elf/$triple.o"
    flags+=(-shared -nostdlib -fuse-ld=lld "-Wl,-soname,liba.so,-rpath,/lib,--build-id")
    clang-22 "${flags[@]}" -g -o "$corpus/elf/$triple.so"
done <<'END'
aarch64-linux-gnu armv8.2-a
x86_64-linux-gnu x86-64-v3
arm-linux-gnueabihf armv7ve
riscv64-linux-gnu rv64gc_zbb
END
gcc -O2 -s -shared -fPIC -Wl,-z,noseparate-code a.c -o "$corpus/elf/versioned.so"
cp "$corpus"/elf/*.{so,o} "$corpus/isa"
for triple in {aarch64,x86_64,riscv64}-linux-gnu arm-linux-gnueabihf; do
    for idiom in abort_at_load capability_field capability_output ifunc sigill_jump switch_case table_searched; do
        "$triple-gcc" -O2 -s -shared -fPIC -nostartfiles -Wl,-z,noseparate-code,-z,norelro \
            "$fuzz/../crates/isa/tests/idioms/fixtures/$idiom.c" -o "$corpus/isa/$triple-$idiom.so"
    done
done

cat >k.hip <<'END'
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__attribute__((global)) void add(int *p) { ++*p; }
END
hip=(clang-22 -x hip -nogpulib -nogpuinc --offload-arch=gfx90a --offload-arch=gfx1030 -O2 k.hip)
"${hip[@]}" --cuda-device-only -c -o "$corpus/gpu/plain.hipfb"
"${hip[@]}" --cuda-device-only --offload-compress -c -o "$corpus/gpu/compressed.hipfb"
"${hip[@]}" -fPIC -shared -no-hip-rt -nostdlib -s -o "$corpus/gpu/hip.so"
echo 'kernel void add(global int *p) { ++*p; }' >k.cl
clang-22 --target=spirv64 -O2 -c k.cl -o "$corpus/gpu/k.spv"
printf '.version 7.0\n.target sm_80\n.visible .entry add()\n{\nret;\n}\n' >"$corpus/gpu/k.ptx"
python3 - "$corpus/gpu" <<'END'
import pathlib, struct, sys
folder = pathlib.Path(sys.argv[1])
ptx = (folder / "k.ptx").read_bytes().ljust(64, b"\0")
entry = struct.pack("<HHIQIIHHI8xQ16x", 1, 0x101, 64, len(ptx), 0, 0, 0, 7, 80, 0x11) + ptx
(folder / "k.fatbin").write_bytes(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry)
END

mkdir -p b/lib
printf '\177ELF' >b/lib/a.so
ln -s ../lib/a.so b/lib/b.so
cat >b/manifest.json <<'END'
{"schema": 1, "target": "aarch64-linux-gnu", "variants": [{"name": "armv8-a"}],
 "plugins": [{"name": "a", "variant": "armv8-a", "path": "lib/a.so", "requires": ["lse"]}],
 "waivers": [{"rule": "dep-missing", "reason": "r"}], "files": [{"path": "lib/a.so", "sha256": "0"}]}
END
for suffix in tar tar.gz tar.xz tar.zst; do tar -b1 -caf "data.$suffix" b; done
tar -b1 --format=pax -cf pax.tar b data.tar.gz
echo 'Architecture: arm64' >control
tar -b1 -cf control.tar control
echo 2.0 >debian-binary
ar qc a.deb debian-binary control.tar data.tar
ar qcs a.a "$corpus/elf/x86_64-linux-gnu.o"
zip -qry a.zip b a.a
zip -qry0 -fz zip64.zip b
cp ./*.tar* a.{deb,a,zip} zip64.zip "$corpus/input"

cp b/manifest.json "$fuzz/../plugins/plugsmith.toml" "$corpus/manifests"
awk -v to="$corpus/manifests" '/^```/ { keep = /toml|json/; n++; next } keep { print >(to "/doc" n) }' "$fuzz"/../docs/*.md

number=0
for text in armv8.2-a+dotprod+nolse cortexa53-crypto x86-64-v3+avx512f armv7-a+vfpv3-d16 rv64gcv_zba_zbb \
    '-mcpu=cortex-a55 -march=armv8.2-a+crypto' '-mthumb -mfpu=neon-vfpv4 -mfloat-abi=hard -mcpu=cortex-a7' \
    '-m64 -march=core2 -msse3 -mno-avx' '-march=rv64imafdc_zicsr -mabi=lp64d' sm_90a gfx90a:xnack-; do
    number=$((number + 1))
    printf %s "$text" >"$corpus/cpu/$number"
done
