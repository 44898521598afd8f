//! Where conda-forge is, if the user's settings say, and its folder for each architecture.

use std::path::PathBuf;

use plugsmith_cpu::Arch;

/// The address of a mirror of conda-forge: the folder that holds `noarch/`.
pub(super) const SETTING: &str = "PLUGSMITH_CONDA_CHANNEL";

pub(super) const NAME: &str = "conda-forge";

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn below(base: &str) -> String {
    format!("{}/{NAME}", base.trim_end_matches('/'))
}

/// `None` leaves it to micromamba, which knows the usual address and reads more files than these.
pub(super) fn address() -> Option<String> {
    let alias = || variable("MAMBA_CHANNEL_ALIAS").or_else(|| variable("CONDA_CHANNEL_ALIAS"));
    let named = ["MAMBARC", "CONDARC"].into_iter().filter_map(variable);
    let home = std::env::home_dir().unwrap_or_default();
    let usual = [
        ".mambarc",
        ".condarc",
        ".conda/.condarc",
        ".config/conda/.condarc",
    ];
    let files = named
        .map(PathBuf::from)
        .chain(usual.map(|it| home.join(it)));
    let mut files = files.chain(["/etc/conda/.condarc", "/etc/conda/condarc"].map(PathBuf::from));
    variable(SETTING)
        .map(|address| address.trim_end_matches('/').to_owned())
        .or_else(|| Some(below(&alias()?)))
        .or_else(|| files.find_map(|file| configured(&std::fs::read_to_string(file).ok()?)))
}

/// The address in a `.condarc`: one in a list of channels, its own entry in `custom_channels`, or
/// what `channel_alias` makes of its name.
fn configured(text: &str) -> Option<String> {
    let (mut section, mut listed, mut custom, mut alias) = ("", None, None, None);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let line = line.split(" #").next().unwrap_or_default();
        if line.starts_with(char::is_alphabetic) {
            section = line.split(':').next().unwrap_or_default();
        }
        let words = line.split([' ', '\t', '[', ']', '{', '}', ',', '"', '\'']);
        let is_comment = line.trim_start().starts_with('#');
        for address in words.filter(|word| word.contains("://") && !is_comment) {
            let address = address.trim_end_matches('/');
            match section {
                "channels" | "mirrored_channels" if address.ends_with(&format!("/{NAME}")) => {
                    listed = listed.or(Some(address.to_owned()));
                }
                "custom_channels" if line.trim_start().starts_with(&format!("{NAME}:")) => {
                    custom = Some(below(address));
                }
                "channel_alias" => alias = Some(below(address)),
                _ => {}
            }
        }
    }
    listed.or(custom).or(alias)
}

#[test]
fn a_condarc_names_the_mirror_in_any_of_its_ways() {
    let mirror = Some("https://mirror.example/c/conda-forge".to_owned());
    for text in [
        "channel_alias: https://mirror.example/c/\n",
        "\u{feff}channel_alias: 'https://mirror.example/c' # ours\r\n\r\n",
        "channels:\n  - defaults\n  - https://mirror.example/c/conda-forge/\n",
        "channels: [https://mirror.example/c/conda-forge, other]\nchannel_alias: https://b.example\n",
        "custom_channels:\n  bioconda: https://b.example\n  conda-forge: https://mirror.example/c\n",
    ] {
        assert_eq!(configured(text), mirror, "{text}");
    }
    let others = "channels:\n# - https://old.example/conda-forge\n  - conda-forge\n\
        proxy_servers:\n  https: https://proxy.example/conda-forge\n";
    assert_eq!(configured(others), None);
}

/// conda's name for an architecture, where conda-forge has compilers on it and for it.
pub(crate) fn platform(arch: Arch) -> Option<&'static str> {
    match arch {
        Arch::X86_64 => Some("linux-64"),
        Arch::Aarch64 => Some("linux-aarch64"),
        Arch::Arm | Arch::Riscv64 => None,
    }
}
