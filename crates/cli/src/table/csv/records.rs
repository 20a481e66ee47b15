//! The text of a table, as lines of cells.

use std::io::{self, Read};

use anyhow::{Result, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv::{Reader, ReaderBuilder, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cells::is_error_code;
use super::lines::Lines;
use super::number::is_number;
use crate::table::hints::Separator;
use crate::table::input::Input;

/// A line that follows the text. A quote that is never closed swallows it, and so shows.
const END: &str = "\n\u{ffff}";
const COMMENT_MARKS: [char; 3] = ['#', '%', '/'];

/// The bytes of a table, with the way to decode them.
pub struct Text {
    input: Input,
    decoder: DecodeReaderBytesBuilder,
}

impl Text {
    pub fn new(input: Input) -> Result<Self> {
        // The detector is slow, so it sees only the first stretch that is not ASCII.
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let mut bytes = input.stream()?;
        let mut stretch = Vec::new();
        while (&mut bytes).take(1 << 16).read_to_end(&mut stretch)? > 0
            && !detector.feed(&stretch, false)
        {
            stretch.clear();
        }
        // A western domain makes Windows-1252 the likeliest of the old encodings.
        let encoding = detector.guess(Some(b"fr"), Utf8Detection::Allow);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder
            .encoding(Some(encoding))
            .bom_override(true)
            .strip_bom(true);
        Ok(Self { input, decoder })
    }

    /// The text from its start, in UTF-8.
    pub fn reader(&self) -> Result<Box<dyn Read>> {
        Ok(Box::new(self.decoder.build(self.input.stream()?)))
    }
}

/// One record. Its quoted cells may span lines.
#[derive(Clone, Default)]
pub struct Line {
    /// It counts from 1.
    pub number: usize,
    /// Whether its first cell is in quotes.
    pub is_quoted: bool,
    record: StringRecord,
    /// Under [`Separator::Spaces`], the record with an empty cell for each further space.
    spaced: Option<StringRecord>,
}

impl Line {
    pub fn len(&self) -> usize {
        self.record.len()
    }

    /// The cell without its padding. Past the line's end, it is empty.
    pub fn cell(&self, column: usize) -> &str {
        self.record.get(column).map_or("", bare)
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.record.iter().map(bare)
    }

    /// The number of cells up to the last one that is not empty.
    pub fn used_len(&self) -> usize {
        self.len()
            - self
                .cells()
                .rev()
                .take_while(|cell| cell.is_empty())
                .count()
    }

    /// The number of the line that follows.
    pub fn end(&self) -> usize {
        self.number + 1 + self.record.as_slice().matches('\n').count()
    }

    /// Whether it has nothing but spaces. pandas writes `""` for a missing value in one column.
    pub fn is_blank(&self) -> bool {
        self.len() <= 1 && self.used_len() == 0 && self.record.get(0) != Some("")
    }

    /// Whether a space follows each separator, as it does each comma in a sentence.
    pub fn is_sentence(&self) -> bool {
        self.len() > 1 && self.record.iter().skip(1).all(|cell| cell.starts_with(' '))
    }

    /// Whether it is a remark, as numpy, Octave and MATLAB write them, or Excel's `sep=;`. An order number
    /// such as `#1001` starts none.
    pub fn is_comment(&self) -> bool {
        let first = self.cell(0);
        if self.is_quoted || !first.starts_with(['#', '%']) && !first.starts_with("//") {
            return self.number == 1 && first.starts_with("sep=");
        }
        let rest = first.trim_start_matches(COMMENT_MARKS);
        let is_rule = rest.is_empty() && self.len() == 1 && first.len() > 10;
        let is_set_off =
            rest.is_empty() && !is_error_code(first) || rest.starts_with(' ') || is_rule;
        let has_no_data =
            !rest.starts_with(|c: char| c.is_ascii_digit()) && !self.cells().any(is_number);
        is_set_off || has_no_data && !is_error_code(first)
    }

    /// Its cells as names, without the mark of a comment.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.cells().take(self.used_len()).map(String::from));
        if self.is_comment() && names[0].starts_with('#') {
            names[0] = names[0].trim_start_matches('#').trim().into();
            if names[0].is_empty() && self.spaced.is_some() {
                names.remove(0);
            }
        }
        names
    }

    /// In aligned columns, the spaces before its first cell.
    pub fn indent(&self) -> usize {
        self.spaced
            .iter()
            .flatten()
            .take_while(|cell| cell.is_empty())
            .count()
    }

    /// In aligned columns, its names if only two or more spaces separate them.
    pub fn spaced_names(&self) -> Option<Vec<String>> {
        let words = Vec::from_iter(self.spaced.as_ref()?);
        let names = words
            .split(|word| word.is_empty())
            .filter(|name| !name.is_empty());
        Some(names.map(|name| name.join(" ")).collect())
    }
}

/// A cell without its padding. The parser leaves the quotes on one that starts with a space.
pub fn bare(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    quoted
        .filter(|_| cell.starts_with(char::is_whitespace))
        .map_or(trimmed, str::trim)
}

/// The lines of a text in turn. Empty ones are passed over.
pub struct Records {
    reader: Reader<Lines<Box<dyn Read>>>,
    /// The one that was read last.
    pub line: Line,
}

impl Records {
    pub fn new(text: Box<dyn Read>, separator: Separator) -> Self {
        let delimiter = match separator {
            Separator::Comma => b',',
            Separator::Semicolon => b';',
            Separator::Tab => b'\t',
            Separator::Bar => b'|',
            Separator::Spaces => b' ',
            // UTF-8 never has this byte.
            Separator::Absent => 0xff,
        };
        let is_spaced = separator == Separator::Spaces;
        let text = text.chain(END.as_bytes());
        let text: Box<dyn Read> = if is_spaced {
            Box::new(WithoutTabs(text))
        } else {
            Box::new(text)
        };
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true);
        Self {
            reader: builder.from_reader(Lines::new(text, delimiter)),
            line: Line {
                spaced: is_spaced.then(StringRecord::new),
                ..Line::default()
            },
        }
    }

    /// Reads the next line, and gives whether there was one.
    pub fn advance(&mut self) -> Result<bool> {
        let offset = self.bytes_read();
        let Line {
            number,
            is_quoted,
            record,
            spaced,
        } = &mut self.line;
        let read = spaced.as_mut().unwrap_or(record);
        if !self.reader.read_record(read)? {
            return Ok(false);
        }
        let start = self.reader.get_mut().at(offset);
        *number = start.number;
        *is_quoted = start.is_quoted;
        let text = read.as_slice();
        ensure!(
            !text.ends_with(END),
            "line {number} opens a quote that never ends; close its quote"
        );
        ensure!(
            !text.contains('\0'),
            "line {number} is not text; save the table as CSV, .npy or Parquet"
        );
        if text == END.trim_start() {
            ensure!(!self.reader.read_record(read)?, "line {number} is not text");
            return Ok(false);
        }
        if let Some(spaced) = spaced {
            record.clear();
            record.extend(spaced.iter().filter(|cell| !cell.is_empty()));
        }
        Ok(true)
    }

    pub fn bytes_read(&self) -> u64 {
        self.reader.position().byte()
    }
}

/// Text with a space for each tab.
struct WithoutTabs<R>(R);

impl<R: Read> Read for WithoutTabs<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        for byte in buffer[..len].iter_mut().filter(|byte| **byte == b'\t') {
            *byte = b' ';
        }
        Ok(len)
    }
}
