//! Java's regular expressions, rewritten for `fancy_regex`.
//!
//! The two dialects spell much alike and mean different things by it: Java's `\w` and `(?i)` know ASCII
//! alone, and its `.` knows five line ends. So flags are applied here and not passed on, and every literal
//! is written as a number.

mod classes;

use std::fmt::Write;

pub use fancy_regex::Regex;
use fancy_regex::RegexBuilder;

use crate::classes::{property, shorthand};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const LINE_ENDS: &str = r"\n\r\x{85}\x{2028}\x{2029}";

/// Of classes within each other. The library limits groups.
const MAX_NESTING: usize = 64;
/// Of a limited pattern: the length of its translation with each repetition spelt out. The library limits only
/// the stretches between look-arounds, each by itself, and counts no step forward.
const MAX_SIZE: usize = 100_000;
/// What one of Unicode's classes adds to that.
const UNICODE_CLASS_SIZE: usize = 1000;

/// As in Java, a match may take any time.
pub fn compile(pattern: &str) -> Result<Regex> {
    build(pattern, usize::MAX, usize::MAX)
}

/// For a daemon. A huge pattern is refused, and a match fails once it has gone back `backtrack_limit` times.
pub fn compile_limited(pattern: &str, backtrack_limit: usize) -> Result<Regex> {
    build(pattern, backtrack_limit, MAX_SIZE)
}

/// Matches only the whole of a text. `compile` is one of the two above.
pub fn whole(pattern: &str, compile: impl Fn(&str) -> Result<Regex>) -> Result<Regex> {
    // Alone first, or `a)(b` would pass.
    compile(pattern)?;
    compile(&format!(r"\A(?:{})\z", unquote(pattern)))
}

fn build(pattern: &str, backtrack_limit: usize, max_size: usize) -> Result<Regex> {
    if pattern.len() > max_size {
        return Err(format!("cannot use a regular expression of over {max_size} bytes").into());
    }
    let mut translator = Translator { rest: &unquote(pattern), max_size, ..Translator::default() };
    let regex = translator.pattern().and_then(|()| {
        let ascii: fn(char) -> char = |letter| letter.to_ascii_lowercase();
        let mut builder = RegexBuilder::new(&translator.output);
        builder.backref_fold((!translator.references_ignore_unicode_case).then_some(ascii));
        Ok(builder.backtrack_limit(backtrack_limit).build()?)
    });
    Ok(regex.map_err(|error| format!("cannot use the regular expression {pattern}: {error}"))?)
}

