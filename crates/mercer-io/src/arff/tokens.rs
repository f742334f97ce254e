//! Splits one line of ARFF into tokens, by the rules of Weka's reader.

use std::borrow::Cow;

use crate::error::quoted;

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A name, keyword or value, without its quotes and escapes.
    Word(Cow<'a, str>),
    /// A question mark outside quotes.
    Missing,
    OpenBrace,
    CloseBrace,
}

impl Token<'_> {
    /// The token as an error message shows it.
    pub fn describe(token: Option<&Self>) -> String {
        match token {
            Some(Self::Word(word)) => quoted(word),
            Some(Self::Missing) => quoted("?"),
            Some(Self::OpenBrace) => quoted("{"),
            Some(Self::CloseBrace) => quoted("}"),
            None => "the end of the line".into(),
        }
    }
}

/// Commas separate tokens just as spaces and tabs do, and `%` starts a comment.
pub fn tokenize(line: &str) -> Result<Vec<Token<'_>>, String> {
    let (mut tokens, mut rest) = (Vec::new(), line);
    loop {
        rest = rest.trim_start_matches(is_separator);
        let (token, length) = match rest.chars().next() {
            None | Some('%') => return Ok(tokens),
            Some('{') => (Token::OpenBrace, 1),
            Some('}') => (Token::CloseBrace, 1),
            Some(quote @ ('\'' | '"')) => {
                let (word, length) = unquote(rest, quote).ok_or_else(|| {
                    format!("the quote that starts {} is not closed", quoted(rest.trim_end()))
                })?;
                (Token::Word(word), length)
            }
            Some(_) => {
                let ends_word = |c: char| is_separator(c) || matches!(c, '%' | '{' | '}');
                let word = &rest[..rest.find(ends_word).unwrap_or(rest.len())];
                (if word == "?" { Token::Missing } else { Token::Word(word.into()) }, word.len())
            }
        };
        tokens.push(token);
        rest = &rest[length..];
    }
}

/// Whether a line has no tokens.
pub fn is_blank(line: &str) -> bool {
    matches!(line.trim_start_matches(is_separator).chars().next(), None | Some('%'))
}

fn is_separator(c: char) -> bool {
    c <= ' ' || c == ',' || c == '\u{a0}'
}

/// The quoted word at the start of `text`, and its length with the quotes.
fn unquote(text: &str, quote: char) -> Option<(Cow<'_, str>, usize)> {
    let (mut word, mut rest) = (String::new(), &text[1..]);
    loop {
        let (plain, special) = rest.split_at(rest.find([quote, '\\'])?);
        if special.starts_with(quote) {
            let word = if word.is_empty() { plain.into() } else { (word + plain).into() };
            return Some((word, text.len() - special.len() + 1));
        }
        let (escaped, length) = unescape(&special[1..])?;
        word.push_str(plain);
        word.push(escaped);
        rest = &special[1 + length..];
    }
}

/// The character that a backslash followed by `text` stands for, and the bytes of `text` it uses.
/// These are the escapes of Java's `StreamTokenizer`, and the `\u001E` form that Weka also writes.
fn unescape(text: &str) -> Option<(char, usize)> {
    let first = text.chars().next()?;
    let code = |digits: &str, radix| {
        digits.chars().try_fold(0, |code, c| Some(code * radix + c.to_digit(radix)?))
    };
    Some(match first {
        'a' => ('\x07', 1),
        'b' => ('\x08', 1),
        'f' => ('\x0C', 1),
        'n' => ('\n', 1),
        'r' => ('\r', 1),
        't' => ('\t', 1),
        'v' => ('\x0B', 1),
        'u' => match text.get(1..5).and_then(|digits| char::from_u32(code(digits, 16)?)) {
            Some(escaped) => (escaped, 5),
            None => ('u', 1),
        },
        '0'..='7' => {
            let most = if first <= '3' { 3 } else { 2 };
            let length = text.chars().take(most).take_while(|c| c.is_digit(8)).count();
            (char::from_u32(code(&text[..length], 8)?)?, length)
        }
        _ => (first, first.len_utf8()),
    })
}
