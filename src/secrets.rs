//! Finds the secrets in a text that is about to be shown: a program, well formed or not, or a message.

use std::ops::Range;

const QUOTES: [char; 2] = ['\'', '"'];

/// How many strings of one concatenation are looked at together.
const MAX_PIECES: usize = 64;

/// How the names of secrets end.
const SECRET_NAMES: &str = "token secret password passwd pwd apikey api_key api-key access_key secret_key \
                            authkey auth_key signature credentials authorization cookie";

/// YAML keys whose entries are sent to a server.
const REQUEST_BLOCKS: [&str; 4] = ["header:", "headers:", "params:", "template_params:"];

/// `text` with `*` for each byte of its secrets, so that offsets into it still hold.
pub fn mask(text: &str) -> String {
    let mut masking = Masking { text, shown: text.into() };
    masking.addresses();
    masking.named_values();
    masking.yaml_blocks();
    String::from_utf8(masking.shown).expect("only whole characters are masked")
}

struct Masking<'a> {
    text: &'a str,
    shown: Vec<u8>,
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-".contains(letter)
}

fn ends_word(letter: char) -> bool {
    letter.is_whitespace() || "'\"`".contains(letter)
}

/// What `text` has before the first character that `ends` it.
fn until(text: &str, ends: impl Fn(char) -> bool) -> &str {
    &text[..text.find(ends).unwrap_or(text.len())]
}

fn line(text: &str) -> &str {
    until(text, |letter| letter == '\n')
}

/// The inside of the string that `text` opens, and what follows. One that is left open ends with its line.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|first| QUOTES.contains(first))?;
    let mut end = 1;
    loop {
        end += until(&text[end..], |letter| letter == quote || letter == '\n').len();
        match text[end..].strip_prefix(quote) {
            Some(rest) if rest.starts_with(quote) => end += 2,
            rest => return Some((&text[1..end], rest.unwrap_or(&text[end..]))),
        }
    }
}

/// Whether `value`, which follows a name and its `=`, starts with the end of a string that `before` opened.
fn closes_string(before: &str, value: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_open = |quote: char| value.starts_with(quote) && line.matches(quote).count() % 2 == 1;
    // An apostrophe in a message opens nothing.
    QUOTES.into_iter().any(is_open)
        && (line.contains(['?', '&']) || value[1..].trim_start().starts_with("||"))
}

/// Where the first `?name=` or `&name=` starts.
fn query_start(text: &str) -> Option<usize> {
    let is_pair =
        |rest: &str| rest.starts_with(is_in_name) && rest.trim_start_matches(is_in_name).starts_with('=');
    text.match_indices(['?', '&']).map(|(at, _)| at).find(|&at| is_pair(&text[at + 1..]))
}

impl<'a> Masking<'a> {
    /// `part` is a slice of the text.
    fn place_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    /// Stand-ins stay, as in `${TOKEN}` and `token=…`.
    fn hide(&mut self, part: &str) {
        let is_variable =
            part.strip_prefix("${").is_some_and(|name| name.trim_start_matches(is_in_name) == "}");
        if !is_variable && !part.starts_with('…') {
            let place = self.place_of(part.trim());
            self.shown[place].fill(b'*');
        }
    }

    /// URLs, and strings that are the query of one.
    fn addresses(&mut self) {
        let mut rest = self.text;
        while let Some(first) = rest.chars().next() {
            let opening = if ends_word(first) { first.len_utf8() } else { 0 };
            let word = until(&rest[opening..], ends_word);
            let is_string = QUOTES.contains(&first);
            let mut taken = word;
            if word.contains("://") || is_string && query_start(word).is_some() {
                let bare = || until(&rest[opening..], |letter| letter.is_whitespace() || letter == '`');
                taken = quoted(rest).map_or_else(bare, |(inside, _)| inside);
                self.address(taken);
                self.concatenation(rest);
            }
            rest = &rest[opening + taken.len()..];
        }
    }

    /// The strings that `||` joins to the one that `rest` opens are one address.
    fn concatenation(&mut self, mut rest: &str) {
        let mut pieces = Vec::new();
        while let Some((piece, after)) = quoted(rest).filter(|_| pieces.len() < MAX_PIECES) {
            pieces.push(piece);
            let gap = until(after, |it| !is_in_name(it) && !it.is_whitespace() && !"|(),".contains(it));
            let is_joined = gap.contains("||") || gap.trim() == "," && pieces.len() > 1;
            rest = if is_joined { &after[gap.len()..] } else { "" };
        }
        let text = &pieces.concat();
        let mut whole = Masking { text, shown: text.clone().into() };
        whole.address(text);
        let places: Vec<_> = pieces.iter().flat_map(|piece| self.place_of(piece)).collect();
        for (place, _) in places.into_iter().zip(whole.shown).filter(|(_, byte)| *byte == b'*') {
            self.shown[place] = b'*';
        }
    }

