//! What programs write into JSON that strict parsers refuse or round.

/// Starts each record of a sequence (RFC 8142).
const RECORD_SEPARATOR: u8 = 0x1e;

/// The text without record separators, with `NaN` as null, and with infinities and whole numbers
/// beyond 64 bits as strings. Nothing if it has none of these. Lines stay where they are.
pub fn mended(text: &str) -> Option<String> {
    let (bytes, mut mended) = (text.as_bytes(), String::new());
    let (mut copied, mut at) = (0, 0);
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    while at < bytes.len() {
        let start = at;
        at += bytes[at..].iter().take_while(is_in_word).count().max(1);
        let replacement = match &bytes[start..at] {
            b"\"" => {
                while bytes.get(at).is_some_and(|&byte| byte != b'"') {
                    at += 1 + usize::from(bytes[at] == b'\\');
                }
                at += 1;
                continue;
            }
            [RECORD_SEPARATOR] => " ".into(),
            b"NaN" => "null".into(),
            word if matches!(word, b"Infinity" | b"-Infinity") || is_too_long(word) => {
                format!("\"{}\"", &text[start..at])
            }
            _ => continue,
        };
        mended.extend([&text[copied..start], &replacement]);
        copied = at;
    }
    (copied > 0).then(|| mended + &text[copied..])
}

fn is_too_long(word: &[u8]) -> bool {
    let digits = word.strip_prefix(b"-").unwrap_or(word);
    digits.len() > 18
        && digits.iter().all(u8::is_ascii_digit)
        && str::from_utf8(word).is_ok_and(|number| number.parse::<i64>().is_err())
}
