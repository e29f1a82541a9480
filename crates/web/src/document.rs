//! One answer, written as JSON or as XML in the shapes that Hadoop gives them.

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::io::Write;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use heddle_records::HADOOP_VERSION;

const XML_DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
/// How much of a long list is written at a time.
const PIECE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Xml,
}

impl Format {
    /// JSON, unless XML has the higher quality, or the same and is named more exactly or sooner.
    pub(crate) fn accepted_by(headers: &HeaderMap) -> Self {
        let lines = headers.get_all(ACCEPT).into_iter().filter_map(|line| line.to_str().ok());
        let offers = lines.flat_map(|line| line.split(',')).filter_map(|offer| {
            let mut parts = offer.split(';').map(str::trim);
            let (format, is_exact) = match &*parts.next()?.to_ascii_lowercase() {
                "application/json" => (Self::Json, true),
                "application/xml" => (Self::Xml, true),
                "application/*" | "*/*" => (Self::Json, false),
                _ => return None,
            };
            let quality = parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0_f32);
            (quality > 0.0).then_some(((quality, is_exact), format))
        });
        offers
            .reduce(|best, next| if next.0 > best.0 { next } else { best })
            .map_or(Self::Json, |best| best.1)
    }
}

/// Hadoop writes JSON in three ways, by the class of the answer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Wrapped,
    Bare,
    Mapped,
}

/// Names are written as they are, and values are escaped. An empty list leaves no trace, in JSON too.
pub struct Document {
    format: Format,
    dialect: Dialect,
    root: &'static str,
    bytes: Vec<u8>,
    /// Whether the JSON object that is open has a member already.
    needs_comma: bool,
}

impl Document {
    /// Its JSON is an object with the one member `root`.
    pub fn new(format: Format, root: &'static str) -> Self {
        Self::open(format, Dialect::Wrapped, root)
    }

    /// Its JSON does not name the root.
    pub fn bare(format: Format, root: &'static str) -> Self {
        Self::open(format, Dialect::Bare, root)
    }

    /// Its JSON is bare and follows the XML: every value is a string, an empty object is null, and a list of one is
    /// that item.
    pub fn mapped(format: Format, root: &'static str) -> Self {
        Self::open(format, Dialect::Mapped, root)
    }

    /// The members of an object, to be kept by [`Self::written`] and put into answers by [`Self::splice`].
    pub fn fragment(format: Format) -> Self {
        Self { format, dialect: Dialect::Bare, root: "", bytes: Vec::new(), needs_comma: false }
    }

    fn open(format: Format, dialect: Dialect, root: &'static str) -> Self {
        let mut document = Self { dialect, root, ..Self::fragment(format) };
        match (format, dialect) {
            (Format::Json, Dialect::Wrapped) => document.put(format_args!("{{\"{root}\":{{")),
            (Format::Json, _) => document.put('{'),
            (Format::Xml, _) => document.put(format_args!("{XML_DECLARATION}<{root}>")),
        }
        document
    }

