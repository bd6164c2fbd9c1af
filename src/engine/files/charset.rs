//! Text encodings, by the names that people and files have for them.

use std::io::{BufRead, Write};

use encoding_rs::{DecoderResult, Encoding};
use oem_cp::code_table::DECODING_TABLE_CP_MAP;

use super::problem::{Problem, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Charset {
    Web(&'static Encoding),
    /// A code page of DOS, which the web never used.
    Dos(u16),
}

impl Charset {
    pub const UTF_8: Self = Self::Web(&encoding_rs::UTF_8_INIT);
    pub const WINDOWS_1252: Self = Self::Web(&encoding_rs::WINDOWS_1252_INIT);

    pub fn of_code_page(page: u16) -> Option<Self> {
        let dos = || DECODING_TABLE_CP_MAP.contains_key(&page).then_some(Self::Dos(page));
        codepage::to_encoding_no_replacement(page).map(Self::Web).or_else(dos)
    }

    /// Takes the web's names, and the code page numbers that Windows and `.cpg` files use.
    pub fn named(name: &str) -> Option<Self> {
        let plain = name.to_lowercase().replace(['-', '_', ' '], "");
        let prefixes = ["ansi", "oem", "windows", "ibm", "dos", "codepage", "cp"];
        let page = prefixes.iter().fold(plain.as_str(), |rest, prefix| rest.trim_start_matches(prefix));
        let labels = [name, &plain, &format!("iso{page}")];
        let web = labels.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        web.map(Self::Web).or_else(|| Self::of_code_page(page.parse().ok()?))
    }

    pub fn name(self) -> String {
        match self {
            Self::Web(encoding) => encoding.name().into(),
            Self::Dos(page) => format!("cp{page}"),
        }
    }

    pub fn is_ascii_compatible(self) -> bool {
        !matches!(self, Self::Web(encoding) if !encoding.is_ascii_compatible())
    }

    /// A field's text. Its width may have cut the last character short.
    pub fn decode(self, bytes: &[u8]) -> Result<String> {
        let text = match self {
            Self::Dos(page) => DECODING_TABLE_CP_MAP[&page].decode_string_checked(bytes),
            Self::Web(encoding) => {
                let mut text = String::with_capacity(bytes.len() * 3 + 16);
                let mut decoder = encoding.new_decoder_without_bom_handling();
                let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, false);
                (result == DecoderResult::InputEmpty).then_some(text)
            }
        };
        text.ok_or_else(|| {
            Problem::wrong_encoding(format!(
                "`{}` is not {} text",
                String::from_utf8_lossy(bytes),
                self.name()
            ))
        })
    }

    /// Copies a whole text as UTF-8.
    pub fn recode(self, mut input: impl BufRead, out: &mut impl Write) -> Result<()> {
        let refusal = |line| Problem::wrong_encoding(format!("line {line} is not {} text", self.name()));
        let Self::Web(encoding) = self else {
            for (line, bytes) in (1..).zip(input.split(b'\n')) {
                writeln!(out, "{}", self.decode(&bytes?).map_err(|_| refusal(line))?)?;
            }
            return Ok(());
        };
        let (mut decoder, mut text, mut line) = (encoding.new_decoder(), vec![0; 1 << 16], 1);
        loop {
            let bytes = input.fill_buf()?;
            let is_end = bytes.is_empty();
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_end);
            input.consume(read);
            out.write_all(&text[..written])?;
            line += text[..written].iter().filter(|&&byte| byte == b'\n').count();
            match result {
                DecoderResult::Malformed(..) => return Err(refusal(line)),
                _ if is_end => return Ok(()),
                _ => {}
            }
        }
    }
}
