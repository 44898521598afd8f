SUMMARY = "Builds, audits and bundles accelerator plugins"
DESCRIPTION = "The plugsmith program for the build host, compiled from source."
SECTION = "devel"

require plugsmith-checkout.inc
require plugsmith-crates.inc

inherit cargo native

python () {
    # A layer that brings a newer Rust to an older release sets RUSTVERSION too.
    rust, wanted = (d.getVar("RUSTVERSION") or "").rstrip("%."), d.getVar("PLUGSMITH_RUST_VERSION")
    if rust and bb.utils.vercmp_string(rust, wanted) < 0:
        raise bb.parse.SkipRecipe("it needs Rust %s, and this release has %s: set PLUGSMITH_BIN_URI to use the static program" % (wanted, rust))
}
