//! Finding Markdown in a result, and reading it into pieces from which a page can build elements.

use std::{collections::BTreeMap, ops::Range};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;
use utoipa::ToSchema;

use super::json::{Json, Parts};

/// Of all the texts of one value. Those beyond it are shown as they are.
const MOST_BYTES: usize = 200 << 10;
const SIGNS: &str = "mark";

/// One with `open` begins an element, one with `text` is text, and one with neither ends the latest open element.
#[derive(Default, Serialize, ToSchema)]
pub struct MarkdownPiece {
    /// The name of an HTML element. `mark` holds Markdown's own signs, such as a list's `-` or `1.`.
    pub open: Option<String>,
    /// A link's or an image's address.
    pub target: Option<String>,
    pub text: Option<String>,
}

/// The pieces of each text that has several lines, by its JSON Pointer. In one line, `2*3*4` is seldom meant as markup.
pub fn find_in(value: &Json) -> BTreeMap<String, Vec<MarkdownPiece>> {
    let (mut found, mut bytes_left) = (BTreeMap::new(), MOST_BYTES);
    let mut unvisited = vec![(String::new(), value.clone())];
    while let Some((pointer, value)) = unvisited.pop() {
        if !value.text().contains("\\n") {
            continue;
        }
        match value.parts() {
            Parts::Inner(inner) => {
                let step = |key: String| key.replace('~', "~0").replace('/', "~1");
                unvisited.extend(
                    inner.into_iter().rev().map(|(key, part)| (format!("{pointer}/{}", step(key)), part)),
                );
            }
            Parts::Leaf(text) => {
                let Some(left) = bytes_left.checked_sub(pointer.len() + text.len()) else { break };
                bytes_left = left;
                found.extend(read(&text).map(|pieces| (pointer, pieces)));
            }
        }
    }
    found
}

/// `None` if drawing it would hide some of the text from the reviewer.
fn read(text: &str) -> Option<Vec<MarkdownPiece>> {
    let parser = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    if !text.trim().contains('\n') || parser.reference_definitions().iter().next().is_some() {
        return None;
    }
    let mut writer = Writer { source: text, written_to: 0, addresses: Vec::new(), pieces: Vec::new() };
    for (event, range) in parser.into_offset_iter() {
        writer.write(event, range)?;
    }
    writer.write_signs(text.len());
    Some(writer.pieces)
}

/// Keeps the signs that Markdown would drop, since a `-` or a `>` may be meant as itself. Only those of tables, links
/// and images give way to what is drawn for them.
struct Writer<'a> {
    source: &'a str,
    written_to: usize,
    /// Of the links and images that are open.
    addresses: Vec<String>,
    pieces: Vec<MarkdownPiece>,
}

impl<'a> Writer<'a> {
    /// `None` at what has no place in a piece, such as a link's title or a row's extra cell.
    fn write(&mut self, event: Event, range: Range<usize>) -> Option<()> {
        match event {
            Event::Start(tag) => self.open(tag, range.start),
            Event::End(tag) => self.close(tag, range.end)?,
            Event::SoftBreak | Event::HardBreak => {
                self.write_signs(range.end);
                self.write_element("br", "");
            }
            Event::Code(_) => self.write_as_typed("code", range),
            Event::Rule => self.write_as_typed("p", range),
            _ => self.write_as_typed("", range),
        }
        Some(())
    }

    fn open(&mut self, tag: Tag, start: usize) {
        match &tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let signs = if matches!(tag, Tag::Image { .. }) { "![" } else { "[" };
                self.skip_from(start, start + signs.len());
                self.addresses.push(dest_url.to_string());
            }
            Tag::Table(_) | Tag::Emphasis | Tag::Strong | Tag::Strikethrough => self.write_signs(start),
            Tag::TableCell => _ = self.skip_to(start),
            _ => {}
        }
        self.pieces.push(opening(tag));
    }

    fn close(&mut self, tag: TagEnd, end: usize) -> Option<()> {
        let is_all_shown = match tag {
            TagEnd::Link | TagEnd::Image => {
                let address = self.addresses.pop()?;
                let rest = self.skip_to(end);
                rest == ">" || rest == format!("]({address})")
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                self.skip_to(end).chars().all(|sign| sign == '|' || sign.is_whitespace())
            }
            TagEnd::Table => {
                self.skip_to(end).chars().all(|sign| "|:->".contains(sign) || sign.is_whitespace())
            }
            _ => {
                self.write_signs(end);
                true
            }
        };
        is_all_shown.then(|| self.pieces.push(MarkdownPiece::default()))
    }

    /// Gives what it has passed over.
    fn skip_to(&mut self, place: usize) -> &'a str {
        let passed = self.source.get(self.written_to..place).unwrap_or_default();
        self.written_to = self.written_to.max(place);
        passed
    }

    /// Writes what lies between the last piece and this place.
    fn write_signs(&mut self, until: usize) {
        let signs = self.skip_to(until);
        if !signs.trim().is_empty() {
            self.write_element(SIGNS, signs.trim_start_matches(['\r', '\n']));
        }
    }

    fn skip_from(&mut self, start: usize, end: usize) {
        self.write_signs(start);
        self.skip_to(end);
    }

    fn write_as_typed(&mut self, element: &str, range: Range<usize>) {
        self.skip_from(range.start, range.end);
        let text = &self.source[range];
        match element {
            "" => self.pieces.push(MarkdownPiece { text: Some(text.into()), ..Default::default() }),
            _ => self.write_element(element, text),
        }
    }

    fn write_element(&mut self, name: &str, text: &str) {
        self.pieces.push(MarkdownPiece { open: Some(name.into()), ..Default::default() });
        self.pieces.extend(
            (!text.is_empty()).then(|| MarkdownPiece { text: Some(text.into()), ..Default::default() }),
        );
        self.pieces.push(MarkdownPiece::default());
    }
}

fn opening(tag: Tag) -> MarkdownPiece {
    let (name, target) = match tag {
        Tag::Heading { level, .. } => {
            return MarkdownPiece { open: Some(level.to_string()), ..Default::default() };
        }
        Tag::Link { dest_url, .. } => ("a", Some(dest_url.to_string())),
        Tag::Image { dest_url, .. } => ("img", Some(dest_url.to_string())),
        Tag::List(Some(_)) => ("ol", None),
        Tag::List(None) => ("ul", None),
        Tag::Item => ("li", None),
        Tag::Paragraph => ("p", None),
        Tag::BlockQuote(_) => ("blockquote", None),
        Tag::CodeBlock(_) | Tag::HtmlBlock => ("pre", None),
        Tag::Table(_) => ("table", None),
        Tag::TableHead | Tag::TableRow => ("tr", None),
        Tag::TableCell => ("td", None),
        Tag::Emphasis => ("em", None),
        Tag::Strong => ("strong", None),
        Tag::Strikethrough => ("s", None),
        _ => ("span", None),
    };
    MarkdownPiece { open: Some(name.into()), target, text: None }
}
