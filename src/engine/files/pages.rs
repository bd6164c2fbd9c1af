//! Web services answer in pages. A source must have all of them.

use std::collections::BTreeMap;

use super::problem::{Problem, Result};

/// What a file says of the answer that it is part of.
#[derive(Clone, Copy, Debug, Default)]
pub struct Page {
    /// In all of the file's layers.
    pub rows: u64,
    /// On all pages.
    pub total: Option<u64>,
    pub has_next: bool,
}

/// Each page comes with its file's name. Pages that state one total are taken for one answer.
pub fn check_complete(pages: &[(&str, Page)]) -> Result<()> {
    let mut answers = BTreeMap::<_, Vec<_>>::new();
    for (name, page) in pages {
        answers.entry(page.total).or_default().push((name, page));
    }
    for (total, pages) in answers {
        let rows: u64 = pages.iter().map(|(_, page)| page.rows).sum();
        let fault = match total {
            Some(total) if rows < total => format!("the server sent only {rows} of its {total} features"),
            None if pages.iter().all(|(_, page)| page.has_next) => {
                format!("the server sent only {rows} features, and says that it has more")
            }
            _ => continue,
        };
        let help = "ask for more rows at once, or read all the pages with a pattern or a list of links; \
                    add `partial=true` if these rows are enough";
        return Err(Problem::new(fault).help(help).in_file(pages[0].0));
    }
    Ok(())
}
