//! The declarations above `@data`.

use std::collections::HashSet;

use super::date::DateFormat;
use super::tokens::{Token, tokenize};
use crate::error::{Fault, Result, quoted};
use crate::text::Text;

pub struct Attribute {
    pub name: String,
    pub kind: AttributeKind,
}

pub enum AttributeKind {
    Numeric,
    Nominal {
        levels: HashSet<String>,
        /// A sparse row that omits the attribute has this level.
        first: String,
    },
    String,
    Date(DateFormat),
    /// Each value is a nested table, as in multi-instance learning.
    Relational,
}

/// Consumes the lines up to and including `@data`.
pub fn read_attributes(text: &mut Text) -> Result<Vec<Attribute>, Fault> {
    let mut attributes = Vec::new();
    // The attributes between a relational one and its `@end` describe the nested tables.
    let mut depth = 0usize;
    while let Some((number, line)) = text.next_line()? {
        let at_line = |cause: String| Fault::at(number, cause);
        let tokens = tokenize(line).map_err(at_line)?;
        let keyword = match tokens.first() {
            None => continue,
            Some(Token::Word(word)) => word.to_ascii_lowercase(),
            Some(_) => String::new(),
        };
        match keyword.as_str() {
            "@relation" if attributes.is_empty() => {}
            "@attribute" => {
                let attribute = parse_attribute(&tokens[1..]).map_err(at_line)?;
                let is_relational = matches!(attribute.kind, AttributeKind::Relational);
                if depth == 0 {
                    attributes.push(attribute);
                }
                depth += usize::from(is_relational);
            }
            "@end" if depth > 0 => depth -= 1,
            "@data" if depth > 0 => {
                return Err(at_line("a relational attribute above has no @end line".into()));
            }
            "@data" if attributes.is_empty() => {
                return Err(at_line("the ARFF header declares no @attribute".into()));
            }
            "@data" if tokens.len() > 1 => {
                return Err(at_line("the rows must start on the line after @data".into()));
            }
            "@data" => return Ok(attributes),
            _ => {
                let found = Token::describe(tokens.first());
                return Err(at_line(format!(
                    "an ARFF header needs @relation, then @attribute lines, then @data, but this \
                     line starts with {found}"
                )));
            }
        }
    }
    Err(Fault::new("the ARFF file ends before its @data line"))
}

fn parse_attribute(tokens: &[Token]) -> Result<Attribute, String> {
    let [Token::Word(name), declaration @ ..] = tokens else {
        return Err("@attribute must be followed by a name and a type".into());
    };
    let kind =
        parse_kind(declaration).map_err(|cause| format!("column {} {cause}", quoted(name)))?;
    Ok(Attribute { name: name.to_string(), kind })
}

fn parse_kind(tokens: &[Token]) -> Result<AttributeKind, String> {
    let (kind, rest) = match tokens {
        [Token::OpenBrace, rest @ ..] => parse_levels(rest)?,
        [Token::Word(name), rest @ ..] => match (name.to_ascii_lowercase().as_str(), rest) {
            ("numeric" | "real" | "integer", _) => (AttributeKind::Numeric, rest),
            ("string", _) => (AttributeKind::String, rest),
            ("relational", _) => (AttributeKind::Relational, rest),
            ("date", [Token::Word(_), Token::Word(_), ..]) => {
                return Err("has a date format with spaces, which must be in quotes".into());
            }
            ("date", [Token::Word(pattern), rest @ ..]) => {
                (AttributeKind::Date(DateFormat::new(pattern)?), rest)
            }
            ("date", _) => (AttributeKind::Date(DateFormat::iso()), rest),
            _ => {
                return Err(format!(
                    "has the type {}, but ARFF's types are numeric, real, integer, string, date, \
                     relational and a list in braces; a name with spaces must be in quotes",
                    quoted(name)
                ));
            }
        },
        _ => return Err("has no type".into()),
    };
    // Weka ignores anything else after the type, such as the range in `real [0, 1]`.
    match rest {
        [Token::OpenBrace, Token::Word(weight), Token::CloseBrace] if weight.parse() != Ok(1.0) => {
            Err("has an attribute weight, which is not supported; remove it".into())
        }
        _ => Ok(kind),
    }
}

/// Returns a nominal type, and the tokens after its closing brace.
fn parse_levels<'a>(tokens: &'a [Token<'a>]) -> Result<(AttributeKind, &'a [Token<'a>]), String> {
    let mut levels = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        match token {
            Token::Word(level) => levels.push(level.to_string()),
            Token::Missing => levels.push("?".into()),
            Token::OpenBrace => break,
            Token::CloseBrace => {
                let first = levels.first().cloned().unwrap_or_default();
                let kind = AttributeKind::Nominal { levels: levels.into_iter().collect(), first };
                return Ok((kind, &tokens[position + 1..]));
            }
        }
    }
    Err("has a list of values with no closing brace; a value with % or { must be in quotes".into())
}
