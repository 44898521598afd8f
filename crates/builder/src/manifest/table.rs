//! Typed access to TOML values that keeps their places and refuses unknown keys.

use std::ops::Range;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::source::{Mistake, Text, suggest};

pub(super) type Read<T> = Result<T, Mistake>;

/// A value and the key that it stands under.
#[derive(Clone)]
pub(super) struct Value<'a> {
    pub key: Text,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.value.span(), message)
    }

    fn expected(&self, what: &str) -> Mistake {
        let found = self.value.get_ref().type_str();
        let article = if found.starts_with(['a', 'i']) {
            "an"
        } else {
            "a"
        };
        self.mistake(format!(
            "`{}` takes {what}, not {article} {found}",
            self.key
        ))
    }

    fn located(&self, value: impl Into<String>) -> Text {
        Text {
            value: value.into(),
            span: self.value.span(),
        }
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.value.get_ref().as_bool()
    }

    pub fn flag(&self) -> Read<bool> {
        self.as_bool()
            .ok_or_else(|| self.expected("`true` or `false`"))
    }

    pub fn text(&self) -> Read<Text> {
        match self.value.get_ref() {
            DeValue::String(text) if text.contains('\0') => {
                Err(self.mistake("a string cannot hold a NUL character"))
            }
            DeValue::String(text) => Ok(self.located(text.as_ref())),
            DeValue::Array(_) | DeValue::Table(_) => Err(self.expected("a string")),
            _ => Err(self.expected("a string").help("put it in double quotes")),
        }
    }

    /// A string or a number, as text.
    pub fn scalar(&self) -> Read<Text> {
        match self.value.get_ref() {
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map(|number| self.located(number.to_string()))
                .map_err(|_| self.mistake("this number is too large")),
            DeValue::Float(number) => Ok(self.located(number.as_str())),
            _ => self.text(),
        }
    }

    pub fn list(&self) -> Read<Vec<Self>> {
        let item = |value| Self {
            key: self.key.clone(),
            value,
        };
        match self.value.get_ref() {
            DeValue::Array(items) => Ok(items.iter().map(item).collect()),
            DeValue::String(text) => {
                let words: Vec<_> = text.split_whitespace().collect();
                Err(self
                    .expected("a list")
                    .help(format!("write `{} = {words:?}`", self.key)))
            }
            DeValue::Table(_) => Err(self
                .expected("a list")
                .help("a table in a list is written with double brackets, `[[…]]`")),
            _ => Err(self.expected("a list")),
        }
    }

    pub fn texts(&self) -> Read<Vec<Text>> {
        self.list()?.iter().map(Self::text).collect()
    }

    /// A list of strings, or one string that stands for a list of one.
    pub fn one_or_more(&self) -> Read<Vec<Text>> {
        if self.value.get_ref().is_array() {
            self.texts()
        } else {
            Ok(vec![self.text()?])
        }
    }

    /// The entries of a table whose keys are the user's own, in the order written.
    pub fn entries(&self) -> Read<Vec<Self>> {
        let table = self.value.get_ref().as_table();
        table.map(entries).ok_or_else(|| self.expected("a table"))
    }

    /// A table that may hold only the keys in `known`.
    pub fn table(&self, known: &[&[&str]]) -> Read<Table<'a>> {
        Table::new(self.entries()?, self.key.span.clone(), known)
    }

    /// A value whose form belongs to another crate.
    pub fn foreign<T: DeserializeOwned>(&self) -> Read<T> {
        T::deserialize(self.value.clone().into_deserializer()).map_err(|error| {
            let span = error.span().unwrap_or_else(|| self.value.span());
            let message = error.message();
            // serde words these as "unknown field `a`, expected one of `b`, `c`".
            let mut quoted = message.split('`').skip(1).step_by(2);
            match quoted.next() {
                Some(word) if message.starts_with("unknown field") => {
                    Mistake::new(span, format!("unknown key `{word}`")).help(suggest(word, quoted))
                }
                Some(word) if message.starts_with("unknown variant") => {
                    Mistake::new(span, format!("unknown value `{word}`"))
                        .help(suggest(word, quoted))
                }
                _ => Mistake::new(span, message),
            }
        })
    }
}