    pub fn written(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds whole members of a [fragment](Self::fragment). Its first member must be the object's first.
    pub fn splice(&mut self, members: &[u8]) {
        self.bytes.extend_from_slice(members);
    }

    pub fn text(&mut self, name: &str, text: impl Display) -> &mut Self {
        self.member(name, |document| document.put_text(text))
    }

    /// The three members that tell the version of `hadoop`, or of a daemon.
    pub fn version(&mut self, of: &str) -> &mut Self {
        let build = format_args!("{HADOOP_VERSION} from Heddle {}", env!("CARGO_PKG_VERSION"));
        self.text(&format!("{of}Version"), HADOOP_VERSION).text(&format!("{of}BuildVersion"), build);
        // Builds are reproducible, so they have no date.
        self.text(&format!("{of}VersionBuiltOn"), "Unknown")
    }

    /// A number or a Boolean.
    pub fn plain(&mut self, name: &str, value: impl Display) -> &mut Self {
        match self.dialect {
            Dialect::Mapped => self.text(name, value),
            _ => self.member(name, |document| document.put(value)),
        }
    }

    /// Always with a point or an exponent, by which clients tell its type. JSON has no infinities, so those are 0.
    pub fn float(&mut self, name: &str, value: impl Into<f64> + fmt::Debug + Copy) -> &mut Self {
        match value.into().is_finite() {
            true => self.plain(name, format_args!("{value:?}")),
            false => self.plain(name, "0.0"),
        }
    }

    /// Leaves no trace of `None`.
    pub fn optional_text(&mut self, name: &str, text: Option<impl Display>) -> &mut Self {
        match text {
            Some(text) => self.text(name, text),
            None => self,
        }
    }

    /// An object, whose members `write` adds.
    pub fn nested(&mut self, name: &str, write: impl FnOnce(&mut Self)) -> &mut Self {
        self.member(name, |document| document.object(write))
    }

    /// Names the class of the object that has just been opened.
    pub fn class(&mut self, class: &'static str) -> &mut Self {
        if self.format == Format::Json {
            return self.text("type", class);
        }
        self.bytes.pop();
        self.put(format_args!(
            r#" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="{class}">"#
        ));
        self
    }

    pub fn texts(&mut self, name: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        self.repeated(name, texts, |document, text| document.put_text(text.as_ref()))
    }

    /// A list of objects, whose members `write` adds.
    pub fn list<T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        self.repeated(name, items, |document, item| document.object(|document| write(document, item)))
    }

    /// Ends with a list that is written only as fast as the client reads it.
    pub fn stream<T>(
        mut self,
        name: &'static str,
        mut items: impl Iterator<Item = T> + Send + 'static,
        mut write: impl FnMut(&mut Self, T) + Send + 'static,
    ) -> Response {
        let (content_type, mut is_first, mut has_ended) = (self.content_type(), true, false);
        let pieces = std::iter::from_fn(move || {
            while !has_ended && self.bytes.len() < PIECE_BYTES {
                if let Some(item) = items.next() {
                    let value = |document: &mut Self| document.object(|document| write(document, item));
                    self.item(name, std::mem::take(&mut is_first), value);
                } else {
                    self.end_list(is_first);
                    self.end();
                    has_ended = true;
                }
            }
            let next = Vec::with_capacity(if has_ended { 0 } else { PIECE_BYTES + PIECE_BYTES / 4 });
            (!self.bytes.is_empty()).then(|| Ok::<_, Infallible>(std::mem::replace(&mut self.bytes, next)))
        });
        ([(CONTENT_TYPE, content_type)], Body::from_stream(futures::stream::iter(pieces))).into_response()
    }

    fn member(&mut self, name: &str, value: impl FnOnce(&mut Self)) -> &mut Self {
        match self.format {
            Format::Json => {
                self.put_all([if self.needs_comma { ",\"" } else { "\"" }, name, "\":"]);
                value(self);
                self.needs_comma = true;
            }
            Format::Xml => {
                self.put_all(["<", name, ">"]);
                value(self);
                self.put_all(["</", name, ">"]);
            }
        }
        self
    }

    fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.put_if_json('{');
        self.needs_comma = false;
        members(self);
        self.needs_comma = true;
        self.put_if_json('}');
        if (self.format, self.dialect) == (Format::Json, Dialect::Mapped) && self.bytes.ends_with(b"{}") {
            self.bytes.truncate(self.bytes.len() - 2);
            self.put("null");
        }
    }

    fn repeated<T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        mut value: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        let (mut items, mut is_first) = (items.into_iter().peekable(), true);
        while let Some(item) = items.next() {
            if self.dialect == Dialect::Mapped && is_first && items.peek().is_none() {
                return self.member(name, |document| value(document, item));
            }
            self.item(name, std::mem::take(&mut is_first), |document| value(document, item));
        }
        self.end_list(is_first);
        self
    }

    fn item(&mut self, name: &str, is_first: bool, value: impl FnOnce(&mut Self)) {
        if self.format == Format::Json && !is_first {
            self.put(',');
            return value(self);
        }
        self.member(name, |document| {
            document.put_if_json('[');
            value(document);
        });
    }

    fn end_list(&mut self, is_empty: bool) {
        if !is_empty {
            self.put_if_json(']');
        }
    }

    fn end(&mut self) {
        match (self.format, self.root) {
            (Format::Json, _) => self.put(if self.dialect == Dialect::Wrapped { "}}" } else { "}" }),
            (Format::Xml, root) => self.put(format_args!("</{root}>")),
        }
    }

    fn put_text(&mut self, text: impl Display) {
        if self.format == Format::Json {
            let text = format_args!("{text}");
            return serde_json::to_writer(&mut self.bytes, &text).expect("memory takes any text");
        }
        for character in text.to_string().chars() {
            match character {
                '<' => self.put("&lt;"),
                '>' => self.put("&gt;"),
                '&' => self.put("&amp;"),
                '\r' => self.put("&#13;"),
                '\t' | '\n' | ' '..='\u{fffd}' | '\u{10000}'.. => {
                    self.bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
                }
                // XML has no way to write these.
                _ => self.put(char::REPLACEMENT_CHARACTER),
            }
        }
    }

    fn put_if_json(&mut self, mark: char) {
        if self.format == Format::Json {
            self.bytes.push(mark as u8);
        }
    }

    fn put_all(&mut self, parts: [&str; 3]) {
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part.as_bytes()));
    }

    fn put(&mut self, value: impl Display) {
        write!(self.bytes, "{value}").expect("memory takes any text");
    }

    fn content_type(&self) -> &'static str {
        match self.format {
            Format::Json => "application/json;charset=utf-8",
            Format::Xml => "application/xml; charset=utf-8",
        }
    }
}

impl IntoResponse for Document {
    fn into_response(mut self) -> Response {
        self.end();
        ([(CONTENT_TYPE, self.content_type())], self.bytes).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn written(format: Format, count: usize) -> String {
        let mut document = Document::new(format, "a");
        document.text("b", "<\"&\u{1}é").texts("none", [""; 0]).texts("c", ["x", "y"]);
        let response = document.stream("d", 0..count, |item, number| _ = item.plain("e", number));
        String::from_utf8(axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap().into())
            .unwrap()
    }

    #[tokio::test]
    async fn text_stays_text_and_empty_lists_vanish() {
        assert_eq!(written(Format::Json, 0).await, r#"{"a":{"b":"<\"&\u0001é","c":["x","y"]}}"#);
        let xml = "<a><b>&lt;\"&amp;\u{fffd}é</b><c>x</c><c>y</c><d><e>0</e></d><d><e>1</e></d></a>";
        assert_eq!(written(Format::Xml, 2).await, format!("{XML_DECLARATION}{xml}"));
    }

    #[tokio::test]
    async fn a_list_of_many_pieces_is_whole() {
        let json: serde_json::Value = serde_json::from_str(&written(Format::Json, 20_000).await).unwrap();
        assert!(
            json["a"]["d"].as_array().unwrap().iter().map(|item| item["e"].as_u64().unwrap()).eq(0..20_000)
        );
    }

    #[test]
    fn mapped_json_has_only_strings_and_no_list_of_one() {
        let written = |open: fn(Format, &'static str) -> Document| {
            let mut document = open(Format::Json, "a");
            document.float("b", 1.0_f32).nested("c", |_| {}).texts("d", ["x"]).texts("e", ["{}", "y"]).end();
            String::from_utf8(document.bytes).unwrap()
        };
        assert_eq!(written(Document::bare), r#"{"b":1.0,"c":{},"d":["x"],"e":["{}","y"]}"#);
        assert_eq!(written(Document::mapped), r#"{"b":"1.0","c":null,"d":"x","e":["{}","y"]}"#);
    }

    #[test]
    fn the_preferred_format_wins() {
        for (accept, expected) in [
            ("text/plain", Format::Json),
            ("*/*, application/xml", Format::Xml),
            ("application/json, application/xml", Format::Json),
            ("text/html,application/xml;q=0.9,*/*;q=0.8", Format::Xml),
            ("application/xml;q=0", Format::Json),
        ] {
            let headers = HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())]);
            assert_eq!(Format::accepted_by(&headers), expected, "{accept}");
        }
    }
}
