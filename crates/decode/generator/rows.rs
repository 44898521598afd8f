//! Reads an encoding table, and lists the forms that each row allows.

use std::collections::{BTreeSet, HashMap};

use crate::Result;
use crate::template::{self, Piece};

pub struct Row {
    /// One character for each bit.
    pub bits: String,
    features: String,
    /// With its macros expanded; none if the row marks its bits as unallocated.
    pub assembly: Option<String>,
}

/// The words with `value` under `mask`, which all need the same features.
#[derive(Clone, Default)]
pub struct Form {
    pub mask: u32,
    pub value: u32,
    pub features: BTreeSet<String>,
}

pub fn read(text: &str) -> Result<Vec<Row>> {
    let mut macros = HashMap::new();
    let mut rows = Vec::new();
    for line in text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        match line.split_once(" = ") {
            Some((name, body)) => drop(macros.insert(name, body)),
            None => rows.push(row(line, &macros).map_err(|error| format!("{error} in `{line}`"))?),
        }
    }
    Ok(rows)
}

fn row(line: &str, macros: &HashMap<&str, &str>) -> Result<Row> {
    let mut columns = line.splitn(3, '|').map(str::trim);
    let mut bits = String::new();
    for word in columns.next().unwrap_or("").split(' ') {
        match word.split_once(':') {
            Some((field, count)) => bits += &field.repeat(count.parse()?),
            None => bits += word,
        }
    }
    if !matches!(bits.len(), 16 | 32) {
        return Err(format!("{} bits", bits.len()).into());
    }
    let (features, assembly) = match (columns.next(), columns.next()) {
        (Some("!"), None) => ("", None),
        (Some(features), Some(assembly)) => (features, Some(expand(assembly, macros)?)),
        _ => return Err("a column is missing".into()),
    };
    Ok(Row {
        bits,
        features: features.into(),
        assembly,
    })
}

fn expand(text: &str, macros: &HashMap<&str, &str>) -> Result<String> {
    let Some((before, rest)) = text.split_once('$') else {
        return Ok(text.into());
    };
    let in_name = |c: &u8| c.is_ascii_uppercase() || c.is_ascii_digit();
    let (name, mut rest) = rest.split_at(rest.bytes().take_while(in_name).count());
    let mut body = macros
        .get(name)
        .ok_or(format!("no macro {name}"))?
        .to_string();
    if body.contains('_') {
        let argument;
        (argument, rest) = match rest.strip_prefix('(') {
            Some(inside) => inside.split_once(')').ok_or("a bracket is not closed")?,
            None => rest.split_at_checked(1).ok_or("an argument is missing")?,
        };
        body = body
            .replace('^', &argument.to_uppercase())
            .replace('_', argument);
    }
    Ok(before.to_owned() + &expand(&body, macros)? + &expand(rest, macros)?)
}

impl Row {
    /// The mask and value of its fixed bits.
    pub fn fixed(&self) -> (u32, u32) {
        let gather = |digits| {
            template::positions(&self.bits, digits)
                .map(|bit| 1 << bit)
                .sum()
        };
        (gather("01"), gather("1"))
    }

    pub fn forms(&self) -> Result<Vec<Form>> {
        let (mask, value) = self.fixed();
        let features = self.features.split_whitespace().map(Into::into).collect();
        let pieces = template::parse(self.assembly.as_deref().unwrap_or(""));
        let forms = self.narrow(
            vec![Form {
                mask,
                value,
                features,
            }],
            &pieces,
        )?;
        if forms.is_empty() {
            return Err(format!("nothing fits {}", self.bits).into());
        }
        Ok(forms)
    }

    /// Splits the forms by every choice that rules some words out or needs a feature.
    fn narrow(&self, mut forms: Vec<Form>, pieces: &[Piece]) -> Result<Vec<Form>> {
        for piece in pieces {
            match piece {
                Piece::Text(_) => {}
                Piece::Value(expression) => {
                    self.check(expression.rsplit(' ').next().unwrap_or(""))?;
                }
                Piece::Needs(feature) => {
                    for form in &mut forms {
                        form.features.insert(feature.to_string());
                    }
                }
                Piece::Choice(fields, options) => {
                    self.check(fields)?;
                    let mut chosen = Vec::new();
                    for form in forms {
                        chosen.extend(self.choose(form, fields, options)?);
                    }
                    forms = chosen;
                }
            }
        }
        Ok(forms)
    }

    fn choose(&self, form: Form, fields: &str, options: &[(u32, Vec<Piece>)]) -> Result<Vec<Form>> {
        let bits: Vec<_> = template::positions(&self.bits, fields).collect();
        let mask: u32 = bits.iter().map(|bit| 1 << bit).sum();
        let mut forms = Vec::new();
        for (number, option) in options {
            if number >> bits.len() != 0 {
                return Err(format!("too many options for `{fields}` in {}", self.bits).into());
            }
            let spread = bits.iter().rev().enumerate();
            let value: u32 = spread.map(|(at, bit)| (number >> at & 1) << bit).sum();
            if (value ^ form.value) & mask & form.mask == 0 {
                let (mask, value) = (form.mask | mask, form.value | value);
                forms.extend(self.narrow(
                    vec![Form {
                        mask,
                        value,
                        ..form.clone()
                    }],
                    option,
                )?);
            }
        }
        // A choice that only changes the text need not reach the trie.
        let alike =
            |other: &Form| other.mask == form.mask | mask && other.features == form.features;
        if forms.len() == 1 << (mask & !form.mask).count_ones() && forms.iter().all(alike) {
            return Ok(vec![form]);
        }
        Ok(forms)
    }

    fn check(&self, expression: &str) -> Result<()> {
        let mut fields = expression.chars().filter(char::is_ascii_alphabetic);
        match fields.find(|&field| !self.bits.contains(field)) {
            Some(field) => Err(format!("no field `{field}` in {}", self.bits).into()),
            None => Ok(()),
        }
    }
}