pub(super) fn entries<'a>(table: &'a DeTable<'a>) -> Vec<Value<'a>> {
    let entry = |(key, value): (&Spanned<std::borrow::Cow<'a, str>>, _)| Value {
        key: Text {
            value: key.get_ref().to_string(),
            span: key.span(),
        },
        value,
    };
    let mut entries: Vec<_> = table.iter().map(entry).collect();
    entries.sort_by_key(|entry| entry.key.span.start);
    entries
}

/// A table of known keys.
pub(super) struct Table<'a> {
    entries: Vec<Value<'a>>,
    header: Range<usize>,
}

impl<'a> Table<'a> {
    pub fn new(entries: Vec<Value<'a>>, header: Range<usize>, known: &[&[&str]]) -> Read<Self> {
        let known = known.concat();
        match entries
            .iter()
            .find(|entry| !known.contains(&entry.key.value.as_str()))
        {
            Some(Value { key, .. }) => Err(key
                .mistake(format!("unknown key `{key}`"))
                .help(suggest(&key.value, known))),
            None => Ok(Self { entries, header }),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.entries.iter().find(|entry| entry.key.value == key)
    }

    /// The value of a key that must be there; `example` shows how to write it.
    pub fn required(&self, key: &str, example: &str) -> Read<&Value<'a>> {
        self.get(key).ok_or_else(|| {
            Mistake::new(self.header.clone(), format!("`{key}` is missing"))
                .help(format!("add `{example}`"))
        })
    }

    pub fn optional<T>(&self, key: &str, read: impl Fn(&Value<'a>) -> Read<T>) -> Read<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn or_default<T: Default>(
        &self,
        key: &str,
        read: impl Fn(&Value<'a>) -> Read<T>,
    ) -> Read<T> {
        Ok(self.optional(key, read)?.unwrap_or_default())
    }

    pub fn texts(&self, key: &str) -> Read<Vec<Text>> {
        self.or_default(key, Value::texts)
    }

    /// Each item of the list under `key`.
    pub fn each<T>(&self, key: &str, read: impl Fn(&Value<'a>) -> Read<T>) -> Read<Vec<T>> {
        self.or_default(key, Value::list)?
            .iter()
            .map(read)
            .collect()
    }

    /// Each entry of the table under `key`.
    pub fn named<T>(&self, key: &str, read: impl Fn(&Value<'a>) -> Read<T>) -> Read<Vec<T>> {
        self.or_default(key, Value::entries)?
            .iter()
            .map(read)
            .collect()
    }
}

/// A syntax error, with a word on the characters that look right and are not.
pub(super) fn syntax(text: &str, error: &toml::de::Error) -> Mistake {
    let span = error.span().unwrap_or_default();
    let before = text.get(..span.start).unwrap_or_default();
    let line = text[before.rfind('\n').map_or(0, |end| end + 1)..]
        .split('\n')
        .next()
        .unwrap_or_default();
    let mistake = Mistake::new(span, error.message());
    match line
        .chars()
        .find(|&c| "\r“”‘’".contains(c) || c.is_whitespace() && !c.is_ascii())
    {
        Some('\r') => mistake.help("lines must end in LF or CRLF, not in CR alone"),
        Some(c) if c.is_whitespace() => mistake.help(format!(
            "this line has U+{:04X} in place of a plain space",
            u32::from(c)
        )),
        Some(c) => mistake.help(format!(
            "this line has the typographic quote {c} in place of a plain one"
        )),
        None => mistake,
    }
}

/// Checks a name that becomes part of a file's name.
pub(super) fn file_name(name: Text) -> Read<Text> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._+-~".contains(c);
    let starts_well = name
        .value
        .starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    if starts_well && name.value.chars().all(allowed) {
        return Ok(name);
    }
    Err(name
        .mistake(format!("`{name}` cannot be part of a file name"))
        .help("use ASCII letters, digits and `._+-~`, and start with a letter or digit"))
}