/// Replaces what stands between `\Q` and `\E` with escapes.
fn unquote(mut pattern: &str) -> String {
    let mut output = String::new();
    while let Some((before, after)) = pattern.split_once('\\') {
        output.push_str(before);
        if let Some(after) = after.strip_prefix('Q') {
            let (quoted, rest) = after.split_once(r"\E").unwrap_or((after, ""));
            output.extend(quoted.chars().map(escape));
            pattern = rest;
        } else {
            let (escaped, rest) = after.split_at(after.ceil_char_boundary(1));
            output.extend([r"\", escaped]);
            pattern = rest;
        }
    }
    output + pattern
}

fn escape(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

/// What a piece of the translation counts towards [`MAX_SIZE`].
fn size_of_piece(piece: &str) -> usize {
    let unicode_classes: usize = [r"\p", r"\w", r"\d"].iter().map(|class| piece.matches(class).count()).sum();
    piece.len() + unicode_classes * UNICODE_CLASS_SIZE
}

/// The letters of `(?flags)` that are in force.
#[derive(Clone, Default)]
struct Flags(String);

impl Flags {
    fn has(&self, flag: char) -> bool {
        self.0.contains(flag)
    }

    fn ignores_unicode_case(&self) -> bool {
        self.has('i') && (self.has('u') || self.has('U'))
    }

    fn line_ends(&self) -> &'static str {
        if self.has('d') { r"\n" } else { LINE_ENDS }
    }
}

/// What a character or an escape stands for.
enum Item {
    Character(char),
    Class(String),
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    output: String,
    flags: Flags,
    /// For each open group, the flags outside it and the size before it.
    open_groups: Vec<(Flags, usize)>,
    open_classes: usize,
    groups: u32,
    references_ignore_unicode_case: bool,
    /// See [`MAX_SIZE`].
    size: usize,
    max_size: usize,
    /// The size before what a repetition would repeat.
    size_before_last: usize,
}

impl<'a> Translator<'a> {
    fn pattern(&mut self) -> Result {
        while let Some(character) = self.next_token() {
            let written = self.output.len();
            if !matches!(character, '(' | '*' | '+' | '?' | '{') {
                self.size_before_last = self.size;
            }
            match character {
                '(' => self.open_group()?,
                ')' => {
                    (self.flags, self.size_before_last) =
                        self.open_groups.pop().ok_or("a ) closes no group")?;
                    self.output.push(')');
                }
                '|' | '*' | '+' | '?' => self.output.push(character),
                '{' => self.repetition()?,
                '.' if self.flags.has('s') => self.output.push_str("(?s:.)"),
                '.' => write!(self.output, "[^{}]", self.flags.line_ends())?,
                '^' if self.flags.has('m') => {
                    write!(self.output, r"(?:(?<![^{}])(?!\z))", self.flags.line_ends())?;
                }
                '^' => self.output.push_str(r"\A"),
                '$' if self.flags.has('m') => write!(self.output, "(?![^{}])", self.flags.line_ends())?,
                '$' => self.end_of_last_line()?,
                '\\' if self.assertion_or_reference()? => {}
                _ => self.single(character)?,
            }
            if matches!(character, '*' | '+' | '?' | '{') && self.rest.starts_with('{') {
                return Err("to repeat a repetition, put it in a group".into());
            }
            self.size = self.size.saturating_add(size_of_piece(&self.output[written..]));
            if self.size > self.max_size {
                return Err("it is too large, with its repetitions spelt out".into());
            }
        }
        Ok(())
    }

    /// The next character that is not part of a comment.
    fn next_token(&mut self) -> Option<char> {
        loop {
            match self.next()? {
                ' ' | '\t'..='\r' if self.flags.has('x') => {}
                '#' if self.flags.has('x') => self.rest = self.rest.trim_start_matches(|next| next != '\n'),
                character => return Some(character),
            }
        }
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let (before, rest) = self.rest.split_once(end).ok_or_else(|| format!("a {end} is missing"))?;
        self.rest = rest;
        Ok(before)
    }

    /// The library would take more than Java does, such as `name-1` for a level of recursion.
    fn group_name(&mut self) -> Result<&'a str> {
        let name = self.until('>')?;
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_name {
            Ok(name)
        } else {
            Err(format!("<{name}> is not a letter, then letters and digits").into())
        }
    }

    fn open_group(&mut self) -> Result {
        self.open_groups.push((self.flags.clone(), self.size));
        if let Some(kind) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.skip(kind)) {
            write!(self.output, "({kind}")?;
        } else if self.skip("?<") {
            let name = self.group_name()?;
            self.groups += 1;
            write!(self.output, "(?<{name}>")?;
        } else if self.skip("?") {
            self.change_flags()?;
        } else {
            self.groups += 1;
            self.output.push('(');
        }
        Ok(())
    }

    fn change_flags(&mut self) -> Result {
        let mut turns_on = true;
        loop {
            match self.next().ok_or("a ) is missing")? {
                '-' => turns_on = false,
                flag @ ('i' | 'd' | 'm' | 's' | 'u' | 'x' | 'U') => {
                    self.flags.0.retain(|set| set != flag);
                    self.flags.0.extend(turns_on.then_some(flag));
                }
                ':' => break self.output.push_str("(?:"),
                ')' => break drop(self.open_groups.pop()),
                other => return Err(format!("{other} is not a flag").into()),
            }
        }
        Ok(())
    }

    fn repetition(&mut self) -> Result {
        let counts = self.until('}')?;
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        if least.parse::<u32>().is_err() || !most.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(format!("{{{counts}}} is not a repetition").into());
        }
        let times = [least, most].into_iter().filter_map(|count| count.parse().ok()).fold(1, usize::max);
        let repeated = (self.size - self.size_before_last).saturating_mul(times);
        self.size = self.size_before_last.saturating_add(repeated);
        Ok(write!(self.output, "{{{counts}}}")?)
    }

    fn end_of_last_line(&mut self) -> Result {
        Ok(write!(self.output, r"(?=(?:\r\n|[{}])?\z)", self.flags.line_ends())?)
    }

    /// Translates the escapes that no class can hold, and says whether this was one.
    fn assertion_or_reference(&mut self) -> Result<bool> {
        let before = self.rest;
        match self.next() {
            Some(letter @ ('A' | 'z' | 'b' | 'B' | 'G')) => write!(self.output, r"\{letter}")?,
            Some('Z') => self.end_of_last_line()?,
            Some('R') => write!(self.output, r"(?:\r\n|[\x0b\f{LINE_ENDS}])")?,
            Some('k') if self.skip("<") => {
                let name = self.group_name()?;
                self.reference(&format!("k<{name}>"))?;
            }
            Some('1'..='9') => {
                self.rest = before;
                // Further digits belong to the number only while it names a group.
                let group = self.number(10, usize::MAX, self.groups.max(9))?;
                self.reference(&group.to_string())?;
            }
            _ => {
                self.rest = before;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn reference(&mut self, group: &str) -> Result {
        self.references_ignore_unicode_case |= self.flags.ignores_unicode_case();
        Ok(write!(self.output, r"(?{}:\{group})", if self.flags.has('i') { "i" } else { "" })?)
    }

    /// Translates something that matches one character.
    fn single(&mut self, first: char) -> Result {
        let class = match self.item(first)? {
            Item::Character(character) if !self.flags.has('i') => escape(character),
            Item::Character(character) => format!("[{}]", self.range(character, character)),
            Item::Class(class) => class,
        };
        if self.flags.ignores_unicode_case() {
            write!(self.output, "(?i:{class})")?;
        } else {
            self.output.push_str(&class);
        }
        Ok(())
    }

    fn item(&mut self, first: char) -> Result<Item> {
        match first {
            '[' if self.open_classes == MAX_NESTING => {
                Err(format!("its classes nest more than {MAX_NESTING} deep").into())
            }
            '[' => {
                self.open_classes += 1;
                let class = self.class()?;
                self.open_classes -= 1;
                Ok(Item::Class(class))
            }
            '\\' => self.escaped(),
            _ => Ok(Item::Character(first)),
        }
    }

    fn class(&mut self) -> Result<String> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        let mut members = String::new();
        loop {
            match self.next_token().ok_or("a ] is missing")? {
                ']' if !members.is_empty() => return Ok(format!("{opening}{members}]")),
                '&' if self.rest.starts_with("&]") => return Err("nothing follows an &&".into()),
                '&' if self.skip("&") => members.push_str("&&"),
                first => members.push_str(&self.class_member(first)?),
            }
        }
    }

    fn class_member(&mut self, first: char) -> Result<String> {
        let low = match self.item(first)? {
            Item::Character(low) => low,
            Item::Class(class) => return Ok(class),
        };
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.skip("-") {
            return Ok(self.range(low, low));
        }
        let next = self.next_token().ok_or("a ] is missing")?;
        match self.item(next)? {
            Item::Character(high) if low <= high => Ok(self.range(low, high)),
            _ => Err(format!("the range that starts at {low} has no valid end").into()),
        }
    }

    /// The members of a class, with the other case of its ASCII letters where case is ignored.
    fn range(&self, low: char, high: char) -> String {
        let mut members = format!("{}-{}", escape(low), escape(high));
        if self.flags.has('i') {
            for letter in (low..=high.min('z')).filter(char::is_ascii_alphabetic) {
                members.extend([letter.to_ascii_lowercase(), letter.to_ascii_uppercase()]);
            }
        }
        members
    }

    fn escaped(&mut self) -> Result<Item> {
        let letter = self.next().ok_or(r"it ends in \")?;
        let code = match letter {
            'a' => 0x07,
            't' => 0x09,
            'n' => 0x0a,
            'f' => 0x0c,
            'r' => 0x0d,
            'e' => 0x1b,
            '0' => self.number(8, 3, 0o377)?,
            'c' => u32::from(self.next().ok_or(r"it ends in \c")?) ^ 0x40,
            'x' if self.skip("{") => u32::from_str_radix(self.until('}')?, 16)?,
            'x' => self.number(16, 2, u32::MAX)?,
            'u' => self.utf16()?,
            _ if letter.is_ascii_alphanumeric() => return self.named_class(letter).map(Item::Class),
            _ => letter.into(),
        };
        Ok(Item::Character(char::from_u32(code).ok_or_else(|| format!("U+{code:X} is not a character"))?))
    }

    fn utf16(&mut self) -> Result<u32> {
        let first = self.number(16, 4, u32::MAX)?;
        if !(0xd800..0xdc00).contains(&first) || !self.skip(r"\u") {
            return Ok(first);
        }
        let units = [first as u16, self.number(16, 4, u32::MAX)? as u16];
        Ok(char::decode_utf16(units).flatten().next().map_or(first, u32::from))
    }

    /// Takes as many digits as both limits allow.
    fn number(&mut self, radix: u32, most_digits: usize, largest: u32) -> Result<u32> {
        let value = |length| u32::from_str_radix(self.rest.get(..length)?, radix).ok();
        let values = (1..=most_digits).map_while(|length| Some((length, value(length)?)));
        let longest = values.take_while(|&(_, value)| value <= largest).last();
        let (length, value) = longest.ok_or("an escape lacks its digits")?;
        self.rest = &self.rest[length..];
        Ok(value)
    }

    fn named_class(&mut self, letter: char) -> Result<String> {
        let is_unicode = self.flags.has('U');
        let members = match letter.to_ascii_lowercase() {
            'p' if self.skip("{") => property(self.until('}')?, is_unicode, self.flags.has('i')),
            'p' => property(&String::from_iter(self.next()), is_unicode, self.flags.has('i')),
            other => {
                shorthand(other, is_unicode).ok_or_else(|| format!(r"\{letter} is not supported"))?.into()
            }
        };
        Ok(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
        compile(pattern).unwrap().find_iter(text).map(|found| found.unwrap().as_str()).collect()
    }

    #[test]
    fn classes_know_ascii_alone_unless_told_otherwise() {
        assert_eq!(matches(r"\w+", "naïve ٣"), ["na", "ve"]);
        assert_eq!(matches(r"(?U)\w+", "naïve ٣"), ["naïve", "٣"]);
        assert_eq!(matches(r"\p{Alpha}+\h\D", "éa\u{a0}٣"), ["a\u{a0}٣"]);
        assert_eq!(matches(r"\p{javaLowerCase}\p{IsGreek}\pL", "éλZ"), ["éλZ"]);
        assert_eq!(matches("(?i)é[k-m]", "ÉK éL"), ["éL"]);
        assert_eq!(matches("(?iu)é[k-m]", "ÉK éL"), ["ÉK", "éL"]);
    }

    #[test]
    fn a_groups_name_has_only_letters_and_digits() {
        assert_eq!(matches(r"(?<a1>.)\k<a1>", "abb"), ["bb"]);
        for pattern in [r"(?<n>.)\k<n-9223372036854775808>", r"(.)\k<-1>", "(?<a_b>.)", "(?<1>.)"] {
            assert!(compile(pattern).unwrap_err().to_string().contains("is not a letter"), "{pattern}");
        }
    }

    #[test]
    fn quotes_and_escapes_are_literal() {
        assert_eq!(matches(r"\Q1+(\E+\<\\Q", r"1+((<\Q"), [r"1+((<\Q"]);
        assert_eq!(matches(r"\0101\x42\u0043\cI\uD83D\uDE00", "ABC\t😀"), ["ABC\t😀"]);
        assert_eq!(matches("[]a-]+", "b]-ab"), ["]-a"]);
        assert_eq!(matches("[[:alpha:]]+", "x:lap"), [":lap"]);
        assert_eq!(matches("[a-z&&[^aeiou]]+", "strength"), ["str", "ngth"]);
    }

    #[test]
    fn flags_end_with_their_group() {
        assert_eq!(matches("((?i)a)a", "AA Aa"), ["Aa"]);
        assert_eq!(matches("(?x) a \\  b # comment", "a b"), ["a b"]);
        assert_eq!(matches(".+$", "a\u{85}b\u{2028}"), ["b"]);
        assert_eq!(matches("(?s).+", "a\u{85}b"), ["a\u{85}b"]);
        assert_eq!(matches("(?m)^.$", "a\u{85}b"), ["a", "b"]);
    }

    #[test]
    fn references_and_lookaround_work() {
        assert_eq!(matches(r"(a)(?<x>b)\11\k<x>", "aba1b"), ["aba1b"]);
        assert_eq!(matches(r"(?i)(.)\1", "éÉ aA"), ["aA"]);
        assert_eq!(matches(r"(?<=\$)\d++(?!%)", "$12 $34% 56"), ["12"]);
    }

    #[test]
    fn a_faulty_pattern_is_named() {
        for pattern in [
            "(a",
            "a)",
            "[a",
            "a{",
            "a{,2}",
            "a{2}{3}",
            "[a&&]",
            r"\y",
            r"\X",
            r"\p{InGreek}",
            "[z-a]",
            "(?q)",
            "a\\",
        ] {
            let message = compile(pattern).unwrap_err().to_string();
            assert!(message.contains(pattern), "{message}");
        }
    }

    #[test]
    fn classes_cannot_nest_until_the_stack_ends() {
        assert_eq!(
            matches(&format!("{}a{}", "[".repeat(20), "]".repeat(20)).repeat(9), "aaaaaaaaa").len(),
            1
        );
        let message = compile(&"[".repeat(1_000_000)).unwrap_err().to_string();
        assert!(message.ends_with("its classes nest more than 64 deep"));
    }

    #[test]
    fn a_limited_pattern_is_bounded_with_its_repetitions() {
        let refusal = |pattern: &str| compile_limited(pattern, 1).err().map(|error| error.to_string());
        assert_eq!(refusal(r"(?i)(std(out|err)|.{0,255}\.log)(?<!gc)(\.\d{1,9}){0,9}\pL{2}"), None);
        let many_tables: String = (0..50).map(|number| format!(r"(?=\pL{{90}}{number})")).collect();
        for pattern in [r"(?:(?:(?=a)b?+){60000}){60000}", r"(\b){9,999999}", &many_tables] {
            assert!(refusal(pattern).unwrap().ends_with("with its repetitions spelt out"), "{pattern}");
        }
        assert!(refusal(&"a".repeat(MAX_SIZE + 1)).unwrap().ends_with("of over 100000 bytes"));
    }
}
