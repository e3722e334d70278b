//! Turns a file's bytes, as editors and shells really save them, into clean text.

use encoding_rs::{UTF_8, UTF_16LE, WINDOWS_1252};

use crate::{Diagnostic, Result};

/// A decoded file: no byte order mark, and `\n` ends every line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// What messages call the file.
    pub name: String,
    /// Its content.
    pub text: String,
}

impl Text {
    /// Reads UTF-8 or UTF-16, and otherwise Windows-1252, in which Excel saves CSV.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self> {
        let without_mark = match bytes {
            [1..=255, 0, ..] => UTF_16LE,
            _ if str::from_utf8(bytes).is_ok() => UTF_8,
            _ => WINDOWS_1252,
        };
        let (text, ..) = without_mark.decode(bytes);
        if !text.contains('\0') {
            return Ok(Self::new(name, &text));
        }
        Err(Diagnostic::new(format!("{name} is not a text file")).help(match bytes {
            [b'P', b'K', ..] => "save a workbook's sheet as CSV, or unpack a zip file",
            _ => "unpack it if it is compressed, or save it as UTF-8 text",
        }))
    }

    /// Cleans text that is already decoded of what pasting from a web page or a chat leaves in it.
    pub fn new(name: &str, text: &str) -> Self {
        const REPLACED: [(&str, &str); 6] = [
            ("\r\n", "\n"),
            ("\r", "\n"),
            ("\u{feff}", ""),
            ("\u{200b}", ""),
            ("\u{a0}", " "),
            ("\u{202f}", " "),
        ];
        let mut text = text.to_owned();
        for (odd, plain) in REPLACED {
            if text.contains(odd) {
                text = text.replace(odd, plain);
            }
        }
        Self { name: name.to_owned(), text: unfenced(&text).map(str::to_owned).unwrap_or(text) }
    }
}

/// What is inside a Markdown code block. Its lines keep their numbers.
fn unfenced(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("```")?.trim_end().strip_suffix("```")?;
    Some(&inside[inside.find('\n')?..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_encoding_reads_alike() {
        let clean = "a = \"5µs €\"\nb = 2\n";
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for bytes in [
            windows.bytes().collect(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            clean.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            b"a = \"5\xb5s\xa0\x80\"\rb = 2\r".to_vec(),
        ] {
            assert_eq!(Text::decode("f", &bytes).unwrap().text, clean);
        }
    }

    #[test]
    fn a_gzip_file_is_refused() {
        assert!(Text::decode("f", &[0x1f, 0x8b, 8, 0, 0, 0]).is_err());
    }
}
