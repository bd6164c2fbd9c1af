//! Says what a statement is waiting for, where that is another session's lock.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use super::connect::{Route, first_value};

/// Shorter waits need no remark, and most statements end before a second connection is made.
const INTERVAL: Duration = Duration::from_secs(2);

/// Watches the server's process `backend`, and writes one line if it waits. It never returns.
pub async fn report(route: &Route, backend: i32) {
    if let Some(line) = awaited(route, backend).await {
        let mut stderr = std::io::stderr();
        let over_progress = if stderr.is_terminal() { "\r\x1b[K" } else { "" };
        let _ = writeln!(stderr, "{over_progress}{}", line.replace(char::is_control, " "));
    }
    std::future::pending().await
}

/// `None` where the server allows no second connection.
async fn awaited(route: &Route, backend: i32) -> Option<String> {
    // A session that waits for a row holds a `tuple` lock, which names the table.
    let query = format!(
        "SELECT format('waiting for %s, held by PostgreSQL process %s (%s)',
           CASE WHEN l.locktype = 'advisory' THEN 'an advisory lock, such as another run takes on the tables that it writes'
                WHEN l.relation IS NOT NULL THEN format('a lock on %s', l.relation::regclass)
                ELSE coalesce((SELECT 'a lock on rows of ' || min(relation::regclass::text) FROM pg_locks
                               WHERE pid = l.pid AND locktype = 'tuple'), 'a lock on a change that is not committed')
           END, holder, concat_ws(', ', a.usename, nullif(a.application_name, ''), a.state))
         FROM pg_locks l CROSS JOIN unnest(pg_blocking_pids(l.pid)) AS holder
         LEFT JOIN pg_stat_activity a ON a.pid = holder
         WHERE l.pid = {backend} AND NOT l.granted ORDER BY a.xact_start LIMIT 1"
    );
    tokio::time::sleep(INTERVAL).await;
    let client = route.open().await.ok()?;
    loop {
        if let Some(line) = first_value(&client, &query).await.ok()? {
            return Some(line);
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
