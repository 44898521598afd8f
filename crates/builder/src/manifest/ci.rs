//! `[ci]`: the settings of the release pipeline.

use super::table::{Read, Value};

/// `[ci]`.
#[derive(Clone, Debug)]
pub struct Ci {
    /// The container image that builds and tests.
    pub image: String,
    /// GitHub's label, or GitLab's tag, of the machines to run on.
    pub runner: Option<String>,
    /// The branch whose pushes are built, and so fill the cache.
    pub branch: String,
    /// The most jobs to deal the matrix out to.
    pub shards: usize,
    /// Whether releases are signed.
    pub sign: bool,
    /// The version of the package that may need more than the release before it.
    pub may_raise_floor: Option<String>,
}

impl Default for Ci {
    fn default() -> Self {
        Self {
            // Debian 12, whose packages set-up fetches, with Git and Cargo. The tag is an exact one,
            // so that the tools do not change under a lock.
            image: "rust:1.95.0-bookworm".to_owned(),
            runner: None,
            branch: "main".to_owned(),
            shards: 4,
            sign: true,
            may_raise_floor: None,
        }
    }
}

/// GitLab refuses a matrix with more.
pub(super) const MOST_SHARDS: usize = 200;

pub(super) fn read(value: &Value<'_>) -> Read<Ci> {
    const KEYS: &[&str] = &[
        "image",
        "runner",
        "branch",
        "shards",
        "sign",
        "may-raise-floor",
    ];
    let (table, usual) = (value.table(&[KEYS])?, Ci::default());
    Ok(Ci {
        image: table.optional("image", word)?.unwrap_or(usual.image),
        runner: table.optional("runner", word)?,
        branch: table.optional("branch", word)?.unwrap_or(usual.branch),
        shards: table.optional("shards", shards)?.unwrap_or(usual.shards),
        sign: table.optional("sign", Value::flag)?.unwrap_or(usual.sign),
        may_raise_floor: table.optional("may-raise-floor", |it| Ok(it.text()?.value))?,
    })
}

/// Text that neither YAML, an expression nor a pattern can take for syntax.
fn word(value: &Value<'_>) -> Read<String> {
    let text = value.text()?.value;
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    if text.is_empty() || !text.chars().all(plain) {
        return Err(value
            .mistake(format!("this `{}` cannot stand in a pipeline", value.key))
            .help("use ASCII letters, digits and `._-/:@`"));
    }
    Ok(text)
}

fn shards(value: &Value<'_>) -> Read<usize> {
    let count = value.scalar()?.value.parse().ok();
    count
        .filter(|count| (1..=MOST_SHARDS).contains(count))
        .ok_or_else(|| value.mistake(format!("`shards` takes a number from 1 to {MOST_SHARDS}")))
}
