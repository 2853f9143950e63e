//! Finding Markdown in a result, and reading it into pieces from which a page can build elements.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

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
    let mut writer = Writer { source: text, written_to: 0, pieces: Vec::new() };
    for (event, range) in parser.into_offset_iter() {
        writer.write(event, range);
    }
    writer.write_signs(text.len());
    shows_all_of(text, &writer.pieces).then_some(writer.pieces)
}

/// Keeps the signs that Markdown would drop, since a `-` or a `>` may be meant as itself. Only those of tables, links
/// and images give way to what is drawn for them.
struct Writer<'a> {
    source: &'a str,
    written_to: usize,
    pieces: Vec<MarkdownPiece>,
}

impl Writer<'_> {
    fn write(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(tag) => {
                match tag {
                    Tag::Link { .. } => self.skip_from(range.start, range.start + "[".len()),
                    Tag::Image { .. } => self.skip_from(range.start, range.start + "![".len()),
                    Tag::Table(_) | Tag::Emphasis | Tag::Strong | Tag::Strikethrough => {
                        self.write_signs(range.start)
                    }
                    Tag::TableCell => self.written_to = self.written_to.max(range.start),
                    _ => {}
                }
                self.pieces.push(opening(tag));
            }
            Event::End(tag) => {
                match tag {
                    TagEnd::Link | TagEnd::Image | TagEnd::Table | TagEnd::TableHead | TagEnd::TableRow => {
                        self.written_to = self.written_to.max(range.end);
                    }
                    _ => self.write_signs(range.end),
                }
                self.pieces.push(MarkdownPiece::default());
            }
            Event::SoftBreak | Event::HardBreak => {
                self.write_signs(range.end);
                self.write_element("br", "");
            }
            Event::Code(_) => self.write_as_typed("code", range),
            Event::Rule => self.write_as_typed("p", range),
            _ => self.write_as_typed("", range),
        }
    }

    /// Writes what lies between the last piece and this place.
    fn write_signs(&mut self, until: usize) {
        let signs = self.source.get(self.written_to..until).unwrap_or_default();
        if !signs.trim().is_empty() {
            self.write_element(SIGNS, signs.trim_start_matches(['\r', '\n']));
        }
        self.written_to = self.written_to.max(until);
    }

    fn skip_from(&mut self, start: usize, end: usize) {
        self.write_signs(start);
        self.written_to = self.written_to.max(end);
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

/// A link's title and a row's extra cells, among others, are in no piece.
fn shows_all_of(source: &str, pieces: &[MarkdownPiece]) -> bool {
    const DRAWN: &str = "|:-![]()<>";
    let mut shown = HashMap::<char, usize>::new();
    let texts = pieces.iter().flat_map(|piece| [&piece.text, &piece.target]).flatten();
    texts.flat_map(|text| text.chars()).for_each(|letter| *shown.entry(letter).or_default() += 1);
    source.chars().filter(|letter| !letter.is_whitespace() && !DRAWN.contains(*letter)).all(|letter| {
        let left = shown.entry(letter).or_default();
        left.checked_sub(1).map(|fewer| *left = fewer).is_some()
    })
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