    fn address(&mut self, address: &str) {
        let Some((scheme, rest)) = address.split_once("://") else { return self.query(address) };
        let is_database = ["postgres", "postgresql", "trino"].iter().any(|known| scheme.ends_with(known));
        let authority = until(rest, |letter| letter == '/');
        // What follows the colon is a password with a bare slash, if it is no port or a host comes later.
        let path = until(rest, |letter| letter == '?');
        let has_later_host = path.rsplit_once('@').is_some_and(|(_, host)| is_database || host.contains('/'));
        let is_cut = authority
            .rsplit_once(':')
            .is_some_and(|(_, port)| has_later_host || port.parse::<u16>().is_err());
        if let Some((login, _)) =
            if is_cut && !authority.contains('@') { rest } else { authority }.rsplit_once('@')
        {
            match login.split_once(':') {
                Some((_, password)) if is_database => self.hide(password),
                None if is_database => {}
                _ => self.hide(login),
            }
        }
        if !is_database {
            self.query(address);
        }
    }

    /// Any value may be a credential, whatever its name.
    fn query(&mut self, address: &str) {
        let Some(start) = address.find(['?', '#']).into_iter().chain(query_start(address)).min() else {
            return;
        };
        for item in address[start + 1..].split('&') {
            let pair = item.split_once('=').filter(|(_, value)| !value.starts_with('='));
            self.hide(pair.map_or(item, |(_, value)| value));
        }
    }

    /// What follows `headers=`, a header's name in quotes, or a name such as `password`.
    fn named_values(&mut self) {
        let mut rest = self.text;
        while let Some(start) = rest.find(is_in_name) {
            let name = until(&rest[start..], |letter| !is_in_name(letter));
            let before = &self.text[..self.place_of(name).start];
            rest = &rest[start + name.len()..];
            let Some(value) = rest.trim_start_matches([' ', '\t', '\'', '"']).strip_prefix(['=', ':']) else {
                continue;
            };
            let name = name.to_lowercase();
            let is_assigned = self.text[..self.place_of(value).start].ends_with('=');
            let is_secret = SECRET_NAMES.split(' ').any(|end| name.ends_with(end));
            let lead = before.trim_end_matches([' ', '\t']);
            let is_secret_param = lead.ends_with("param")
                && (is_secret || matches!(name.rsplit('_').next(), Some("key" | "pass" | "auth")));
            let secret = if is_assigned && name.ends_with("headers") {
                rest = self.headers(value);
                continue;
            } else if is_assigned && is_secret_param {
                let value = value.trim_start_matches(' ');
                let default = value.strip_prefix("env(").and_then(quoted).map(|(_, default)| default);
                line(default.map_or(value, |default| default.trim_start_matches([',', ')'])))
            } else if is_assigned && is_secret && closes_string(before, value) {
                let joined = value[1..].trim_start().strip_prefix("||").map(str::trim_start);
                let Some((inside, _)) = joined.and_then(quoted) else { continue };
                until(inside, |letter| letter == '&')
            } else if is_assigned && is_secret {
                let word = || until(value, |letter| ends_word(letter) || letter == '&');
                quoted(value.trim_start_matches(' ')).map_or_else(word, |(inside, _)| inside)
            } else if rest.starts_with(':')
                && before.ends_with(QUOTES)
                && (is_secret || name.starts_with("x-"))
            {
                let (header, after) =
                    quoted(&self.text[before.len() - 1..]).expect("a quote comes before it");
                self.header(header);
                rest = after;
                continue;
            } else if rest.starts_with(": ") && is_secret && (lead.is_empty() || lead.ends_with('\n')) {
                line(value)
            } else {
                continue;
            };
            self.hide(secret);
            rest = &self.text[self.place_of(secret).end..];
        }
    }

    /// Masks the strings of the value that `rest` starts with, and returns what follows it.
    fn headers(&mut self, mut rest: &'a str) -> &'a str {
        loop {
            rest = rest.trim_start_matches(|letter: char| {
                letter.is_whitespace() || is_in_name(letter) || "([,|".contains(letter)
            });
            // A header that has lost its quotes, or has the wrong ones.
            let bare = rest.strip_prefix([':', '‘', '’', '“', '”']);
            let bare = bare.or_else(|| rest.strip_prefix('`').filter(|it| it.starts_with(is_in_name)));
            rest = match quoted(rest) {
                Some((header, after)) => {
                    self.header(header);
                    after
                }
                None if rest.starts_with('#') => &rest[line(rest).len()..],
                None if let Some(bare) = bare => {
                    self.hide(line(bare));
                    &bare[line(bare).len()..]
                }
                // The name before a `=` is another setting's.
                None => {
                    return &self.text[self.text[..self.place_of(rest).start]
                        .trim_end()
                        .trim_end_matches(is_in_name)
                        .len()..];
                }
            };
        }
    }

    fn header(&mut self, header: &str) {
        let named = header.split_once(':').filter(|(name, _)| name.trim().chars().all(is_in_name));
        if named.is_some_and(|(name, _)| is_harmless_header(name.trim())) {
            return;
        }
        let words = named.map_or(header, |(_, value)| value).split(' ');
        words.filter(|word| !["Bearer", "Basic"].contains(word)).for_each(|word| self.hide(word));
    }

    fn yaml_blocks(&mut self) {
        let mut block = None;
        for line in self.text.lines().filter(|line| !line.trim().is_empty()) {
            let (entry, indent) = (line.trim(), line.len() - line.trim_start().len());
            block = block.filter(|&outer| indent > outer);
            if block.is_some() {
                self.hide(entry.split_once(": ").map_or(entry, |(_, value)| value));
            } else if let Some(key) = REQUEST_BLOCKS.iter().find(|key| entry.starts_with(**key)) {
                block = Some(indent);
                self.hide(entry[key.len()..].trim().strip_prefix('{').unwrap_or(&entry[..0]));
            }
        }
    }
}

/// Any header may be a credential, but for the few that are known not to be.
pub fn is_harmless_header(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with("accept") || name == "user-agent"
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        for (text, shown) in [
            (
                "file 'https://me:pw@h:8/a.csv?token=ab&x' k=1",
                "file 'https://*****@h:8/a.csv?token=**&*' k=1",
            ),
            ("file 'http://me:p/w''ö@h/a#t' k=1", "file 'http://**********@h/a#*' k=1"),
            ("no `ftp://tok@h/a?s=a` here", "no `ftp://***@h/a?s=*` here"),
            ("file base || '/a?q=a b&sig=c' || '&k=d'", "file base || '/a?q=***&sig=*' || '&k=*'"),
            ("postgres://me:pw@h/d?sslmode=a&password=b", "postgres://me:**@h/d?sslmode=a&password=*"),
            (
                "headers=('Accept: a',\n 'K: Bearer b', 'c') x='y'",
                "headers=('Accept: a',\n 'K: Bearer *', '*') x='y'",
            ),
            ("headers='K: ' || 'b' password=c", "headers='K: ' || '*' password=*"),
            ("file 'http://h/a?token=' || 'ab' k=1", "file 'http://h/a?token=' || '**' k=1"),
            ("file 'http://h/a?k=' || p || 'a&b=' || 'c'", "file 'http://h/a?k=' || p || '*&b=' || '*'"),
            ("file 'http://me:' || 'pw' || '@h/a'", "file 'http://***' || '**' || '@h/a'"),
            ("it's password='a'\n'pwd=' || 'b'", "it's password='*'\n'pwd=' || '*'"),
            ("file 'http://u:12/pw@h/'", "file 'http://*******@h/'"),
            ("param h = ['X-Key: a']", "param h = ['X-Key: *']"),
            (
                "param key = 'a'\nparam my_token = env('T', 'b')\nparam pwd = env('P')",
                "param key = ***\nparam my_token = env('T', ****\nparam pwd = env('P')",
            ),
            ("--param api_key=abc", "--param api_key=***"),
            (
                "a:\n  headers:\n    K: b\n  c: d\n  password: e",
                "a:\n  headers:\n    K: *\n  c: d\n  password: *",
            ),
        ] {
            assert_eq!(mask(text), shown);
        }
        for text in [
            "source s = file 'https://h:80/a@2x.csv' key=id headers='Authorization: Bearer ${TOKEN}'",
            "write `trino://USER@HOST:PORT/CATALOG/SCHEMA`, with `?ssl=true`, or pass `--param token=…`",
            "file 'https://h/a.csv?token=' || app_id foo=1 layer='a'",
            "where token = other and name like 'what?'",
        ] {
            assert_eq!(mask(text), text);
        }
    }

    #[test]
    fn any_text_keeps_its_length_and_its_lines() {
        let pieces: Vec<_> =
            "'|\"|`|\n| |:|://|@|?|&|=|#|(|ö|\u{a0}|a|headers|token|env(|params:|{|x-a|param "
                .split('|')
                .chain(["'||'"])
                .collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(mask(&text).split('\n').map(str::len).eq(text.split('\n').map(str::len)), "{text:?}");
        }
    }
}
